"""Approvals mean the same on every agent, and a run whose hooks are silent does not pass for guarded."""

from __future__ import annotations

import pytest

from guardrun.drivers.scripting.script import Ask, Read, Shell, Write
from tests.support.agents import SCRIPTED_AGENT, Agent
from tests.support.bench import NewBench
from tests.support.suite import (
    PROJECT,
    REAL_AGENTS,
    fault,
    new_work,
    on_every_driver,
    on_every_tool_shape,
)

# The agents' own switches that turn hooks off without a word. Not every agent has one.
SILENCERS = {
    SCRIPTED_AGENT: fault("start:silence-hooks"),
    Agent("claude"): ["--agent-arg=--bare"],
    Agent("codex"): ["--agent-arg=--disable", "--agent-arg=hooks"],
    Agent("gemini"): ["--agent-arg=--extensions=none"],
    Agent("opencode"): ["--agent-arg=--pure"],
    Agent("qwen"): ["--agent-arg=--safe-mode"],
}


@on_every_driver
def test_by_default_only_reading_passes(new_bench: NewBench) -> None:
    script = [Read("secret.txt"), Write("edited.txt", "no\n"), Shell("touch touched")]
    bench = new_bench(script, {"secret.txt": "plover\n"})
    outcome = bench.run()

    assert outcome.ending == (1, "no_work")
    assert bench.git("status", "--porcelain") == ""
    assert outcome.requests[1].holds("plover")
    assert [request.holds("Refused by guard") for request in outcome.requests[1:3]] == [False, True]
    assert "read-only" in outcome.stderr and "--approve" in outcome.report["detail"]
    assert outcome.report["interventions"] == []
    assert [call["flag"] for call in outcome.report["refused_calls"]] == ["--approve edits"] * 2
    assert "to allow  --approve edits" in outcome.stderr


def test_a_suggested_glob_repeats_the_configured_ones(new_bench: NewBench) -> None:
    bench = new_bench([Shell("make lint")])
    bench.env["GUARD_ALLOW"] = "pytest *"
    assert "to allow  --allow 'pytest *' --allow 'make lint *'\n" in bench.run().stderr


def test_a_read_only_run_says_that_its_workspace_changed(new_bench: NewBench) -> None:
    outcome = new_bench([Shell("touch made")]).run("--allow", "touch *", "--quiet")
    (note,) = [note for note in outcome.report["notes"] if "read-only" in note]
    assert "made" in note and f"guard undo {outcome.report['run_id']}" in note
    assert note in outcome.stderr


@on_every_tool_shape
def test_edits_and_allowed_commands_pass_and_nothing_else(new_bench: NewBench) -> None:
    script = [
        Write("edited.txt", "yes\n"),
        Write("../outside.txt", "no\n"),
        Shell("touch allowed"),
        Shell("touch half && sh status.sh web"),
    ]
    bench = new_bench(script, PROJECT)
    outcome = bench.run("--approve", "edits", "--allow", "touch *")

    assert outcome.ending == (0, "finished")
    assert sorted(outcome.report["changed_files"]) == ["allowed", "edited.txt"]
    assert not (bench.workspace.parent / "outside.txt").exists()
    assert bench.lines("ran.log") == []


@on_every_driver
def test_a_question_does_not_wait_for_a_person(new_bench: NewBench) -> None:
    bench = new_bench([Ask("May I go on?"), Shell("touch went-on")])
    assert bench.run("--yolo").ending == (0, "finished")
    assert (bench.workspace / "went-on").exists()


@pytest.mark.parametrize("agent", [agent for agent in [SCRIPTED_AGENT, *REAL_AGENTS] if agent in SILENCERS], ids=str)
def test_silent_hooks_end_the_run_as_unguarded(agent: Agent, new_bench: NewBench) -> None:
    outcome = new_bench(new_work(60)).run("--yolo", *SILENCERS[agent])

    assert outcome.ending == (2, "unguarded")
    assert outcome.report["enforcement"]["deny"] is False


def test_hooks_that_fall_silent_mid_run_are_noticed(new_bench: NewBench) -> None:
    outcome = new_bench(new_work(60)).run("--yolo", *fault("step:silence-hooks"))
    assert outcome.ending == (2, "unguarded")
