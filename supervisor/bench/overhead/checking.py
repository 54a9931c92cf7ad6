"""`guard check` on a long transcript."""

from __future__ import annotations

import contextlib
import json
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from guardrun.drivers.common.framing import encode
from guardrun.drivers.common.shapes import Json
from guardrun.drivers.registry import reference
from guardrun.reports.plain import one_line
from guardrun.supervisor.bench.launching import GUARD, scratch_environment
from guardrun.supervisor.bench.overhead.figures import Figure, Setup
from guardrun.supervisor.live.limits.memory import MB

_SAMPLE_SECONDS = 0.02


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
        Figure(work, "s", ours.seconds, "at most", 1, "agentwatch", theirs.seconds),
        Figure(f"{work}, memory", "MB", ours.peak_mb, "under", 100),
    ]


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
