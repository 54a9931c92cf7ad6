"""`guard check` on a long transcript and on many, and `guard replay` on a long run."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import psutil

from guardrun.drivers.common.framing import encode
from guardrun.drivers.common.shapes import Json
from guardrun.drivers.registry import reference
from guardrun.reports.folders import EVENTS
from guardrun.reports.plain import one_line
from guardrun.supervisor.bench.launching import scratch_environment
from guardrun.supervisor.bench.overhead.figures import Figure, Setup, Skipped, medians
from guardrun.supervisor.bench.overhead.footprint import long_run
from guardrun.supervisor.live.child_run import GUARD
from guardrun.supervisor.live.limits.memory import MB

_SAMPLE_SECONDS = 0.02
_WOULD_BLOCK = 2


class _Checked(NamedTuple):
    seconds: float
    peak_mb: float
    result: Json


def long_transcript(setup: Setup) -> list[Figure]:
    agentwatch = setup.peer("bin/agentwatch", "agentwatch-monitor")
    calls, path = setup.size(100_000, 200), setup.scratch / "session.jsonl"
    with path.open("wb") as file:
        file.writelines(encode(record) + b"\n" for record in reference().transcript(calls))
    theirs = _checked([str(agentwatch), "check", "--json", "--log", str(path)], setup.scratch)
    ours = _checked([*GUARD, "check", "--json", str(path)], setup.scratch)
    if (ours.result["calls"], ours.result["blocks"]) != (calls, 0):
        raise RuntimeError(
            f"guard check read {ours.result['calls']} of {calls} calls, and blocked {ours.result['blocks']}"
        )
    work = f"check of {calls:,} calls"
    return [
        Figure(work, "s", ours.seconds, "at most", 5, "agentwatch", theirs.seconds),
        Figure(f"{work}, memory", "MB", ours.peak_mb, "under", 100),
    ]


def many_files(setup: Setup) -> list[Figure]:
    if setup.corpus is None:
        raise Skipped("it needs recorded runs. Name their folder with --corpus.")
    cores = sorted(os.sched_getaffinity(0))[:2] if hasattr(os, "sched_getaffinity") else []
    if len(cores) < 2:
        raise Skipped("it needs two cores, and a system that can keep a process to one.")
    files = sorted(map(str, setup.corpus.absolute().glob("runs/**/*.jsonl*")))[: setup.size(10_000, 4)]
    one, two = (_seconds(["check", "--json", *files], setup.scratch, cores[:count]) for count in (1, 2))
    work = f"check of {len(files):,} files, 2 cores"
    return [Figure(work, "files/s", len(files) / two, "at least", 1.7, "one process", len(files) / one)]


def long_replay(setup: Setup) -> list[Figure]:
    calls = setup.size(10_000, 200)
    with long_run(setup, calls, calls) as (rig, _):
        folder = next(rig.root.glob(f"**/{EVENTS}")).parent
        cases = {name: partial(_seconds, [name, str(folder)], setup.scratch) for name in ("replay", "check")}
        taken = medians(cases, setup.size(3, 1), warm_up=0)
    return [Figure(f"replay of {calls:,} calls", "s", taken["replay"], "at most", 0.333, "guard check", taken["check"])]


def _seconds(arguments: list[str], home: Path, cores: Sequence[int] = ()) -> float:
    began = time.perf_counter()
    pin = partial(os.sched_setaffinity, 0, cores) if cores else None
    done = subprocess.run(
        [*GUARD, *arguments], cwd=home, env=scratch_environment(home), capture_output=True, preexec_fn=pin
    )
    if done.returncode != _WOULD_BLOCK:
        done.check_returncode()
    return time.perf_counter() - began


def _checked(command: list[str], home: Path) -> _Checked:
    """Run a checker, and take its time and peak memory.

    Memory is sampled, because the peak that Linux keeps for a child starts from its parent's size.
    """
    output, errors, peak, began = home / "stdout", home / "stderr", 0, time.perf_counter()
    with (
        output.open("wb") as stdout,
        errors.open("wb") as stderr,
        subprocess.Popen(command, cwd=home, env=scratch_environment(home), stdout=stdout, stderr=stderr) as child,
    ):
        process = psutil.Process(child.pid)
        while child.poll() is None:
            time.sleep(_SAMPLE_SECONDS)
            with contextlib.suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
    seconds = time.perf_counter() - began
    try:
        return _Checked(seconds, peak / MB, json.loads(output.read_bytes()))
    except ValueError:
        said = one_line(errors.read_text(errors="replace")[-400:], 400)
        raise RuntimeError(f"{command[0]} exited with status {child.returncode} and no result: {said}") from None
