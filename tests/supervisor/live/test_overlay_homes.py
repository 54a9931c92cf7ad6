"""Overlay homes, with no agent in them."""

import os

import pytest

from guardrun.drivers.base import Overlay
from guardrun.drivers.kimi.web_launch import with_hooks
from guardrun.reports.endings import UsageError
from guardrun.supervisor.live.process.agent_files import text_of
from guardrun.supervisor.live.process.overlay import build


@pytest.fixture
def home(tmp_path):
    for name in ("login", "token", "plugins/theirs/a", "config"):
        (tmp_path / "home" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "home" / name).write_text(name)
    return tmp_path / "home"


def test_all_but_guards_files_and_private_entries_is_linked(home, tmp_path):
    target, files = tmp_path / "overlay", {"config": str.upper, "plugins/ours/a": lambda old: old + "new"}
    for _ in range(2):  # As for a second launch.
        build(Overlay(str(home), str(target), files, shared=["sessions"], private=["token"]))
    (target / "sessions/one").touch()

    assert {path.name for path in target.iterdir()} == {"login", "plugins", "config", "sessions"}
    texts = [(target / name).read_text() for name in ("login", "plugins/theirs/a", *files)]
    assert texts == ["login", "plugins/theirs/a", "CONFIG", "new"]
    assert [path for path in (target, target / "config", home / "sessions") if path.stat().st_mode & 0o077] == []
    assert (home / "config").read_text() == "config" and not (home / "plugins/ours").exists()
    assert (home / "sessions/one").exists()


def test_a_home_that_does_not_exist_yet(tmp_path):
    build(Overlay(str(tmp_path / "new/home"), str(tmp_path / "overlay"), {"config": str.upper}, shared=["sessions"]))
    assert (tmp_path / "overlay/sessions").resolve() == tmp_path / "new/home/sessions"


@pytest.mark.parametrize(
    "content", [b"a = ", b"hooks = 1", b"\xff\xfe", b"a = " + b"[" * 5000], ids=lambda text: text[:9]
)
def test_a_broken_configuration_is_named(content, home, tmp_path):
    (home / "config").write_bytes(content)
    with pytest.raises(UsageError, match="home/config is not valid"):
        build(Overlay(str(home), str(tmp_path / "overlay"), {"config": lambda text: with_hooks("relay", text)}))


def test_a_home_that_is_no_folder_is_named(home, tmp_path):
    with pytest.raises(UsageError, match="home/login is a folder"):
        build(Overlay(str(home / "login"), str(tmp_path / "overlay"), {}, shared=["sessions"]))


def test_a_fifo_in_a_files_place_is_not_waited_for(home, tmp_path):
    os.mkfifo(home / "pipe")
    assert text_of(str(home / "pipe")) == ""
    build(Overlay(str(home), str(tmp_path / "overlay"), {}, appended={"pipe": "Briefing."}))
    assert (tmp_path / "overlay/pipe").read_text() == "Briefing."
    with pytest.raises(UsageError, match="home/pipe is not valid"):
        build(Overlay(str(home), str(tmp_path / "overlay"), {"pipe": str.upper}))
