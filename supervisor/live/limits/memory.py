"""The memory that a run's whole process tree uses."""

from __future__ import annotations

import contextlib
from typing import NamedTuple

import psutil

MB = 2**20


class MemoryUse(NamedTuple):
    megabytes: float
    largest: str  # The name of the process that uses most.


def measure(keeper_pid: int, cap_mb: int) -> MemoryUse:
    try:
        processes = psutil.Process(keeper_pid).children(recursive=True)
    except psutil.Error:
        processes = []
    use = _total(processes, proportional=False)
    # Resident sizes are quick to read, but count shared pages once for each process. No run ends on that alone.
    return _total(processes, proportional=True) if 0 < cap_mb < use.megabytes else use


def _total(processes: list[psutil.Process], *, proportional: bool) -> MemoryUse:
    sizes = []
    for process in processes:
        with contextlib.suppress(psutil.Error):
            size = process.memory_info().rss
            if proportional:
                with contextlib.suppress(psutil.AccessDenied):
                    size = getattr(process.memory_full_info(), "pss", size)
            sizes.append((size, process.name()))
    return MemoryUse(round(sum(size for size, _ in sizes) / MB, 1), max(sizes, default=(0, ""))[1])
