"""Judging many files on all of the machine's cores."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def _cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_order(work: Callable[[_Item], _Result], items: Sequence[_Item]) -> Iterator[_Result]:
    """Each item's result, as soon as those before it are there. No worker outlives this process."""
    workers = min(_cores(), len(items))
    try:
        pool = ProcessPoolExecutor(workers, initializer=_follow_parent) if workers > 1 else None
    except (OSError, NotImplementedError):  # Some sandboxes have no shared memory for its locks.
        pool = None
    if pool is None:
        yield from map(work, items)
        return
    try:
        waiting = deque(pool.submit(work, item) for item in items)  # `map` would cancel them, and race with the kill.
        while waiting:
            yield waiting.popleft().result()
    finally:
        for worker in multiprocessing.active_children():
            worker.kill()
        pool.shutdown()


def _follow_parent() -> None:
    def leave_with_it() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer.
    threading.Thread(target=leave_with_it, daemon=True).start()
