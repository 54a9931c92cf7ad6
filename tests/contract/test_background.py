"""A check in the background, on the agents that wait for one after their answer."""

from __future__ import annotations

from guardrun.drivers.scripting.script import Tool
from tests.support.agents import Agent
from tests.support.bench import Bench, NewBench
from tests.support.suite import on

on_agents_that_wait = on([Agent("claude"), Agent("kimi-code")])


def with_background_check(new_bench: NewBench, script: str) -> Bench:
    call = Tool("Bash", {"command": "make test", "description": "Run the tests", "run_in_background": True})
    bench = new_bench([call], {"Makefile": "test:\n\t@sh test.sh\n", "test.sh": script})
    bench.env["GUARD_BACKGROUND_SECONDS"] = "1"
    return bench


@on_agents_that_wait
def test_a_check_that_passes_and_then_watches_gets_a_short_grace(new_bench: NewBench) -> None:
    bench = with_background_check(new_bench, "echo '3 passed'; echo 'Waiting for file changes...'; sleep 600")
    assert bench.run("--yolo", "--max-minutes", "1.5").ending == (0, "finished")


@on_agents_that_wait
def test_a_check_that_is_silent_and_then_busy_is_waited_for(new_bench: NewBench) -> None:
    spin = "sh -c 'while :; do :; done' & sleep 6; kill $!"
    bench = with_background_check(new_bench, f"sleep 6; echo '3 passed'; {spin}; touch ended")

    assert bench.run("--yolo").ending == (0, "finished")
    assert (bench.workspace / "ended").exists()
