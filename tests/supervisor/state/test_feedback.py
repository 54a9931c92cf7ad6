"""From a block to a verdict, a suggestion and a summary; and the upkeep of the state."""

import json
import time
import tomllib
from pathlib import Path

import pytest

from guardrun.supervisor.judge.progress.tuning import Tuning
from guardrun.supervisor.state import calibration, database
from guardrun.supervisor.state.sessions import KEPT_CALLS
from tests.support.hooks import Played, configure, state_folder


@pytest.fixture
def ask(guard):
    return lambda *arguments: json.loads(guard(*arguments, "--json").out)


@pytest.fixture
def block_ids(ask):
    """Four sessions that each looped once, oldest first."""
    for harness, name in (("claude", "alpha"), ("claude", "beta"), ("kimi", "gamma"), ("gemini", "delta")):
        session = Played(harness, name)
        session.prompt("A private task.")
        session.loop()
    return [block["id"] for block in ask("blocks")][::-1]


@pytest.mark.parametrize("command", ["status", "budget", "blocks", "calibrate", "report", "digest"])
def test_with_no_state_there_is_an_answer_and_still_no_state(guard, ask, command):
    result = guard(command)
    assert result.code == 0 and result.out.strip() and ask(command) is not None
    assert not state_folder().exists()


def test_verdicts_show_in_filters_and_in_the_status(guard, ask, block_ids):
    assert ask("status")["feedback"]["false_positive_rate"] is None
    assert guard("feedback", "FP", block_ids[0]).code == guard("feedback", "tp", *block_ids[1:3]).code == 0

    def sessions(*flags):
        return [block["session"] for block in ask("blocks", *flags)]

    assert (sessions("--verdict", "fp"), sessions("--verdict", "none")) == (["alpha"], ["delta"])
    assert (sessions("--session", "gam"), sessions("--detector", "cycle"), sessions("-n", "1")) == (
        ["gamma"],
        [],
        ["delta"],
    )
    status = ask("status")
    assert (status["sessions"], status["calls"], status["interventions"]["block"]) == (4, 16, 4)
    assert (status["feedback"]["false_positive_rate"], status["requests_saved"]["estimate"]) == (0.333, 30)
    assert "33% (1 of 3 marked)" in guard("status").out and "cat notes.txt" in guard("blocks").out


def test_a_block_by_a_rule_or_the_floor_is_no_loop(ask):
    assert Played(name="alpha").shell("guard uninstall") and Played(name="beta").shell("touch /etc/motd")
    status = ask("status")
    assert (status["interventions"]["block"], status["requests_saved"]["estimate"]) == (2, 0)
    assert set(ask("report")["detectors"]) == {"rule", "floor"}


def test_a_wrong_id_marks_nothing(guard, ask, block_ids):
    for arguments in (["fp", block_ids[0], 999], ["fp", 10**30], ["fp", "x"], ["maybe", block_ids[0]]):
        assert guard("feedback", *arguments).code == 64
    assert len(ask("blocks", "--verdict", "none")) == 4 and guard("blocks", "--detector", "repaet").code == 64


def test_a_suggestion_needs_evidence_and_works_as_a_setting(guard, block_ids):
    guard("feedback", "fp", *block_ids[:2])
    assert tomllib.loads(guard("calibrate").out) == {}
    guard("feedback", "tp", *block_ids[2:])
    suggested = guard("calibrate").out
    assert tomllib.loads(suggested) == {"max_repeats": 5}
    configure(suggested)
    assert [bool(refusal) for refusal in Played(name="tuned").loop(6)] == [False] * 5 + [True]


def test_every_threshold_that_calibration_names_exists():
    assert set(calibration._THRESHOLDS.values()) <= set(Tuning._fields)


def test_the_report_finds_patterns_and_names_nothing(guard, ask, block_ids):
    for name in ("epsilon", "zeta"):
        for _ in range(12):
            Played(name=name).send("PostToolBatch", tool_calls=[_failed_call("mcp__acme__deploy")])
    report = ask("report")
    assert {"harness": "claude", "detector": "repeat", "tool": "Bash", "sessions": 2, "same_call": 2} in report[
        "patterns"
    ]
    assert any(pattern["tool"] == "other" for pattern in report["patterns"])
    shown = json.dumps(report) + guard("report").out
    assert not [word for word in ("alpha", "notes.txt", "private", "acme", str(Path.cwd())) if word in shown]


def _failed_call(tool):
    return {
        "tool_name": tool,
        "tool_input": {},
        "tool_use_id": str(time.time_ns()),
        "tool_response": "<tool_use_error>",
    }


def test_the_report_takes_run_folders_from_many_machines(guard, ask, tmp_path):
    block = {"action": "block", "detector": "cycle", "tool": "Bash", "message": "`make` again"}
    run = {"harness": {"name": "codex"}, "end_reason": "loop", "steps": 9, "tool_calls": 8, "interventions": [block]}
    reports = {"a/1": run | {"run_id": "1"}, "a/2": run | {"run_id": "2"}, "b/copy": run | {"run_id": "1"}, "b/cut": []}
    for folder, report in reports.items():
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "report.json").write_text(json.dumps(report))
    report = ask("report", tmp_path / "a", tmp_path / "b")
    assert (report["sessions"], report["requests"], report["endings"]) == (2, 18, {"loop": 2})
    assert report["patterns"][0]["same_call"] == 2 and "1 report could not" in guard("report", tmp_path).err
    assert guard("report", tmp_path / "nowhere").code == 64


def test_the_digest_says_how_its_estimate_was_made(guard, block_ids, tmp_path, monkeypatch):
    assert guard("digest", "--notify").code == guard("digest", "--md", tmp_path / "no/week.md").code == 64
    sent = []
    monkeypatch.setattr("guardrun.supervisor.notify.post", lambda url, notice: sent.append(notice))
    configure('webhook_url = "http://127.0.0.1/never-asked"')
    result = guard("digest", "--md", tmp_path / "week.md", "--notify")
    assert "about 40. An assumption" in result.out and (tmp_path / "week.md").read_text() == result.out
    Played(name="told").loop()
    assert [notice.event for notice in sent] == ["digest", "block"]
    assert b"never-asked" not in (state_folder() / "state.db").read_bytes()


def test_pruning_keeps_only_verdicts_past_the_retention(guard, ask, block_ids):
    Played(name="alpha").send("SessionEnd")
    guard("feedback", "fp", block_ids[0])
    with database.writing(state_folder()) as db:
        database.prune(db, state_folder(), 30, time.time() + 31 * database.DAY)
        left = [
            db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]
            for table in ("sessions", "calls", "hook_states", "activity")
        ]
    assert left == [1, 0, 0, 0] and not list((state_folder() / "checkpoints").iterdir())
    assert [block["id"] for block in ask("blocks", "--all")] == block_ids[:1]


def test_a_long_session_keeps_only_its_latest_calls(guard):
    Played().work(KEPT_CALLS + 5)
    with database.reading(state_folder()) as db:
        assert tuple(db.execute("SELECT count(*), min(call_index) FROM calls").fetchone()) == (KEPT_CALLS, 5)


def test_a_migration_keeps_the_rows_and_a_failed_one_changes_nothing(ask, block_ids, monkeypatch):
    first = database.MIGRATIONS
    monkeypatch.setattr(database, "MIGRATIONS", (*first, "ALTER TABLE sessions ADD mode; NONSENSE"))
    with pytest.raises(database.StateError), database.writing(state_folder()):
        pass
    monkeypatch.setattr(database, "MIGRATIONS", (*first, "ALTER TABLE sessions ADD mode"))
    assert len(ask("blocks")) == 4
