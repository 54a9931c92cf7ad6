"""Locks between guard's processes. Whoever holds one may be suspended, so nobody waits for long."""

from __future__ import annotations

import contextlib
import fcntl
import os
import time
from collections.abc import Callable, Iterator
from zlib import crc32

SESSIONS = "sessions.lock"
_WAIT_SECONDS = 1.5
_POLL_SECONDS = 0.005  # Short and even: SQLite's growing pauses starve some of a crowd.


@contextlib.contextmanager
def whole_file(path: str) -> Iterator[bool]:
    """Hold a lock on a file. Yields False if another holder would not let go."""
    with _opened(path) as file:
        yield _acquired(lambda: fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB))


@contextlib.contextmanager
def session_turn(folder: str, session: str) -> Iterator[None]:
    """Let a session's hooks take turns, where that is possible. Each session locks a byte of one empty file."""
    byte = crc32(session.encode(errors="replace"))
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            file = stack.enter_context(_opened(os.path.join(folder, SESSIONS)))
            _acquired(lambda: fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, byte))
        yield


@contextlib.contextmanager
def _opened(path: str) -> Iterator[int]:
    os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
    file = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        yield file
    finally:
        os.close(file)  # Which also unlocks it.


def _acquired(try_lock: Callable[[], object]) -> bool:
    deadline = time.monotonic() + _WAIT_SECONDS
    while time.monotonic() < deadline:
        try:
            try_lock()
        except (BlockingIOError, PermissionError):  # POSIX allows either for a lock that is taken.
            time.sleep(_POLL_SECONDS)
        else:
            return True
    return False
