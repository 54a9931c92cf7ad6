import pytest

from tests.support.command import guard
from tests.support.tracked import sh

__all__ = ["guard"]

PROJECT = """
git init -q -b main; printf '*.log\\n.env\\nbuild/\\n' > .gitignore; mkdir src tests
echo a > src/a; echo b > src/b; echo t > tests/t
printf 'test:\\n\\t@grep -qx fixed src/a && echo 1 passed\\nlint:\\n\\t@echo ok\\n' > Makefile
git add -A; git commit -qm one; echo key > .env; echo old > tests/old.log
"""


@pytest.fixture(params=["small", "large"])
def size(request, monkeypatch):
    """A large repository is followed by file events and lends its originals. Any size can be made to count as one."""
    if request.param == "large":
        monkeypatch.setattr("guardrun.supervisor.journal.tree.WATCHED_FROM", 0)
        monkeypatch.setattr("guardrun.supervisor.journal.baseline.COPIED_UP_TO", 0)
    return request.param


@pytest.fixture
def project(guard):
    """A repository in the current folder, whose `make test` passes once src/a says `fixed`."""
    sh(PROJECT)
