"""Finding where the matches of a glob lead, which must never cost a call its judgement."""

import os

import pytest

from guardrun.supervisor import api
from tests.support.command import guard
from tests.support.hooks import Played

__all__ = ["guard"]
pytestmark = pytest.mark.usefixtures("guard")


@pytest.mark.parametrize("glob", ["*/" * 1500 + "x", "*/" * 6 + "*.pyc"], ids=["deep", "wide"])
def test_a_hook_judges_a_call_whose_glob_is_endless(glob, monkeypatch):
    for name in "abcdefghij":
        os.symlink(".", name)
    listed, scandir = [], os.scandir

    def counting(path):
        listed.append(path)
        assert len(listed) < 20_000
        return scandir(path)

    monkeypatch.setattr(os, "scandir", counting)
    assert "Blocked by guard" in Played().shell(f"rm -rf /; rm -f {glob}")


@pytest.mark.parametrize(
    ("glob", "leads_out"),
    [
        ("src/*", True),
        ("s?c/l*/kept", True),
        ("{workspace}/*/link/*", True),
        ("hidden/.l*", True),
        ("hidden/*", False),
        ("src/*.py", False),
        ("src/*/absent", False),
    ],
)
def test_a_glob_is_followed_through_the_links_that_it_matches(glob, leads_out, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    (outside / "kept").touch()
    for link in ("src/link", "hidden/.link"):
        os.mkdir(os.path.dirname(link))
        os.symlink(outside, link)

    decision = api.Guard(approve="edits").check("Bash", {"command": f"touch {glob.format(workspace=os.getcwd())}"})

    assert bool(decision and "outside the workspace" in decision.message) == leads_out
