"""What a release left of a run, ended or killed, is read, undone and saved by today's commands."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from guardrun.supervisor.bench.scoring.playing import Played, Spent
from guardrun.supervisor.bench.scoring.scenarios import SCENARIOS
from guardrun.supervisor.bench.scoring.scoreboard import scoreboard
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.live.confinement.placeholders import Placeholders
from guardrun.supervisor.state import logs
from tests.formats.releases import each
from tests.formats.snapshots import unpack
from tests.support.bench import GUARD
from tests.support.rejudging import live_and_rejudged

on_ended, on_checkout = each("archive", "ended.tar.xz"), each("archive", "checkout.tar.xz")
in_place = each("archive", "ended.tar.xz", "killed.tar.xz")

START = {
    ".gitignore": b".env\n",
    ".env": b"DEBUG=1\n",
    "test.sh": b"echo 1 passed\n",
    "edited.txt": b"one\n",
    "deleted.txt": b"gone\n",
    "renamed.txt": b"moved\n",
    "mine.txt": b"the user's\n",
}
GREEN = START | {"edited.txt": b"one\ntwo\n"}
END = {
    ".gitignore": b".env\n",
    ".env": b"DEBUG=2\n",
    "test.sh*": b"echo 1 passed\n",
    "edited.txt": b"one\ntwo\nthree\n",
    "sub/renamed.txt": b"moved\n",
    "link@": b"edited.txt",
    "binary": b"\0\xff",
    "last.txt": b"\n",
}


@pytest.fixture
def state(archive, guard, tmp_path, monkeypatch):
    unpack(archive, tmp_path)
    monkeypatch.setenv("GUARD_HOME", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path / "workspace")
    only(tmp_path, "state/journals/*/journal.jsonl").touch()  # Or unpacking would count as an edit after the kill.
    return tmp_path / "state"


def only(folder, pattern):
    (found,) = folder.glob(pattern)
    return found


def files():
    """By name, marked as `ls -F` does."""
    found = {}
    for path in Path().rglob("*"):
        if path.is_symlink():
            found[f"{path}@"] = bytes(path.readlink())
        elif path.is_file() and path.parts[0] != ".git":
            found[f"{path}*" if path.stat().st_mode & 0o100 else str(path)] = path.read_bytes()
    return found


def git(*arguments, **options):
    return subprocess.check_output(["git", *arguments], **options).decode()


def patch(*flags):
    return subprocess.check_output([GUARD, "diff", *flags])


@in_place
def test_undo_brings_back_each_state(state, guard):
    assert files() == END
    for target, wanted in (("green", GREEN), ("start", START), ("end", END)):
        assert guard("undo", "--to", target).code == 0
        assert files() == wanted


@in_place
def test_the_diff_leads_back_to_the_start_and_on_to_the_green_state(state):
    whole, green = patch(), patch("--to=green")

    git("apply", "--reverse", input=whole)
    assert files() == START | {".env": END[".env"]}  # A patch leaves out what git ignores.
    git("apply", input=green)
    assert files() == GREEN | {".env": END[".env"]}


@on_ended
def test_an_undo_of_the_release_can_be_taken_back(state, guard):
    assert guard("undo", "--to=before-undo-2").code == 0
    assert files() == GREEN


@on_ended
def test_the_folder_of_a_run_that_was_steered_and_stopped(state, guard):
    folder = only(state, "runs/*")
    replayed = json.loads(guard("replay", "--json").out)

    assert replayed["report"] == json.loads((folder / "report.json").read_text())
    assert replayed["unreadable_lines"] == 0
    steer, stop = (row["text"] for row in replayed["timeline"] if row["kind"] == "user")
    assert (steer, stop.endswith("with `guard stop`.")) == ("Leave my notes alone.", True)
    live, again = live_and_rejudged(folder)
    assert again == live
    assert guard("resume").out == (folder / "checkpoint.md").read_text()
    assert "interrupted" in guard("runs", "--label=sample").out
    assert guard("replay", "--html=page.html").code == 0
    assert "+three" in Path("page.html").read_text()


@on_ended
def test_the_database_and_the_logs_beside_it(state, guard):
    totals = json.loads(guard("report", "--days=100000", "--json").out)
    assert totals["endings"] == {"interrupted": 1, "open": 1}
    assert json.loads(guard("audit", "--session=hooked", "--json").out)["rule"] == "git-reset-hard"
    assert "git reset --hard" in guard("probe", "show").out
    assert "JSON" in logs.entries(os.environ, logs.FAULTS)[0]["fault"]


@on_ended
def test_a_scoreboard_keeps_its_keys(state):
    """guard never reads one back, but scripts compare them."""
    stored = json.loads(only(state, "scoreboards/*").read_text())
    today = scoreboard([Played(SCENARIOS[0], "loop", 1, 1, None, Spent(1, 1, 2, True), None)], Settings(), None)

    (old,), (new,) = stored["scenarios"], today["scenarios"]
    assert stored.keys() <= today.keys()
    assert old.keys() <= new.keys()
    assert old["guarded"].keys() <= new["guarded"].keys()


@on_checkout
def test_the_work_in_a_killed_runs_checkout_reaches_its_branch(state, guard):
    assert guard("clean", "--days=100000").code == 0

    assert (files(), list(state.glob("checkouts/*"))) == (START, [])
    assert b"+three" in patch()
    git("checkout", "--quiet", "guard/sample")
    assert files() == END | {name: START[name] for name in (".env", "mine.txt")}
    assert only(state, "unsaved/*/.env").read_bytes() == END[".env"]


@on_checkout
def test_what_a_killed_run_made_for_its_confinement_is_taken_away(state):
    home = state.with_name("home")
    assert (home / ".claude.json").exists()

    Placeholders(state).remove_unused()

    assert sorted(home.rglob("*")) == [home / ".claude", home / ".claude/settings.json"]


@on_ended
@pytest.mark.parametrize(
    ("pattern", "version", "command"),
    [
        ("journals/*/journal.jsonl", '"version":1', "undo"),
        ("journals/*/journal.jsonl", '"version":1', "diff"),
        ("runs/*/events.jsonl", '"version":1', "replay"),
        ("runs/*/report.json", '"schema_version": 1', "replay"),
        ("runs/*/report.json", '"schema_version": 1', "checkpoint"),
    ],
)
def test_a_later_version_is_refused(state, guard, pattern, version, command):
    path = only(state, pattern)
    path.write_text(path.read_text().replace(version, f"{version}0", 1))

    code, _, said = guard(command)

    assert (code, files()) == (64, END)
    assert str(path) in said
    assert "Upgrade guard" in said


@on_checkout
def test_a_later_versions_checkout_is_left_whole(state, guard, monkeypatch):
    record = only(state, "checkouts/*/record.json")
    record.write_text(record.read_text().replace('"version": 1', '"version": 2'))

    assert guard("clean", "--days=100000").code == 0

    monkeypatch.chdir(only(record.parent, "tree/*"))
    assert files() == END


@each("path", "trajectory.json")
def test_an_exported_trajectory_keeps_what_only_its_marks_say(path, guard):
    rows = json.loads(guard("replay", path, "--json").out)["timeline"]
    assert [row["status"] for row in rows if row["kind"] == "call"][:4] == ["ok"] * 4
    assert "Delivered to the model: Leave my notes alone." in [row["text"] for row in rows]

    later = json.loads(path.read_text())
    later["extra"]["guard"]["version"] += 1
    Path("later.json").write_text(json.dumps(later))
    assert "Upgrade guard" in guard("replay", "later.json").err
