import pytest

from tests.support.command import guard

__all__ = ["guard"]


@pytest.fixture(params=["small", "large"])
def size(request, monkeypatch):
    """A large repository is followed by file events and lends its originals. Any size can be made to count as one."""
    if request.param == "large":
        monkeypatch.setattr("guardrun.supervisor.journal.tree.WATCHED_FROM", 0)
        monkeypatch.setattr("guardrun.supervisor.journal.baseline.COPIED_UP_TO", 0)
