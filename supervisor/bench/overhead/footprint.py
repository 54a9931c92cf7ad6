"""The memory of a long live run. Run as a module, this is that run's agent, which needs no model and runs no tool."""

from __future__ import annotations

import dataclasses
import json
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from guardrun.drivers.common.shapes import Json
from guardrun.drivers.registry import reference
from guardrun.supervisor.bench import demo
from guardrun.supervisor.bench.launching import run_guarded
from guardrun.supervisor.bench.overhead.figures import Figure, Setup
from guardrun.supervisor.bench.rig import SCRIPTED, Rig, rigged
from guardrun.supervisor.live.limits.memory import MB

_FLAT = 1.1


def live_run(setup: Setup) -> list[Figure]:
    early, late = setup.size(1000, 20), setup.size(100_000, 200)
    with long_run(setup, early, late) as (_, report):
        first, last = json.loads(report["final_message"])
    work = f"live run at call {late:,}"
    return [Figure(work, "MB", last, "under", 80), Figure(work, "MB", last, "at most", _FLAT, f"call {early:,}", first)]


@contextmanager
def long_run(setup: Setup, early: int, late: int) -> Iterator[tuple[Rig, Json]]:
    """A run of `late` calls that has ended, and its report."""
    with rigged(SCRIPTED, None, [], files=demo.FILES) as rig:
        command = shlex.join([sys.executable, "-P", "-m", __name__, str(early), str(late)])
        agent = setup.scratch / rig.harness
        agent.write_text(
            f"#!/bin/sh\n[ \"$1\" = --version ] && exec echo '{reference().version_line}'\nexec {command}\n"
        )
        agent.chmod(0o700)
        report = run_guarded(dataclasses.replace(rig, agent_path=agent), "Do the task.", {"max_steps": 0})
        if (report["end_reason"], report["tool_calls"]) != ("finished", late):
            raise RuntimeError(f"the run ended after {report['tool_calls']} of {late} calls: {report['detail']}")
        yield rig, report


def _be_the_agent(early: int, late: int) -> None:
    """Act as the run's agent. Its final answer is the resident size of its keeper and guard together, at both calls."""
    sizes = []

    def weigh(call: int) -> None:
        if call in (early, late):
            sizes.append(sum(process.memory_info().rss for process in psutil.Process().parents()[:2]) / MB)

    reference().act(late, weigh, lambda: json.dumps(sizes))


if __name__ == "__main__":
    _be_the_agent(*map(int, sys.argv[1:]))
