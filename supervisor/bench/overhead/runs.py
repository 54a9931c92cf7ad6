"""Whole runs: the time of the whole command, and the time until the agent is spawned."""

from __future__ import annotations

import dataclasses
import os
import select
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import trio

from guardrun.drivers.common.shapes import Json
from guardrun.drivers.registry import reference
from guardrun.drivers.scripting.script import Shell
from guardrun.reports.folders import read_report
from guardrun.reports.plain import counted, listed
from guardrun.supervisor.bench import demo
from guardrun.supervisor.bench.launching import bare_command, guarded_command, installed, last_words, started
from guardrun.supervisor.bench.overhead.figures import Figure, Setup, Skipped, medians
from guardrun.supervisor.bench.rig import Rig, rigged
from guardrun.supervisor.live.confinement import proof
from guardrun.supervisor.live.confinement.levels import Unconfinable
from guardrun.supervisor.live.process.locate import Unavailable

PROMPT = "Do the task."
_FLOOR = "import trio, orjson, typer, psutil"
PATIENCE_SECONDS = 300


class Workload(NamedTuple):
    commands: list[str]  # One for each call.
    created: list[str]
    edited: Sequence[str] = ()
    workspace: Path | None = None  # None for a new, small repository each time.
    restore: Callable[[], None] | None = None  # Puts that workspace back after a run.


def tool_calls(setup: Setup) -> list[Figure]:
    created = [f"step-{index}.txt" for index in range(setup.size(100, 3))]
    guard, bare = beside_bare(real_agent(), Workload(list(map(creating, created)), created), setup.size(9, 1))
    work = f"{len(created)} calls on {reference().program.title}"
    return [Figure(work, "s", guard, "at most", 1.3, "no guard", bare)]


def start_up(setup: Setup) -> list[Figure]:
    """Time a run until it spawns its agent."""
    with rigged(reference().program.name, Path(os.devnull), [], files=demo.FILES) as rig:
        instant = with_instant_agent(rig)

        def floor() -> float:
            began = time.perf_counter()
            subprocess.run([sys.executable, "-c", _FLOOR], cwd=rig.home, env=rig.env, check=True)
            return time.perf_counter() - began

        taken = medians({"guard": lambda: seconds_to_spawn(instant), "floor": floor}, setup.size(15, 1))
    return [
        Figure("start-up", "ms", taken["guard"] * 1000, "at most", 1.5, "importing 4 libraries", taken["floor"] * 1000)
    ]


def confinement(setup: Setup) -> list[Figure]:
    """What confinement adds to the time until the agent is spawned."""
    try:
        level = trio.run(proof.offered).level
    except Unconfinable as error:
        raise Skipped(f"this machine cannot confine, because {error}.") from None
    with rigged(reference().program.name, Path(os.devnull), [], files=demo.FILES) as rig:
        instant = with_instant_agent(rig)
        confined = {"confine": True, "writable": (str(rig.root / "spawned"),)}
        cases = {"confined": lambda: seconds_to_spawn(instant, confined), "plain": lambda: seconds_to_spawn(instant)}
        taken = medians(cases, setup.size(31, 1))
    added = (taken["confined"] - taken["plain"]) * 1000
    return [Figure(f"added to start-up by {level.mechanism}", "ms", added, "at most", 50)]


def real_agent() -> Path:
    program = reference().program
    try:
        return Path(installed(program.harness).executable)
    except Unavailable:
        raise Skipped(f"it needs {program.title} on PATH: `{program.install_command}`.") from None


def creating(path: str) -> str:
    return f"echo {path} | tee {path}"


def beside_bare(executable: Path, work: Workload, rounds: int) -> tuple[float, float]:
    """Median seconds of the whole command, under guard and without it."""
    cases = {
        "guard": lambda: _whole_command(executable, work, guarded=True),
        "bare": lambda: _whole_command(executable, work, guarded=False),
    }
    taken = medians(cases, rounds, warm_up=0)
    return taken["guard"], taken["bare"]


def with_instant_agent(rig: Rig) -> Rig:
    """The rig, with an agent that gives its version at once, and writes to a pipe as it is spawned."""
    script, pipe = rig.root / rig.harness, rig.root / "spawned"
    os.mkfifo(pipe)
    announce = f'[ "$1" = --version ] || echo > {shlex.quote(str(pipe))}'
    script.write_text(f"#!/bin/sh\n{announce}\necho '{reference().version_line}'\n")
    script.chmod(0o700)
    return dataclasses.replace(rig, agent_path=script)


def seconds_to_spawn(instant: Rig, settings: Mapping[str, object] | None = None) -> float:
    command = guarded_command(instant, PROMPT, settings or {})
    with open(instant.root / "spawned", "r+b", buffering=0) as pipe:
        began = time.perf_counter()
        with started(instant, command) as process:
            while not select.select([pipe], [], [], 1)[0]:
                if process.poll() is not None or time.perf_counter() - began > PATIENCE_SECONDS:
                    raise RuntimeError(f"the agent was never spawned: {last_words(instant)}")
            seconds = time.perf_counter() - began
            process.wait()
    return seconds


def _whole_command(executable: Path, work: Workload, *, guarded: bool) -> float:
    program = reference().program
    with rigged(program.name, executable, map(Shell, work.commands), files=demo.FILES) as fresh:
        rig = dataclasses.replace(fresh, workspace=work.workspace or fresh.workspace)
        command = guarded_command(rig, PROMPT, {}) if guarded else bare_command(rig, program.name, PROMPT)
        began = time.perf_counter()
        with started(rig, command) as process:
            process.wait()
            seconds = time.perf_counter() - began
        if process.returncode or not all((rig.workspace / path).exists() for path in work.created):
            raise RuntimeError(f"{program.title} did not finish its {len(work.commands)} calls: {last_words(rig)}")
        if guarded:
            check_nothing_missed(work, read_report(rig.root / "run"))
    if work.restore:
        work.restore()
    return seconds


def check_nothing_missed(work: Workload, report: Json) -> None:
    if missed := sorted({*work.created, *work.edited}.difference(report.get("changed_files", []))):
        raise RuntimeError(f"the report misses {counted(len(missed), 'changed file')}: {listed(missed)}")
