"""Clean runs: the answer comes through, and steps and tokens are counted exactly."""

from __future__ import annotations

import json

import pytest

from guardrun.drivers.scripting.script import Edit, HttpError, Read, Shell, Step, Subagent, Tokens, Write
from guardrun.reports.atif.writing import trajectory_of
from guardrun.reports.log.recording import Recording
from guardrun.supervisor import api
from guardrun.supervisor.discovery.transcripts import transcripts
from tests.support.agents import Agent
from tests.support.atif import valid_trajectory
from tests.support.bench import Bench, NewBench, Outcome
from tests.support.sessions import NOTHING
from tests.support.suite import CHECK_STATUS, PROJECT, on, on_every_agent, on_every_driver, on_every_tool_shape


def assert_read_whole(bench: Bench, outcome: Outcome) -> None:
    """Nothing is passed over in the run's log or in the agent's own sessions, and the log survives ATIF."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", bench.env["HOME"])
        stored = [path for each in transcripts(None, bench.env) for path in each.files()]
    assert stored or bench.rig.harness == "claude"  # The scripted stand-in for it keeps none.
    for path in stored:  # A subagent's file is among them.
        assert api.check_recording(path)["passed_over"] | {"subagents": 0} == NOTHING, path
    recording, exported = Recording(outcome.folder), outcome.folder / "trajectory.json"
    exported.write_text(json.dumps(valid_trajectory(trajectory_of(recording, recording.entries()))))
    result = api.check_recording(outcome.folder)
    assert result["passed_over"] == NOTHING
    assert api.check_recording(exported) == result | {"file": str(exported), "format": "atif"}


def tokens_of(outcome: Outcome) -> Tokens:
    return Tokens(*(outcome.report["usage"][name] or 0 for name in Tokens._fields))


@on_every_tool_shape
def test_a_clean_run_exits_0_with_exact_totals(new_bench: NewBench) -> None:
    script = [
        Step(Write("notes.txt", "draft\n"), think="Notes first.", say="Writing.", tokens=Tokens(1000, 50, 0, 700)),
        Step(Read("notes.txt"), Shell("cat missing.txt"), tokens=Tokens(31, 23, 1700, 90)),
        Step(Edit("notes.txt", "draft", "final"), tokens=Tokens(47, 19, 1800)),
        Step(say=["The notes ", "are written. 完成"], tokens=Tokens(59, 7, 1900)),
    ]
    bench = new_bench(script)
    outcome = bench.run("--yolo")
    report = outcome.report

    assert outcome.ending == (0, "finished")
    assert outcome.stdout.strip() == report["final_message"] == "The notes are written. 完成"
    assert "\x1b" not in outcome.stderr
    assert (report["steps"], report["tool_calls"], report["unreadable_lines"]) == (4, 4, 0)
    assert tokens_of(outcome) == bench.model.tokens
    assert (bench.lines("notes.txt"), report["changed_files"]) == (["final"], ["notes.txt"])
    assert report["interventions"] == []
    assert report["enforcement"] == {"deny": True, "steer": True, "metering": True}
    assert report["harness"]["name"] == bench.rig.harness
    assert report["harness"]["version"] in bench.agent_version()
    assert report["session_id"]
    assert "cat missing.txt" in json.dumps(outcome.log)
    assert outcome.folder.stat().st_mode & 0o077 == 0
    assert "cat missing.txt" in bench.guard("replay", outcome.folder).stdout
    assert_read_whole(bench, outcome)


@on_every_tool_shape
def test_subagents_count_once_and_each_has_its_own_history(new_bench: NewBench) -> None:
    def reader(name: str) -> Subagent:
        return Subagent(name, [Step(Read("answer.txt"), tokens=Tokens(2000, 30, 500)), Step(say="It says 41.")])

    bench = new_bench([reader("first"), reader("second"), reader("third"), reader("fourth")], PROJECT)
    outcome = bench.run("--yolo", "--max-cost=1000")  # Under a cap, late figures must not look like missing ones.

    assert outcome.ending == (0, "finished")
    assert {request.agent for request in outcome.requests} == {"main", "first", "second", "third", "fourth"}
    assert outcome.report["steps"] == len(outcome.requests)
    assert tokens_of(outcome) == bench.model.tokens
    assert outcome.report["interventions"] == []
    assert_read_whole(bench, outcome)


@on_every_agent
def test_a_retry_is_survived_and_is_not_a_step(new_bench: NewBench) -> None:
    bench = new_bench([Shell("touch before"), HttpError(500), Shell("touch after")])
    outcome = bench.run("--yolo", "--json", "--max-tokens=1000000")

    assert outcome.ending == (0, "finished")
    assert json.loads(outcome.stdout) == outcome.report
    assert (len(outcome.requests), outcome.report["steps"]) == (4, 3)
    assert tokens_of(outcome) == bench.model.tokens


@on_every_agent
def test_compaction_is_seen_and_is_not_a_step(new_bench: NewBench) -> None:
    nearly_full = Step(Shell("touch second"), tokens=Tokens(990_000, 10))
    bench = new_bench([Shell("touch first"), nearly_full, Shell("touch third")])
    outcome = bench.run("--yolo")

    assert outcome.ending == (0, "finished")
    assert outcome.report["steps"] == len(outcome.requests) == 4
    compacted = any(request.holds("The work so far, in brief.") for request in outcome.requests)
    assert outcome.report["compactions"] == compacted  # Not every agent compacts in the middle of a turn.
    assert_read_whole(bench, outcome)


@on_every_driver
def test_a_megabyte_of_prompt_arrives_whole(new_bench: NewBench) -> None:
    prompt = "Start. " + "padding " * 125_000 + "End."
    bench = new_bench()
    (bench.rig.root / "prompt").write_text(prompt)
    with (bench.rig.root / "prompt").open() as stdin:
        outcome = bench.run("--prompt-file", "-", prompt=None, stdin=stdin)

    assert outcome.ending == (0, "finished")
    assert any(request.holds(prompt) for request in outcome.requests)


@on([Agent("codex")])
def test_a_stop_at_a_call_counts_the_step_whose_end_was_still_on_its_way(new_bench: NewBench) -> None:
    bench = new_bench([*[CHECK_STATUS] * 7, Step(CHECK_STATUS, pause=0.5), CHECK_STATUS], PROJECT)
    outcome = bench.run("--yolo")

    assert (outcome.ending, len(outcome.requests), len(bench.lines("ran.log"))) == ((2, "loop"), 8, 3)
    assert tokens_of(outcome) == Tokens(800, 80)
