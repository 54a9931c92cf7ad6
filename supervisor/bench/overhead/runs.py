"""Whole runs: the time until the agent is spawned, and the time from then on."""

from __future__ import annotations

import dataclasses
import os
import select
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from guardrun.drivers.registry import reference
from guardrun.drivers.scripting.script import Shell
from guardrun.supervisor.bench import demo
from guardrun.supervisor.bench.launching import bare_command, guarded_command, installed, last_words, started
from guardrun.supervisor.bench.overhead.figures import Figure, Setup, Skipped, medians
from guardrun.supervisor.bench.rig import Rig, rigged
from guardrun.supervisor.live.process.locate import Unavailable

_PROMPT = "Do the task."
_FLOOR = "import trio, orjson, typer, psutil"
_PATIENCE_SECONDS = 300


def tool_calls(setup: Setup) -> list[Figure]:
    program = reference().program
    try:
        executable = installed(program.harness).executable
    except Unavailable:
        raise Skipped(f"it needs {program.title} on PATH: `{program.install_command}`.") from None
    count = setup.size(100, 3)

    def once(command: Callable[[Rig], list[str]]) -> float:
        script = [Shell(f"echo step {index} | tee -a steps.txt") for index in range(count)]
        with rigged(program.name, Path(executable), script, files=demo.FILES) as rig:
            announcing = _announcing(rig, f'exec {shlex.quote(executable)} "$@"')
            seconds = _timed(announcing, command(announcing))[1]
            steps = rig.workspace / "steps.txt"
            if not steps.exists() or len(steps.read_text().splitlines()) != count:
                raise RuntimeError(f"{program.title} did not make its {count} calls: {last_words(rig)}")
        return seconds

    cases = {
        "guard": lambda: once(lambda rig: guarded_command(rig, _PROMPT, {})),
        "bare": lambda: once(lambda rig: bare_command(rig, program.name, _PROMPT)),
    }
    taken = medians(cases, setup.size(9, 1), warm_up=0)
    return [Figure(f"{count} calls on {program.title}", "s", taken["guard"], "at most", 1.2, "no guard", taken["bare"])]


def start_up(setup: Setup) -> list[Figure]:
    """Time a run until it spawns its agent.

    The agent is a shell script that gives its version at once, so that all of the time is guard's.
    """
    with rigged(reference().program.name, Path(os.devnull), [], files=demo.FILES) as rig:
        announcing = _announcing(rig, f"echo '{reference().version_line}'")

        def floor() -> float:
            began = time.perf_counter()
            subprocess.run([sys.executable, "-c", _FLOOR], cwd=rig.home, env=rig.env, check=True)
            return time.perf_counter() - began

        cases = {"guard": lambda: _timed(announcing, guarded_command(announcing, _PROMPT, {}))[0], "floor": floor}
        taken = medians(cases, setup.size(15, 1))
    return [
        Figure("start-up", "ms", taken["guard"] * 1000, "at most", 1.5, "importing 4 libraries", taken["floor"] * 1000)
    ]


def _announcing(rig: Rig, command: str) -> Rig:
    """The rig, with an agent that writes to a pipe as it is spawned and then runs the command."""
    script, pipe = rig.root / rig.harness, rig.root / "spawned"
    os.mkfifo(pipe)
    script.write_text(f'#!/bin/sh\n[ "$1" = --version ] || echo > {shlex.quote(str(pipe))}\n{command}\n')
    script.chmod(0o700)
    return dataclasses.replace(rig, agent_path=script)


def _timed(rig: Rig, command: list[str]) -> tuple[float, float]:
    """Seconds until the agent is spawned, and from then until the command has exited."""
    with open(rig.root / "spawned", "r+b", buffering=0) as pipe:
        began = time.perf_counter()
        with started(rig, command) as process:
            while not select.select([pipe], [], [], 1)[0]:
                if process.poll() is not None or time.perf_counter() - began > _PATIENCE_SECONDS:
                    raise RuntimeError(f"the agent was never spawned: {last_words(rig)}")
            spawned = time.perf_counter()
            process.wait()
            return spawned - began, time.perf_counter() - spawned
