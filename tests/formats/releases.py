"""The folders of samples. A later release has formats that an earlier one lacks."""

from pathlib import Path

import pytest

_HERE = Path(__file__).parent
FIRST = _HERE / "1"


def each(argument, *patterns):
    """Run a test on every release's samples of these names."""
    found = sorted(path for pattern in patterns for path in _HERE.glob(f"[0-9]*/{pattern}"))
    assert found, patterns
    return pytest.mark.parametrize(argument, found, ids=lambda path: str(path.relative_to(_HERE)))
