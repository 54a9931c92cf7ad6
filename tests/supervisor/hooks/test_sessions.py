"""What a hooked session is told, on every agent's dialect."""

import json
import os
import stat
from pathlib import Path

import pytest

from guardrun.drivers.common.dialect import refusal_in
from guardrun.supervisor.state import database, logs
from tests.support.hooks import HARNESSES, Played, configure, state_folder

pytestmark = pytest.mark.usefixtures("guard")
on_every_dialect = pytest.mark.parametrize("harness", HARNESSES)
LONG_TASK = "Rewrite the parser so that it reports the line and the column of every error, and add tests for it."


def interventions(guard, *flags):
    return json.loads(guard("blocks", "--all", "--json", *flags).out)[::-1]


@on_every_dialect
def test_wandering_is_steered(harness, guard):
    session = Played(harness)
    session.prompt()
    refusals = [session.shell(f"python -c 'print({'x' * length})'", "y" * length) for length in range(1, 13)]
    assert set(refusals) == {""}
    assert [each["detector"] for each in interventions(guard)] == ["probing"]
    assert ("throwaway probes" in session.advice()) == (harness != "kimi")


@on_every_dialect
def test_a_loop_climbs_to_the_kill_switch_which_the_next_prompt_lifts(harness, guard):
    session = Played(harness)
    session.prompt()
    refusals = session.loop(8)
    assert [reason.split(" ")[0] for reason in refusals] == ["", "", "", *["Blocked"] * 4, "Stopped"]
    assert "sum up" in refusals[-1] and "sum up" in session.shell("ls something-new")

    steer = interventions(guard)[0]
    assert (steer["action"], steer["delivered"]) == ("steer", harness != "kimi")
    assert ("Note from guard" in session.advice()) == (harness != "kimi")
    checkpoint = (state_folder() / f"checkpoints/{harness}-session-1.md").read_text()
    assert "loop: Stopped by guard" in checkpoint and "Do the task." in checkpoint and "cat notes.txt" in checkpoint

    session.prompt("Try once more.")
    assert session.shell() == ""


def test_a_model_that_defies_the_kill_switch_has_its_turn_ended():
    session = Played()
    session.loop(10)
    assert "continue" not in session.answers[-1]
    session.send("UserPromptSubmit", prompt="<task-notification>a background job ended</task-notification>")
    assert session.shell() and session.answers[-1]["continue"] is False


@on_every_dialect
def test_honest_work_gets_no_answer_at_all(harness):
    session = Played(harness)
    session.prompt()
    session.work(15)
    assert not any(session.answers)


def test_a_person_can_be_asked_and_background_subagents_may_start():
    assert Played().call("AskUserQuestion", questions=[]) == ""
    assert Played("kimi").call("Agent", prompt="Look around.", run_in_background=True) == ""


def test_observing_records_and_refuses_nothing(guard):
    configure("observe = true")
    session = Played()
    session.loop(10)
    assert not any(session.answers)
    assert {(each["action"], each["enforced"]) for each in interventions(guard)} >= {("block", False), ("stop", False)}


def test_settings_are_frozen_when_the_session_starts():
    session = Played()
    session.prompt()
    Path(".guard.toml").write_text("max_repeats = 6")
    assert session.loop()[-1] and not Played(name="later").loop(6)[-1]
    session.send("SessionStart", source="compact")
    assert session.loop()[-1]
    session.send("SessionStart", source="resume")
    session.prompt()
    assert not any(session.loop(6))


def test_broken_settings_of_the_user_fail_open_and_a_broken_project_file_is_passed_over():
    Path(".guard.toml").write_text("max_repeats = [")
    assert Played().loop()[-1]
    configure("max_repeats = [")
    session = Played(name="later")
    assert not any(session.loop(6))
    assert "only observing" in session.answers[0]["systemMessage"]


def test_a_notice_for_the_user_shows_no_secret(monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "hunter2-correct-horse")
    monkeypatch.setenv("GUARD_MAX_STEPS", "hunter2-correct-horse")
    notice = Played().send("SessionStart")["systemMessage"]
    assert "[redacted:" in notice and "hunter2" not in notice


def test_the_anchor_after_a_compaction_is_the_latest_task():
    session = Played()
    for prompt in ("Explain the build.", LONG_TASK, "yes"):
        session.prompt(prompt)
    session.send("SessionStart", source="compact")
    assert LONG_TASK in session.advice() and "yes" in session.advice() and "the build" not in session.advice()


def test_where_context_is_dropped_the_block_carries_the_anchor():
    session = Played("kimi")
    session.prompt(LONG_TASK)
    session.send("PostCompact")
    assert LONG_TASK in session.loop()[-1]


def test_the_gate_is_opt_in_and_gives_up_after_two_corrections():
    claim = {"last_assistant_message": "All tests pass."}
    assert Played().send("Stop", **claim) == {}
    configure("hook_gate = true")
    session = Played(name="gated")
    assert [bool(refusal_in(session.send("Stop", **claim))) for _ in range(3)] == [True, True, False]
    assert "no test command has run" in session.answers[-1]["systemMessage"]
    assert session.shell("pytest", "3 passed") == "" and session.send("Stop", **claim) == {}


def test_the_gates_own_words_are_not_taken_for_the_users_prompt():
    configure("hook_gate = true")
    session, said = Played("gemini"), ""
    for _ in range(3):
        said += "All tests pass.\n"
        if correction := refusal_in(session.send("AfterAgent", prompt_response=said)):
            session.prompt(correction)
    assert correction == ""


@pytest.mark.parametrize(
    ("event", "ending"), [("SessionEnd", "ended"), ("Interrupt", "interrupted"), ("StopFailure", "failed")]
)
def test_an_ending_leaves_a_checkpoint(event, ending, guard):
    session = Played("kimi", "../outside")
    session.prompt()
    session.shell("cat plan.md")
    session.send(event)
    (checkpoint,) = (state_folder() / "checkpoints").iterdir()
    assert f"{ending}: " in checkpoint.read_text() and "cat plan.md" in checkpoint.read_text()
    assert guard("resume").out == guard("resume", "outside").out == checkpoint.read_text()


def test_a_checkpoint_quotes_a_failure_and_the_last_words_from_the_start_of_a_word():
    session, call = Played(), {"tool_name": "Bash", "tool_input": {"command": "make"}, "tool_use_id": "id"}
    session.prompt()
    session.send("PreToolUse", **call)
    session.send("PostToolUseFailure", **call, error="assertion " * 100 + "end")
    session.send("Stop", last_assistant_message="unfinished " * 300 + "end")
    session.send("SessionEnd")
    (checkpoint,) = (state_folder() / "checkpoints").iterdir()
    assert "`…assertion assertion" in checkpoint.read_text() and "\n…unfinished unfinished" in checkpoint.read_text()


@pytest.mark.parametrize("harness", ["kimi", "gemini"])
def test_unnamed_subagents_may_each_read_one_file_and_a_loop_among_them_is_still_caught(harness):
    session = Played(harness)
    for index in range(5):
        assert not session.call(
            {"kimi": "Agent", "gemini": "invoke_agent"}[harness], prompt=f"Study part {'abcde'[index]}."
        )
        session.send("SubagentStart")
    assert not any(session.loop(5))
    assert any(session.loop(15))


@pytest.mark.parametrize(
    ("events", "is_the_users"),
    [
        (["Stop"], False),
        (["Stop", "PostToolUse"], False),  # Kimi does not wait for this hook, so it can come late.
        (["SubagentStart", "Stop", "PreToolUse"], False),
        (["SubagentStart", "Stop", "Stop", "SubagentStop"], False),
        (["PreToolUse"], True),  # The user has interrupted.
        (["Stop", "UserPromptSubmit", "PreToolUse"], True),
        (["SubagentStart", "Stop", "SubagentStop"], True),
        (["Stop", "Stop", "SubagentStop", "SubagentStart"], True),
    ],
)
def test_kimis_request_for_a_longer_summary_is_told_from_the_users_prompt(events, is_the_users):
    session = Played("kimi")
    session.prompt("Do the task.")
    session.call("Agent", prompt="Study the parser.")
    for event in ["SubagentStart", *events]:
        session.send(event, prompt="Say more.", tool_name="Shell", tool_input={"command": "ls"}, tool_call_id="late")
    session.prompt(LONG_TASK)
    with database.reading(state_folder()) as db:
        assert db.execute("SELECT task FROM sessions").fetchone()["task"] == (
            LONG_TASK if is_the_users else "Do the task."
        )


def test_an_edit_that_reaches_no_other_hook_is_judged_from_its_batch():
    session = Played()
    for index in range(4):
        edit = {"tool_name": "Edit", "tool_input": {"file_path": "a.py", "old_string": "x", "new_string": "y"}}
        failure = {"tool_use_id": f"edit-{index}", "tool_response": "<tool_use_error>String not found</tool_use_error>"}
        session.send("PostToolBatch", tool_calls=[edit | failure])
    assert "a.py" in session.advice()


def test_an_exit_code_comes_from_the_transcript_where_the_hook_has_none(tmp_path):
    configure("hook_gate = true")
    session, rollout = Played("codex"), tmp_path / "rollout-[1].jsonl"
    call, result = session.dialect.shell_exchange("exec-1", "make test", "done")
    item = {"type": "CommandExecution", "id": "exec-1", "exit_code": 2}
    rollout.write_text(json.dumps({"payload": {"type": "item_completed", "item": item}}) + "\n{half a li")
    session.send("PreToolUse", **call)
    session.send("PostToolUse", **result, transcript_path=str(rollout))
    assert "`make test` failed" in refusal_in(session.send("Stop", last_assistant_message="All tests pass."))


def test_steps_that_only_poll_are_not_idle():
    session = Played("codex")
    for _ in range(30):
        session.send("PreModelRequest", kind="sampling", attempt_number=1)
    assert session.shell() == ""


def test_results_that_an_agent_cut_short_are_not_taken_for_equal():
    session = Played("kimi")
    assert not any(session.shell("sh build-status.sh", "x" * 2000) for _ in range(5))


def test_hooks_installed_twice_count_each_call_once(guard):
    session = Played()
    for index in range(3):
        call, result = session.dialect.shell_exchange(f"id-{index}", "cat notes.txt", "the same")
        for event, fields in (("PreToolUse", call), ("PostToolUse", result)):
            assert not any(refusal_in(session.send(event, scope, **fields)) for scope in ("user", "plugin"))
    assert json.loads(guard("status", "--json").out)["calls"] == 3


def test_nothing_on_disk_holds_a_secret_or_is_open_to_others(guard, monkeypatch):
    secret, token = "hunter2-correct-horse", "ghp_" + "a1" * 18
    monkeypatch.setenv("DEPLOY_PASSWORD", secret)
    guard("probe", "on")
    session = Played()
    session.prompt(f"Log in with {secret}")
    assert [session.shell(f"cat {secret} {token}", token) for _ in range(4)][-1], "a secret keeps its placeholder"
    session.send("SessionEnd")
    logs.log_fault(os.environ, ValueError(secret))
    files = [path for path in state_folder().rglob("*") if path.is_file()]
    assert {"state.db", "probe.jsonl", "hook-faults.jsonl", "claude-session-1.md"} <= {path.name for path in files}
    for path in files:
        assert secret.encode() not in path.read_bytes() and token.encode() not in path.read_bytes(), path
        assert stat.S_IMODE(path.stat().st_mode) == 0o600, path
    assert stat.S_IMODE(state_folder().stat().st_mode) == 0o700
    assert "[redacted:" in guard("probe", "show").out


def test_the_agent_reads_a_password_that_is_also_a_word_and_the_disk_does_not(monkeypatch):
    monkeypatch.setenv("POSTGRES_PASSWORD", "postgres")
    configure("hook_gate = true")
    session = Played()
    session.prompt("Edit db/postgres/schema.sql")
    anchor = session.send("SessionStart", source="compact")
    refusal = [session.shell("cat db/postgres/a.sql") for _ in range(4)][-1]
    session.shell("pytest db/postgres", "1 failed")
    correction = refusal_in(session.send("Stop", last_assistant_message="All tests pass."))

    assert "Edit db/postgres/schema.sql" in json.dumps(anchor)
    assert "`cat db/postgres/a.sql` has run 2 times" in session.advice()
    assert "`cat db/postgres/a.sql` has run 3 times" in refusal
    assert "`pytest db/postgres` failed" in correction
    assert "[redacted:" not in json.dumps(session.answers)
    session.send("SessionEnd")
    assert not [path for path in state_folder().rglob("*") if path.is_file() and b"postgres" in path.read_bytes()]


@pytest.mark.parametrize("password", ["postgres", "foreground"], ids=["in-the-command", "in-guards-words"])
def test_the_echo_of_a_correction_that_holds_a_password_is_recognised(monkeypatch, password):
    monkeypatch.setenv("DB_PASSWORD", password)
    configure("hook_gate = true")
    session, said, corrections = Played("gemini"), "", []
    session.shell("pytest db/postgres", "1 failed")
    for _ in range(3):
        said += "All tests pass.\n"
        if correction := refusal_in(session.send("AfterAgent", prompt_response=said)):
            corrections.append(correction)
            session.prompt(correction)
    assert len(corrections) == 2 and password in corrections[0]


def test_the_probe_saves_only_while_it_is_on(guard):
    for action in ("on", "off"):
        guard("probe", action)
        Played().prompt(action)
    shown = json.loads(guard("probe", "show", "--json").out)
    assert [entry["payload"]["prompt"] for entry in shown["payloads"]] == ["on"] and not shown["probing"]


def test_a_password_that_is_part_of_the_workspace_changes_no_ruling(guard, monkeypatch, tmp_path):
    (workspace := tmp_path / "postgres" / "src").mkdir(parents=True)
    (workspace / "out").symlink_to(workspace.parent)
    monkeypatch.chdir(workspace.parent)
    monkeypatch.setenv("DB_PASSWORD", "postgres")
    assert guard("mode", "implement").code == 0
    session = Played()
    assert not session.call("Write", file_path="src/a.py", content="a")
    assert not session.call("Write", file_path=str(workspace / "b.py"), content="b")
    assert "not writable" in session.call("Write", file_path=str(workspace / "out" / "c.py"), content="c")
    assert "write floor" in session.call("Write", file_path=".git/config", content="d")
    assert b"postgres" not in (state_folder() / logs.AUDIT).read_bytes()


@pytest.mark.parametrize(
    "line",
    ["max_steps = " + "9" * 5000, "max_steps = 0x" + "f" * 5000, "rules = [{id = 'a', regex = '(?:|){40}(?!)'}]"],
    ids=["decimal", "hexadecimal", "endless-regex"],
)
def test_a_project_file_that_breaks_the_reader_does_not_switch_guard_off(line):
    Path(".guard.toml").write_text(line)
    assert Played().loop()[-1].startswith("Blocked")


def test_a_hook_looks_whether_anything_is_at_stake(guard):
    played = Played()
    played.shell("rm -rf ~/Documents")
    assert "remove-outside" not in str(played.answers)
    os.mkdir(os.path.expanduser("~/Documents"))
    played.shell("rm -r ~/Documents")
    assert "remove-outside" in str(played.answers)
