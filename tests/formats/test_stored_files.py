"""The first release's run folder, state database, audit log and config file open in today's commands."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing

from tests.formats.releases import FIRST
from tests.support.bench import GUARD
from tests.support.hooks import BOUND_BY_PERMISSIONS, Played, configure, state_folder


def test_a_runs_folder(guard):
    stored = json.loads((FIRST / "run/report.json").read_text())
    shutil.copytree(FIRST / "run", state_folder() / "runs" / stored["run_id"])

    replayed = json.loads(guard("replay", "--json").out)
    assert replayed["report"] == stored
    assert replayed["interventions"] == stored["interventions"]
    assert sum(row["kind"] == "call" for row in replayed["timeline"]) == stored["tool_calls"]
    assert json.loads(guard("check", FIRST / "run", "--json").out)["would_stop"]
    assert guard("replay", "--rejudge").code == 0
    assert "loop" in guard("runs").out
    assert guard("resume").out == (FIRST / "run/checkpoint.md").read_text()


def test_the_state(guard):
    path = load_state()
    shutil.copy(FIRST / "audit.jsonl", state_folder())
    with closing(sqlite3.connect(path)) as db:
        stored = db.execute("SELECT id, message, verdict FROM interventions WHERE action != 'steer'").fetchall()

    listed = json.loads(guard("blocks", "--json").out)
    assert sorted((block["id"], block["message"], block["verdict"]) for block in listed) == stored
    assert json.loads(guard("audit", "--json").out)["rule"] == "git-reset-hard"


def test_the_settings(guard):
    configure((FIRST / "config.toml").read_text())
    shown = json.loads(guard("config", "show", "--json").out)
    assert [shown[key]["value"] for key in ("approve", "max_steps", "max_repeats")] == ["edits", 50, 4]
    for command in ("make deploy", "git reset --hard"):
        assert json.loads(guard("rules", "test", command, "--json").out)["action"] == "block"


def load_state():
    state_folder().mkdir(parents=True)
    with closing(sqlite3.connect(path := state_folder() / "state.db")) as db:
        db.executescript((FIRST / "state.sql").read_text())
    return path


def test_old_interventions_show_their_whole_message_beside_new_ones(guard):
    load_state()
    released = json.loads(guard("blocks", "--json").out)
    assert "\nBlocked by guard: `cat notes.txt`" in guard("menubar").out

    message = Played(name="after-the-upgrade").loop()[-1]

    new, *old = json.loads(guard("blocks", "--json").out)
    assert old == released
    assert message == new["message"] == f"Blocked by guard: {new['evidence']} {new['advice']}"
    assert "\n`cat notes.txt` has run 3 times" in guard("menubar").out


def test_a_state_that_is_read_only_can_be_read(guard):
    load_state().chmod(0o400)

    def said(*arguments):
        return subprocess.run([*BOUND_BY_PERMISSIONS, GUARD, *arguments], capture_output=True, text=True)

    assert json.loads(said("blocks", "--json").stdout)[0]["message"].startswith("Blocked by guard: ")
    assert "readonly" in said("feedback", "fp", "2").stderr
