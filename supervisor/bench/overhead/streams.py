"""Framing and parsing an agent's output, from a pipe, in lines for each second of the reader's CPU time."""

from __future__ import annotations

import contextlib
import shlex
import subprocess
import time
from pathlib import Path

from guardrun.drivers.common.framing import Framer, encode
from guardrun.drivers.registry import reference
from guardrun.drivers.scripting.reference import Sdk
from guardrun.supervisor.bench.launching import run_async, scratch_environment
from guardrun.supervisor.bench.overhead.figures import Figure, Setup, Skipped, medians
from guardrun.supervisor.live.process.processes import kept

_LINES = {"250 B": (60, 60_000), "2 kB": (1_800, 15_000), "70 kB": (68_000, 600)}  # Characters of output, and lines.


def framing(setup: Setup) -> list[Figure]:
    sdk = reference().sdk
    python = setup.peer("bin/python", sdk.package)
    if not any(python.parents[1].glob(f"lib/*/site-packages/{sdk.module}")):
        raise Skipped(f"it needs {sdk.package}, which is not installed for {python}.")
    return [_compare(setup, sdk, python, size) for size in _LINES]


def _compare(setup: Setup, sdk: Sdk, python: Path, size: str) -> Figure:
    characters, lines = _LINES[size][0], setup.size(_LINES[size][1], 50)
    agent, env = _agent(setup.scratch, characters, lines), scratch_environment(setup.scratch)
    env |= sdk.env

    async def guard() -> tuple[int, float]:
        async with kept() as processes:
            with contextlib.closing(await processes.spawn([str(agent)], env, setup.scratch)) as child:
                began, framer, read = time.process_time(), Framer(), 0
                async for chunk in child.stdout:
                    read += sum(1 for frame in framer.feed(bytes(chunk)) if "message" in frame)
                seconds = time.process_time() - began
        return read, seconds

    def peer() -> tuple[int, float]:
        command = [str(python), "-c", sdk.script, str(agent)]
        read, seconds = subprocess.run(
            command, env=env, cwd=setup.scratch, capture_output=True, check=True
        ).stdout.split()
        return int(read), float(seconds)

    def rate(read: int, seconds: float) -> float:
        if read != lines:
            raise RuntimeError(f"a reader gave {read} of {lines} lines")
        return lines / seconds

    cases = {"guard": lambda: rate(*run_async(guard)), "sdk": lambda: rate(*peer())}
    taken = medians(cases, setup.size(5, 1), warm_up=0)
    return Figure(f"stream of {size} lines", "lines/s", taken["guard"], "at least", 1.5, sdk.package, taken["sdk"])


def _agent(folder: Path, characters: int, lines: int) -> Path:
    """A program that prints this many tool results, whatever its arguments."""
    stream, agent = folder / "stream.jsonl", folder / "agent"
    stream.write_bytes((encode(reference().result_frame(characters)) + b"\n") * lines)
    agent.write_text(f"#!/bin/sh\nexec cat {shlex.quote(str(stream))}\n")
    agent.chmod(0o700)
    return agent
