"""What a released guard stored must work, whole, in every later one. Never edit a sample: add a folder beside it."""

from pathlib import Path

import pytest

from tests.support.command import guard

__all__ = ["guard"]


@pytest.fixture(params=sorted(Path(__file__).parent.glob("[0-9]*")), ids=lambda path: path.name)
def samples(request):
    return request.param
