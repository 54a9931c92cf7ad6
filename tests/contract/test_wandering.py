"""A steer or a stop that follows a result, and not a call, reaches each real agent too."""

from __future__ import annotations

import json

from guardrun.drivers.scripting.script import Shell, Step, Tool
from tests.support.agents import SCRIPTED_AGENT, Agent
from tests.support.bench import NewBench
from tests.support.suite import FIX, PROJECT, RUN_TESTS, on, on_one_real_agent

PROBES = [
    Shell(f"perl -e 'print \"{word}\"'")
    for word in ["ant", "bee", "cat", "dog", "eel", "fox", "gnu", "hen", "ibis", "jay", "kiwi"]
]
QUICK_TO_SUSPECT = {"GUARD_MAX_PROBES": "2", "GUARD_MAX_WANDERING_STEERS": "1"}


@on_one_real_agent
def test_under_strict_wandering_on_after_a_steer_ends_as_a_loop(new_bench: NewBench) -> None:
    bench = new_bench(PROBES, PROJECT)
    bench.env |= QUICK_TO_SUSPECT
    outcome = bench.run("--yolo", "--profile", "strict")

    assert outcome.ending == (2, "loop")
    (steer,), (stretch,) = outcome.interventions("steer"), outcome.report["wandering"]
    assert outcome.requests[3].holds(steer["message"])
    assert len(outcome.requests) <= 5
    assert (stretch["first_call"], stretch["last_call"], stretch["unheeded"]) == (0, 3, True)


@on([SCRIPTED_AGENT])
def test_a_fresh_session_takes_over(new_bench: NewBench) -> None:
    bench = new_bench([*PROBES[:4], FIX, FIX, RUN_TESTS], PROJECT)
    bench.env |= QUICK_TO_SUSPECT
    outcome = bench.run("--yolo", "--profile", "strict", "--auto-resume", "1")

    assert (outcome.ending, outcome.report["resumes"]) == ((0, "finished"), 1)


@on([SCRIPTED_AGENT])
def test_by_default_it_is_reported_and_the_run_goes_on(new_bench: NewBench) -> None:
    bench = new_bench([RUN_TESTS, *PROBES[:7], FIX, RUN_TESTS], PROJECT)
    bench.env |= QUICK_TO_SUSPECT
    outcome = bench.run("--yolo")

    assert outcome.ending == (0, "finished")
    told = "calls #1 to #7 (probing), 64% of the tokens, 3 steers with no effect"
    assert told in " ".join(outcome.stderr.split())
    for flags in ([], ["--rejudge"]):
        replay = bench.guard("replay", outcome.folder, *flags).stdout
        assert f"where it began to wander: {told}" in replay and replay.count(told) == 1
    assert told in bench.guard("replay", outcome.folder, "--markdown").stdout.replace("`", "")
    page = bench.guard("replay", outcome.folder, "--html", "/dev/stdout").stdout
    assert f'class="band" title="Wandered: {told}"' in page
    checked = json.loads(bench.guard("check", "--json", outcome.folder).stdout)
    assert checked["wandering"] == outcome.report["wandering"]


@on([SCRIPTED_AGENT])
def test_one_that_wandered_and_changed_nothing_is_asked_whether_it_is_done(new_bench: NewBench) -> None:
    bench = new_bench([*PROBES[:2], Step(say="That is all."), Step(say="GUARD-STATUS: blocked: no such bug")], PROJECT)
    bench.env |= QUICK_TO_SUSPECT

    assert bench.run("--yolo").ending == (1, "blocked")


@on([Agent("codex")])
def test_busy_polls_that_fire_no_hook_are_steered_with_the_next_that_does(new_bench: NewBench) -> None:
    script = '// @exec: {"yield_time_ms": 50}\nawait new Promise(done => setTimeout(done, 60000));'
    poll = Tool("wait", {"cell_id": "1", "yield_time_ms": 50})
    outcome = new_bench([Tool("exec", script), *[poll] * 8, FIX], PROJECT).run("--yolo")

    (steer,) = outcome.interventions("steer")
    assert steer["detector"] == "polling" and outcome.requests[-1].holds(steer["message"])
