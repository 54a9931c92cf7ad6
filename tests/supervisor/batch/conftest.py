import subprocess
from pathlib import Path

import pytest

from tests.support.command import guard
from tests.support.suite import COMMIT
from tests.support.tools import fake_program

__all__ = ["guard"]


@pytest.fixture
def project(guard, tmp_path, monkeypatch):
    """A repository with one commit, and a PATH on which `claude` is the only agent. It is never started."""
    fake_program(tmp_path / "bin", "claude", "exit 1")
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:/usr/bin:/bin")
    subprocess.run(f"git init -q && {COMMIT} -q --allow-empty -m Start", shell=True, check=True)
    return Path.cwd()
