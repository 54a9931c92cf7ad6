"""What the demo and the benchmarks need of the one agent that they use when none is named."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from guardrun.drivers.base import Reader
from guardrun.drivers.common.shapes import Json
from guardrun.drivers.spec import Program


class Sdk(NamedTuple):
    """The vendor's own library for reading the agent's output, which guard's framing is timed against."""

    package: str
    module: str
    script: str  # Reads what the program in `sys.argv[1]` prints, then prints the lines and the CPU seconds.
    env: Mapping[str, str]


class Reference(NamedTuple):
    program: Program
    version_line: str  # What its `--version` prints.
    stand_in: Path  # A Python script that acts as the program, with the standard library alone.
    sdk: Sdk
    transcript: Callable[[int], Iterator[Json]]  # The records of a healthy session of so many calls.
    reader: Callable[[], Reader]  # Of those records.
    result_frame: Callable[[int], Json]  # A frame of its output, with a tool result of so many characters.
    # Be the agent on this process's pipes for so many healthy calls. The callbacks are told the number of each
    # call that is done, and asked for the final answer.
    act: Callable[[int, Callable[[int], None], Callable[[], str]], None]
