"""Turning stamps that have moved into changes, and keeping the bytes on both sides."""

from __future__ import annotations

import contextlib
import math
import stat
import time
from pathlib import Path

from guardrun.supervisor.journal.baseline import Baseline
from guardrun.supervisor.journal.entries import (
    UNREAD,
    FileEntry,
    Stamp,
    folder_entry,
    id_of,
    id_of_file,
    read,
    unread_entry,
)
from guardrun.supervisor.journal.store import MB, SMALL, Store
from guardrun.supervisor.journal.tree import Moves

_READ_IN_A_HURRY = 64 * MB
_SECOND = 10**9
_TICK = 20_000_000  # Nanoseconds within which two writes can get the same time.


class ContentReader:
    def __init__(self, root: Path, store: Store, baseline: Baseline) -> None:
        self._root, self._store, self._baseline = root, store, baseline
        self.current: dict[str, FileEntry | None] = {}  # Of the paths that have changed at some time.
        self.unsettled: set[str] = set()  # They were read so soon after a write that another would not show.
        self._deadline = self._bytes_left = math.inf
        self._unread: set[str] = set()  # Contents known only by their stamps, which is how a move is recognised.

    def hurry(self, seconds: float) -> None:
        """Read little more, and for only so long. Any further file is known by its stamp."""
        self._deadline = min(self._deadline, time.monotonic() + seconds)
        self._bytes_left = min(self._bytes_left, _READ_IN_A_HURRY)

    def compare(
        self, path: str, stamp: Stamp | None, *, ignored: bool, has_moved: bool = True
    ) -> tuple[FileEntry | None, FileEntry | None] | None:
        """What was at the path and what is there now, or None if they are the same."""
        before, original = (self.current[path], None) if path in self.current else self._baseline.original(path)
        if before and before.content.startswith(UNREAD):
            self._unread.add(before.content)
        after, data = self._found(path, stamp, before, ignored=ignored)
        if after == before:
            return None
        if not has_moved and after and after.content.startswith(UNREAD):
            return None  # Behind the same stamp, only other bytes would show a change.
        if original is not None:
            self._store.add(original, was_held=self._baseline.is_held(path))
        if data is not None:
            self._store.add(data)
        self.current[path] = after
        return before, after

    def _found(
        self, path: str, stamp: Stamp | None, before: FileEntry | None, *, ignored: bool
    ) -> tuple[FileEntry | None, bytes | None]:
        if stamp is None:
            return None, None
        mode, size = stamp[:2]
        if stat.S_ISDIR(mode):
            return folder_entry(stamp), None
        has_time = time.monotonic() < self._deadline and size <= max(self._bytes_left, SMALL)
        may_read = has_time and unread_entry(stamp).content not in self._unread
        with contextlib.suppress(OSError):
            if may_read and self._store.has_room(size, ignored=ignored):
                self._bytes_left -= size
                if is_unsettled(stamp, time.time_ns()):
                    self.unsettled.add(path)
                data = read(f"{self._root}/{path}")
                return FileEntry(mode, id_of(data)), data
            if may_read and self._baseline.may_be_unchanged(path, size):
                self._bytes_left -= size
                return FileEntry(mode, id_of_file(f"{self._root}/{path}")), None
        # If only its change time has moved, it may have been written and given its old time back.
        return unread_entry(stamp, with_change_time=unread_entry(stamp) == before), None


def in_reading_order(moves: Moves) -> list[tuple[str, Stamp | None]]:
    """What is gone comes first, as it may have been moved. Then the smallest, as the reading may have to end early."""
    return sorted(moves.items(), key=lambda move: move[1][1] if move[1] else -1)


def is_unsettled(stamp: Stamp, read_at: int) -> bool:
    changed = stamp[4]
    return read_at - changed < (_TICK if changed % _SECOND else 2 * _SECOND)  # Some file systems keep whole seconds.
