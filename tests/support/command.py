"""The `guard` command in this process, in a scratch project and home."""

import os
from typing import NamedTuple

import pytest

from guardrun.drivers.registry import SPECS
from guardrun.supervisor.cli.app import invoke


class Result(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def guard(tmp_path, monkeypatch, capsys):
    for name in list(os.environ):
        if name.startswith(("GUARD_", "XDG_", "GITHUB_", *(f"{agent.upper()}_" for agent in SPECS))):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")

    def call(*arguments):
        code = invoke([str(argument) for argument in arguments])
        return Result(code, *capsys.readouterr())

    return call
