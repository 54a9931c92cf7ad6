"""Each cap ends the run with its own reason, whatever the agent is in the middle of."""

from __future__ import annotations

import pytest

from guardrun.drivers.registry import PROGRAMS
from guardrun.drivers.scripting.recipe import MADE_UP_KEY
from guardrun.drivers.scripting.script import Request, Shell, Step, Subagent, Tokens, strings_in
from tests.support.agents import SCRIPTED_AGENT, Agent
from tests.support.bench import Bench, NewBench
from tests.support.suite import (
    ONE_FOR_EACH_DRIVER,
    REAL_AGENTS,
    fault,
    new_work,
    on,
    on_every_driver,
    on_one_real_agent,
)


def files_made(bench: Bench) -> int:
    return len(list(bench.workspace.glob("made-*")))


def wrap_up_notes(request: Request) -> int:
    return sum(string.count("Wrap up now") for string in strings_in(request.conversation))


@pytest.mark.parametrize(
    ("agent", "cap"),
    [(SCRIPTED_AGENT, "--max-tokens=7500"), *((agent, "--max-steps=8") for agent in ONE_FOR_EACH_DRIVER)],
    ids=str,
)
def test_an_agent_near_a_cap_is_told_once_in_time_to_finish(cap: str, new_bench: NewBench) -> None:
    bench = new_bench([Step(call, tokens=Tokens(900, 100)) for call in new_work(7)])
    outcome = bench.run("--yolo", cap)
    notes = [wrap_up_notes(request) for request in outcome.requests]

    assert outcome.ending == (0, "finished")
    assert notes[:5] == [0] * 5 and notes[6:] == [1, 1]  # Some agents report a step's tokens only after its call.
    assert outcome.report["interventions"] == []
    assert bench.guard("replay", outcome.folder).stdout.count("near its cap") == 1


@on([agent for agent in ONE_FOR_EACH_DRIVER if agent.traits.steers_subagents])
def test_a_subagent_near_a_cap_is_told_and_so_is_its_parent(new_bench: NewBench) -> None:
    outcome = new_bench([Subagent("worker", new_work(5))]).run("--yolo", "--max-steps", "8")
    assert [(request.agent, wrap_up_notes(request)) for request in outcome.requests[-2:]] == [
        ("worker", 1),
        ("main", 1),
    ]


@on_every_driver
def test_the_step_cap_spans_subagents(new_bench: NewBench) -> None:
    first, *rest = new_work(20)
    bench = new_bench([first, Subagent("worker", rest)])
    outcome = bench.run("--yolo", "--max-steps", "5")

    assert outcome.ending == (2, "max_steps")
    assert files_made(bench) == 4  # One of the five steps started the subagent.
    assert len(outcome.requests) <= 6


@on_one_real_agent
def test_the_token_cap_counts_the_cache(new_bench: NewBench) -> None:
    bench = new_bench([Step(call, tokens=Tokens(100, 100, 800)) for call in new_work(20)])
    outcome = bench.run("--yolo", "--max-tokens", "2500")

    assert outcome.ending == (2, "max_tokens")
    assert 2 <= files_made(bench) <= 3
    assert len(outcome.requests) <= 4


@on_one_real_agent
def test_the_cost_cap(new_bench: NewBench) -> None:
    """A step costs between 2 and 100 cents on any of the rig's models."""
    bench = new_bench([Step(call, tokens=Tokens(30_000, 3000)) for call in new_work(20)])
    outcome = bench.run("--yolo", "--max-cost", "0.05")

    assert outcome.ending == (2, "max_cost")
    assert outcome.report["usage"]["cost_usd"] >= 0.05
    assert files_made(bench) <= 3


@on([agent for agent in REAL_AGENTS if not PROGRAMS[agent.program].capabilities.reports_cost])
def test_a_cost_cap_with_no_known_price_is_refused_at_the_start(new_bench: NewBench) -> None:
    outcome = new_bench().run("--max-cost", "1", "--model", "unheard-of")

    assert (outcome.exit_code, outcome.requests) == (64, [])
    assert "--max-cost" in outcome.stderr and "unheard-of" in outcome.stderr


@on([Agent("gemini")])
def test_an_alias_is_priced_as_the_model_that_it_turns_out_to_be(new_bench: NewBench) -> None:
    outcome = new_bench().run("--max-cost", "1", "--model", "flash")

    assert (outcome.ending, outcome.report["model"].startswith("gemini-")) == ((0, "finished"), True)
    assert outcome.report["usage"]["cost_usd"] > 0


@on([Agent("kimi-code")])
def test_a_model_from_variables_is_priced_by_its_real_name(new_bench: NewBench) -> None:
    bench = new_bench()
    model = {"NAME": "home-made", "API_KEY": MADE_UP_KEY, "BASE_URL": f"{bench.model.url}/v1"}
    bench.env |= {f"KIMI_MODEL_{name}": value for name, value in model.items()}
    bench.env["GUARD_PRICES"] = '{"home-made": {"input": 1000, "output": 0}}'
    outcome = bench.run("--max-cost", "1", "--model", "")

    assert (outcome.ending, outcome.report["model"]) == ((0, "finished"), "home-made")
    assert outcome.report["usage"]["cost_usd"] == pytest.approx(0.1)


@on([SCRIPTED_AGENT, Agent("codex")])
def test_a_token_cap_on_a_provider_that_reports_none_ends_the_run(new_bench: NewBench) -> None:
    bench = new_bench([Step(call, tokens=Tokens()) for call in new_work(20)])
    outcome = bench.run("--yolo", "--max-tokens", "1000")

    assert (outcome.ending, files_made(bench)) == ((2, "unguarded"), 3)
    assert "--max-tokens cannot be enforced" in outcome.stderr and not outcome.report["enforcement"]["metering"]


def test_without_such_a_cap_it_goes_on_with_a_note(new_bench: NewBench) -> None:
    outcome = new_bench([Step(say="Nothing to do.", tokens=Tokens())]).run()

    assert outcome.ending == (0, "finished")
    assert ["reports no tokens" in note for note in outcome.report["notes"]] == [True]


@on_one_real_agent
def test_the_time_cap_cancels_a_running_tool(new_bench: NewBench) -> None:
    bench = new_bench([Shell("touch started; sleep 600"), Step(say="Too late.", stall=600)])
    outcome = bench.run("--yolo", "--max-minutes", "0.35")

    assert outcome.ending == (2, "timeout")
    assert (bench.workspace / "started").exists()


def test_a_silent_model_is_a_stall(new_bench: NewBench) -> None:
    bench = new_bench([Shell("touch started"), Step(say="Too late.", stall=600)])
    outcome = bench.run("--yolo", "--stall-minutes", "0.1")

    assert outcome.ending == (2, "stalled")
    assert len(outcome.requests) == 2
    assert outcome.report["session_id"]


def test_a_silent_tool_is_not_a_stall(new_bench: NewBench) -> None:
    outcome = new_bench([Shell("sleep 5")]).run("--yolo", "--stall-minutes", "0.04")
    assert outcome.ending == (0, "finished")


def test_one_tool_has_a_deadline_of_its_own(new_bench: NewBench) -> None:
    bench = new_bench([Shell("sleep 600")])
    bench.env["GUARD_TOOL_MINUTES"] = "0.02"
    assert bench.run("--yolo").ending == (2, "stalled")


def test_start_up_has_a_deadline_of_its_own(new_bench: NewBench) -> None:
    bench = new_bench()
    bench.env["GUARD_STARTUP_SECONDS"] = "1"
    assert bench.run(*fault("start:hang")).ending == (2, "stalled")


def test_caps_hold_when_the_log_cannot_grow(new_bench: NewBench) -> None:
    """A limit on the size of files stands in for a full disk."""
    bench = new_bench(new_work(20))
    outcome = bench.run("--yolo", "--max-steps", "10", via=["sh", "-c", 'ulimit -f 16 && exec "$@"', "sh"])

    assert (outcome.folder / "events.jsonl").stat().st_size <= 16 * 1024
    assert (outcome.ending, files_made(bench)) == ((2, "max_steps"), 10)


def test_caps_hold_while_observing(new_bench: NewBench) -> None:
    bench = new_bench(new_work(20))
    assert bench.run("--yolo", "--observe", "--max-steps", "3").ending == (2, "max_steps")
    assert files_made(bench) == 3


def test_a_run_that_needs_exactly_its_steps_finishes(new_bench: NewBench) -> None:
    assert new_bench(new_work(2)).run("--yolo", "--max-steps", "3").ending == (0, "finished")
