"""A limit on work that shares the event loop's thread with the deadlines, such as a user's pattern that spins."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Iterator


@contextlib.contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """The block gets a TimeoutError, and another as often as it goes on for that long."""

    def out_of_time(*_: object) -> None:
        raise TimeoutError(f"it took over {seconds:g} seconds")

    signal.signal(signal.SIGALRM, out_of_time)
    signal.setitimer(signal.ITIMER_REAL, seconds, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
