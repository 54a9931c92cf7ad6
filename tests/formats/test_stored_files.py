"""A released run folder, state database, audit log and config file open in today's commands."""

import json
import shutil
import sqlite3
from contextlib import closing

from tests.support.hooks import configure, state_folder


def test_a_runs_folder(samples, guard):
    stored = json.loads((samples / "run/report.json").read_text())
    shutil.copytree(samples / "run", state_folder() / "runs" / stored["run_id"])

    replayed = json.loads(guard("replay", "--json").out)
    assert replayed["report"] == stored
    assert replayed["interventions"] == stored["interventions"]
    assert sum(row["kind"] == "call" for row in replayed["timeline"]) == stored["tool_calls"]
    assert json.loads(guard("check", samples / "run", "--json").out)["would_stop"]
    assert guard("replay", "--rejudge").code == 0
    assert "loop" in guard("runs").out
    assert guard("resume").out == (samples / "run/checkpoint.md").read_text()


def test_the_state(samples, guard):
    state_folder().mkdir(parents=True)
    shutil.copy(samples / "audit.jsonl", state_folder())
    with closing(sqlite3.connect(state_folder() / "state.db")) as db:
        db.executescript((samples / "state.sql").read_text())
        stored = db.execute("SELECT id, message, verdict FROM interventions WHERE action != 'steer'").fetchall()

    listed = json.loads(guard("blocks", "--json").out)
    assert sorted((block["id"], block["message"], block["verdict"]) for block in listed) == stored
    assert json.loads(guard("audit", "--json").out)["rule"] == "git-reset-hard"


def test_the_settings(samples, guard):
    configure((samples / "config.toml").read_text())
    shown = json.loads(guard("config", "show", "--json").out)
    assert [shown[key]["value"] for key in ("approve", "max_steps", "max_repeats")] == ["edits", 50, 4]
    for command in ("make deploy", "git reset --hard"):
        assert json.loads(guard("rules", "test", command, "--json").out)["action"] == "block"
