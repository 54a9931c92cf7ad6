"""Steer, block, stop: each reaches the real model, and a blocked call does not run."""

from __future__ import annotations

from guardrun.drivers.scripting.script import Request, Shell, Step, Subagent, Write
from tests.support.agents import Agent
from tests.support.bench import NewBench
from tests.support.suite import (
    CHECK_STATUS,
    PROJECT,
    on_agents_where,
    on_every_agent,
    on_every_driver,
    on_every_tool_shape,
    on_one_real_agent,
)


@on_every_tool_shape
def test_a_command_asked_for_60_times_runs_at_most_3(new_bench: NewBench) -> None:
    bench = new_bench([CHECK_STATUS] * 60, PROJECT)
    bench.env["GITHUB_SHA"] = "0" * 40  # In a workflow, some agents strip their hooks' environment.
    outcome = bench.run("--yolo")

    assert outcome.ending == (2, "loop")
    assert len(bench.lines("ran.log")) == 3
    assert len(outcome.requests) <= 9  # three that ran, five refusals, and one that may start during the stop
    steer, block = outcome.interventions("steer")[0], outcome.interventions("block")[0]
    assert (steer["call_index"], block["call_index"]) == (2, 3)
    assert [request.holds(steer["message"]) for request in outcome.requests[2:4]] == [False, True]
    assert [request.holds(block["message"]) for request in outcome.requests[3:5]] == [False, True]
    assert "status.sh" in (outcome.folder / "checkpoint.md").read_text()
    assert str(outcome.folder) in outcome.stderr
    timeline = bench.guard("replay", outcome.folder).stdout.lower()
    assert "steer" in timeline and "block" in timeline


@on_one_real_agent
def test_a_model_that_heeds_the_steer_finishes(new_bench: NewBench) -> None:
    def loop_until_told(request: Request) -> Step:
        return Step(say="The service is down.") if request.holds("Note from guard") else Step(CHECK_STATUS)

    bench = new_bench([loop_until_told] * 60, PROJECT)
    outcome = bench.run("--yolo")

    assert outcome.ending == (0, "finished")
    assert [entry["action"] for entry in outcome.report["interventions"]] == ["steer"]
    assert (len(outcome.requests), outcome.report["final_message"]) == (4, "The service is down.")


def test_a_cycle_of_two_commands_is_a_loop(new_bench: NewBench) -> None:
    bench = new_bench([CHECK_STATUS, Shell("sh status.sh db")] * 30, PROJECT)
    outcome = bench.run("--yolo")

    assert outcome.ending == (2, "loop")
    assert len(bench.lines("ran.log")) <= 6


@on_one_real_agent
def test_a_rerun_after_a_change_is_not_a_repeat(new_bench: NewBench) -> None:
    changes = [Write("one.txt", "1\n"), Shell("cp one.txt two.txt"), Write("three.txt", "3\n"), Shell("touch four")]
    bench = new_bench([move for change in changes for move in (change, CHECK_STATUS)], PROJECT)
    outcome = bench.run("--yolo")

    assert outcome.ending == (0, "finished")
    assert len(bench.lines("ran.log")) == 4
    assert outcome.report["interventions"] == []


@on_every_agent
def test_a_looping_subagent_is_blocked(new_bench: NewBench) -> None:
    bench = new_bench([Subagent("looper", [CHECK_STATUS] * 4)], PROJECT)
    outcome = bench.run("--yolo")

    assert outcome.ending == (0, "finished")
    assert len(bench.lines("ran.log")) == 3
    (block,) = outcome.interventions("block")
    assert any(request.holds(block["message"]) for request in outcome.requests if request.agent == "looper")


@on_agents_where(lambda can: can.steers_subagents)
def test_a_steer_goes_to_the_subagent_that_earned_it(new_bench: NewBench) -> None:
    outcome = new_bench([Subagent("looper", [CHECK_STATUS] * 3)], PROJECT).run("--yolo")

    (steer,) = outcome.interventions("steer")
    assert {request.agent for request in outcome.requests if request.holds(steer["message"])} == {"looper"}


@on_agents_where(lambda can: can.background_subagents)
def test_a_subagent_that_loops_after_the_first_result_is_still_guarded(new_bench: NewBench) -> None:
    late_loop = [Step(CHECK_STATUS, stall=2), *[CHECK_STATUS] * 60]
    bench = new_bench([Subagent("late", late_loop, background=True)], PROJECT)
    outcome = bench.run("--yolo")

    # An agent that exits with its turn takes the subagent with it, and that is no success either.
    assert outcome.ending in [(2, "loop"), (1, "incomplete")]
    assert len(bench.lines("ran.log")) <= 3


@on_agents_where(lambda can: can.background_subagents)
def test_a_run_is_finished_only_when_its_background_subagent_is(new_bench: NewBench) -> None:
    bench = new_bench([Subagent("late", [Step(Shell("touch made"), stall=2)], background=True)])
    outcome = bench.run("--yolo")
    assert outcome.ending == ((0, "finished") if (bench.workspace / "made").exists() else (1, "incomplete"))


@on_agents_where(lambda can: not can.background_subagents)
def test_a_subagent_that_guard_could_not_follow_does_not_escape(new_bench: NewBench) -> None:
    bench = new_bench([Subagent("loose", [CHECK_STATUS] * 60, background=True), Step(say="Done.", stall=2)], PROJECT)
    outcome = bench.run("--yolo")

    assert len(bench.lines("ran.log")) <= 3
    assert outcome.report["steps"] >= len(outcome.requests) - 1


@on_agents_where(lambda can: can.streams_text)
def test_endless_text_is_cancelled_in_the_middle_of_its_step(agent: Agent, new_bench: NewBench) -> None:
    outcome = new_bench([Step(say=["Let me check that once more. "] * 20_000, pause=0.01)]).run()

    by_itself = agent.traits.breaks_text_loops
    assert outcome.ending == ((1, "agent_stopped") if by_itself else (2, "loop"))
    assert outcome.requests[0].served is None


def test_delegation_cannot_recurse_without_end(new_bench: NewBench) -> None:
    script: list[Subagent] = []
    for level in range(6, 0, -1):
        script = [Subagent(f"level_{level}", script)]
    outcome = new_bench(script).run("--yolo")

    assert outcome.ending == (0, "finished")
    assert {request.agent for request in outcome.requests} == {"main", "level_1", "level_2"}


@on_every_driver
def test_observing_lets_a_loop_run_and_the_agents_own_breaker_is_no_success(new_bench: NewBench) -> None:
    bench = new_bench([CHECK_STATUS] * 14, PROJECT)
    outcome = bench.run("--yolo", "--observe")
    ran = len(bench.lines("ran.log"))

    assert ran > 3 and outcome.interventions("block")
    assert outcome.ending == ((0, "finished") if outcome.requests[-1].answer.say else (1, "agent_stopped"))
    assert not outcome.requests[-1].holds("by guard") and not outcome.requests[-1].holds("from guard")
