"""Judging many files on all of the machine's cores.

Each worker has a pipe of its own. A `ProcessPoolExecutor` waits for ever if one is killed halfway through an answer.
"""

import contextlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar, cast

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def in_order(work: Callable[[_Item], _Result], items: Sequence[_Item]) -> Iterator[_Result]:
    """Each item's result, as soon as those before it are there. No worker outlives this process."""
    count = min(_cores(), len(items))
    if count < 2:
        yield from map(work, items)
        return
    with contextlib.ExitStack() as stack:
        answers = _as_they_come([stack.enter_context(_worker(work)) for _ in range(count)], items)
        early: dict[int, Any] = {}
        for place in range(len(items)):
            while place not in early:
                early.update([next(answers)])
            result, error = early.pop(place)
            if error:
                raise error
            yield result


def _cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _as_they_come(workers: Sequence[Connection], items: Sequence[object]) -> Iterator[tuple[int, Any]]:
    """Each item's place and answer."""
    waiting, busy = enumerate(items), dict[Connection, int]()

    def give_next_to(worker: Connection) -> None:
        if task := next(waiting, None):
            busy[worker], item = task
            worker.send(item)

    try:
        for worker in workers:
            give_next_to(worker)
        while busy:
            worker = cast(Connection, wait(busy)[0])
            answered = busy.pop(worker), worker.recv()
            give_next_to(worker)
            yield answered
    except (EOFError, OSError):
        raise RuntimeError("a worker process was killed, perhaps for lack of memory") from None


@contextlib.contextmanager
def _worker(work: Callable[[Any], object]) -> Iterator[Connection]:
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.Process(target=_serve, args=(work, theirs), daemon=True)
    with ours:
        with theirs:
            process.start()
        try:
            yield ours
        finally:
            process.kill()
            process.join()


def _serve(work: Callable[[Any], object], parent: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer.
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            parent.send(_answer(work, parent.recv()))


def _answer(work: Callable[[Any], object], item: object) -> tuple[object, Exception | None]:
    try:
        return work(item), None
    except Exception as error:
        return None, error


def _leave_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
    os._exit(1)
