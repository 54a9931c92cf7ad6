"""A long batch beside a short one: its time, and the memory of the batch's own process."""

from __future__ import annotations

import contextlib
import itertools
import json
import time

import psutil

from guardrun.drivers.scripting.script import Answer, Request, Shell, Step
from guardrun.reports.batch import RESULT
from guardrun.supervisor.bench import demo
from guardrun.supervisor.bench.launching import last_words, started
from guardrun.supervisor.bench.overhead.figures import Figure, Setup
from guardrun.supervisor.bench.rig import SCRIPTED, rigged
from guardrun.supervisor.live.child_run import GUARD
from guardrun.supervisor.live.limits.memory import MB

_JOBS = 2
_FLAT = 1.1


def many_tasks(setup: Setup) -> list[Figure]:
    few, many = setup.size(50, 1), setup.size(500, 2)
    (short_s, short_mb), (long_s, long_mb) = _batch_of(few), _batch_of(many)
    work, beside = f"batch of {many} tasks", f"of {few}"
    return [
        Figure(work, "s", long_s, "at most", 12, beside, short_s),
        Figure(f"{work}, memory", "MB", long_mb, "at most", _FLAT, beside, short_mb),
    ]


def _batch_of(tasks: int) -> tuple[float, float]:
    """Its seconds, and its peak megabytes."""
    with rigged(SCRIPTED, None, itertools.repeat(_move), files=demo.FILES) as rig:
        (folder := rig.root / "tasks").mkdir()
        for number in range(tasks):
            (folder / f"task-{number}.md").write_text("Make a file.")
        flags = ["--yolo", f"--jobs={_JOBS}", "--max-total-tokens=1000000000", f"--out={rig.root / 'out'}"]
        began, peak = time.perf_counter(), 0
        with started(rig, [*GUARD, "batch", str(folder), *rig.guard_args, *flags]) as process:
            while process.poll() is None:
                with contextlib.suppress(psutil.Error):
                    peak = max(peak, psutil.Process(process.pid).memory_info().rss)
                time.sleep(0.02)
        seconds = time.perf_counter() - began
        if process.returncode or not all(
            row["branch"] for row in json.loads((rig.root / "out" / RESULT).read_bytes())["tasks"]
        ):
            raise RuntimeError(f"a batch of {tasks} tasks did not leave as many branches: {last_words(rig)}")
    return seconds, peak / MB


def _move(request: Request) -> Answer:
    return Step(say="Done.") if request.holds("made.txt") else Shell("echo made > made.txt")
