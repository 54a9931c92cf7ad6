"""Whether a check that was left in the background is still at work, by its processes and its output. It may block."""

from __future__ import annotations

import contextlib
import glob
import os
import re
from enum import Enum, auto
from typing import NamedTuple

import psutil

from guardrun.drivers.base import BackgroundCommand
from guardrun.reports.plain import printable
from guardrun.supervisor.judge.analysis.check_output import summarised
from guardrun.supervisor.judge.analysis.checks import Check

_BUSY = 0.05  # Of one core. A watcher's timers use less.
_TAIL_BYTES, _LAST_LINES = 8000, 12
_WAITS = r"(?i)\b(?:waiting|watching) for (?:\w+ )?changes|\bwatch usage\b|\bpress \S+ to (?:quit|exit|re-?run)"


class CheckSign(Enum):
    WORKING = auto()  # Or it cannot be seen.
    SILENT = auto()  # It does nothing, and has given no verdict. It may be waiting for a server or a container.
    CONCLUDED = auto()  # It does nothing, and its output ends with a verdict. Another suite may yet follow.
    OVER = auto()  # It says that it waits for changes or a key, or it is gone.


class _Sample(NamedTuple):
    time: float
    cpu_seconds: float
    sizes: dict[str, int]  # Of the files that it prints to.


class BackgroundCheck:
    def __init__(self, command: BackgroundCommand) -> None:
        self._command = command
        self._last: _Sample | None = None

    def look(self, now: float) -> CheckSign:
        """What it has done since the last look."""
        files = {os.path.realpath(path) for path in glob.glob(self._command.output)}
        processes = _processes_of(self._command.pid, files)
        if not processes:
            return CheckSign.OVER if self._command.pid else CheckSign.WORKING
        files.update(path for process in processes for path in _printed_to(process))
        endings = {path: _end_of(path) for path in files}
        sample = _Sample(now, sum(map(_cpu_seconds, processes)), {path: size for path, (size, _) in endings.items()})
        last, self._last = self._last, sample
        if last is None:
            return CheckSign.WORKING
        computes = abs(sample.cpu_seconds - last.cpu_seconds) > _BUSY * (now - last.time)
        return _sign([lines for _, lines in endings.values()], computes=computes, prints=sample.sizes != last.sizes)


def _sign(endings: list[str], *, computes: bool, prints: bool) -> CheckSign:
    # A watcher may poll, or redraw its prompt. One that does both is running its tests again.
    if not (computes and prints) and any(re.search(_WAITS, lines) for lines in endings):
        return CheckSign.OVER
    if computes or prints:
        return CheckSign.WORKING
    return (
        CheckSign.CONCLUDED if any(summarised(kind, lines) for lines in endings for kind in Check) else CheckSign.SILENT
    )


def _processes_of(pid: int | None, files: set[str]) -> set[psutil.Process]:
    """Among guard's own descendants: the command's first process, or those that print to its file, and all below."""
    found: set[psutil.Process] = set()
    for process in psutil.Process().children(recursive=True):
        if process not in found and (process.pid == pid or (pid is None and files & _printed_to(process))):
            with contextlib.suppress(psutil.Error):
                found.update([process, *process.children(recursive=True)])
    return found


def _printed_to(process: psutil.Process) -> set[str]:
    with contextlib.suppress(psutil.Error, OSError):
        return {file.path for file in process.open_files() if file.fd in (1, 2)}
    return set()


def _cpu_seconds(process: psutil.Process) -> float:
    """With that of its children that have ended, since a check may be a series of short processes."""
    with contextlib.suppress(psutil.Error):
        times = process.cpu_times()
        return times.user + times.system + times.children_user + times.children_system
    return 0


def _end_of(path: str) -> tuple[int, str]:
    """A file's size and its last lines."""
    with contextlib.suppress(OSError), open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - _TAIL_BYTES, 0))
        lines = printable(file.read(_TAIL_BYTES).decode(errors="replace")).split("\n")
        return size, "\n".join([line for line in lines if line.strip()][-_LAST_LINES:])
    return 0, ""
