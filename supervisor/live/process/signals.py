"""The signals that end a run. One that comes before the run can answer it is kept until it can."""

from __future__ import annotations

import signal
from collections.abc import Callable
from typing import TypeVar

_Found = TypeVar("_Found")
_kept: list[int] = []


class _Signalled(BaseException):
    pass


def heeded() -> list[signal.Signals]:
    # Under `nohup` the user has asked for a hang-up to be ignored.
    hang_up = [] if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN else [signal.SIGHUP]
    return [signal.SIGINT, signal.SIGTERM, *hang_up]


def keep_for_later() -> None:
    for number in heeded():
        signal.signal(number, lambda number, _: _kept.append(number))


def first_kept() -> int | None:
    return _kept[0] if _kept else None


def unless_signalled(read: Callable[[], _Found]) -> _Found | None:
    """Wait for something that may never come. None if a signal comes first."""

    def give_up(number: int, _: object) -> None:
        _kept.append(number)
        if len(_kept) == 1:
            raise _Signalled

    earlier = {number: signal.getsignal(number) for number in heeded()}
    try:
        try:
            for number in earlier:
                signal.signal(number, give_up)
            return None if _kept else read()
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)
    except _Signalled:
        return None
