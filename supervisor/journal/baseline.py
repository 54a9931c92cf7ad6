"""The workspace as the run found it. It is held only until the run's last look, as any file may yet be changed."""

from __future__ import annotations

import contextlib
import json
import os
import stat
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from queue import SimpleQueue

import orjson

from guardrun.drivers.common.shapes import Json
from guardrun.supervisor.journal import borrowing
from guardrun.supervisor.journal.entries import FileEntry, Stamp, folder_entry, id_of, id_of_file, read, unread_entry
from guardrun.supervisor.journal.repository import UsersRepository
from guardrun.supervisor.journal.scope import JournalScope
from guardrun.supervisor.journal.store import MAX_FILE, MB
from guardrun.supervisor.journal.tree import Tree

COPIED_UP_TO = 2000  # Files. A repository with more lends those that git already has.
_COPIED_BYTES = 32 * MB  # The same, and also what all ignored files together may take.
_COPIES = "copies"


class Baseline:
    def __init__(self, root: Path, folder: Path, room: int) -> None:
        """`folder` has guard's own git folder, and gets the copies."""
        self._root, self._folder, self._room = root, folder, room
        self.stamps: dict[str, Stamp] = {}
        self._copies: dict[str, tuple[int, int]] = {}  # Where each is in the one file, and its size.
        self._lent: set[str] = set()
        self._ids: dict[str, str] = {}  # Of files that are not held, but whose content must be known.
        self.held_bytes = 0
        self._lender = borrowing.Lender(folder / "git")

    def begin(self, tree: Tree, scope: JournalScope, repository: UsersRepository | None, named: Iterable[str]) -> None:
        """Scan the tree, and hold what git cannot lend."""
        is_large = len(scope.tracked) > COPIED_UP_TO
        answers: SimpleQueue[set[str] | None] = SimpleQueue()
        if repository and is_large:  # git looks at its files while the scan does. A signal must not wait for either.
            threading.Thread(target=lambda: answers.put(borrowing.unlendable(repository)), daemon=True).start()
        tree.begin(named)
        unlendable = answers.get() if is_large else None
        stamps = self.stamps = dict(tree.stamps)
        scope.begin(stamps)
        if repository and not is_large and sum(stamp[1] for stamp in stamps.values()) > _COPIED_BYTES:
            unlendable = borrowing.unlendable(repository)
        if unlendable is not None:
            self._lent = {path for path in scope.tracked - unlendable if "\n" not in path and not path.endswith("\r")}
        unsaved = stamps.keys() - self._lent
        ignored = set(filter(scope.is_ignored, unsaved))
        self.hold(unsaved - ignored)
        self.hold(ignored, most=_COPIED_BYTES)
        if repository and self._lent:
            borrowing.secure_objects(repository, self._room)

    def hold(self, paths: Iterable[str], most: int | None = None) -> None:
        """Copy these files, the smallest first, while there is room."""
        files = [path for path in paths if not stat.S_ISDIR(self.stamps[path][0])]
        room = self._room if most is None else min(most, self._room)
        descriptor = os.open(self._folder / _COPIES, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        with open(descriptor, "ab", buffering=0) as copies:
            for path in sorted(files, key=lambda path: self.stamps[path][1]):
                if self.stamps[path][1] > min(room, MAX_FILE):
                    break
                with contextlib.suppress(OSError):
                    data, start = read(f"{self._root}/{path}"), copies.tell()
                    if copies.write(data) == len(data):
                        self._copies[path] = start, len(data)
                        self.held_bytes += len(data)
                    room, self._room = room - len(data), self._room - len(data)

    def identify(self, matters: Callable[[str], bool]) -> None:
        """Learn the ids of some files that are not held, so that touching one is not taken for changing it."""
        for path, stamp in self.stamps.items():
            if not self._has_id(path) and not stat.S_ISDIR(stamp[0]) and matters(path):
                with contextlib.suppress(OSError):
                    self._ids[path] = id_of_file(f"{self._root}/{path}")

    def is_held(self, path: str) -> bool:
        return path in self._copies

    def may_be_unchanged(self, path: str, size: int) -> bool:
        """Whether the original's id can be had, and a file of this size could have the same."""
        return self._has_id(path) and self.stamps[path][1] == size

    def original(self, path: str) -> tuple[FileEntry | None, bytes | None]:
        """What was at the path, and its bytes if they can be had."""
        stamp = self.stamps.get(path)
        if stamp is None:
            return None, None
        if stat.S_ISDIR(stamp[0]):
            return folder_entry(stamp), None
        if (data := self._content(path)) is not None:
            return FileEntry(stamp[0], id_of(data)), data
        return FileEntry(stamp[0], self._ids[path]) if path in self._ids else unread_entry(stamp), None

    def dump(self, paths: Iterable[str] | None = None) -> Json:
        """All of it, or what is known of some paths that are not lent. These keys are stored."""
        if paths is None:
            return {"stamps": _packed(self.stamps), "copies": self._copies, "ids": self._ids, "lent": list(self._lent)}
        tables: Json = {"stamps": self.stamps, "copies": self._copies, "ids": self._ids}
        some = {name: {path: table[path] for path in paths if path in table} for name, table in tables.items()}
        return some | {"stamps": _packed(some["stamps"])}

    def load(self, saved: Json) -> None:
        paths, numbers = saved["stamps"]
        self.stamps |= zip(paths, map(tuple, json.loads(numbers)), strict=True)
        self._copies |= saved["copies"]
        self._lent.update(saved.get("lent", ()))
        self._ids |= saved["ids"]

    def close(self) -> None:
        self._lender.close()

    def _has_id(self, path: str) -> bool:
        is_lent = path in self._lent and path in self.stamps and self.stamps[path][1] <= MAX_FILE
        return is_lent or path in self._copies or path in self._ids

    def _content(self, path: str) -> bytes | None:
        if path in self._copies:
            start, size = self._copies[path]
            with contextlib.suppress(OSError), open(self._folder / _COPIES, "rb") as copies:
                data = os.pread(copies.fileno(), size, start)
                return data if len(data) == size else None
        if path in self._lent and self.stamps[path][1] <= MAX_FILE:
            return self._lender.content(path, self.stamps[path][1])
        return None


def _packed(stamps: dict[str, Stamp]) -> tuple[list[str], str]:
    """The paths, and their stamps as JSON. orjson is far quicker at numbers, but refuses names that are not UTF-8."""
    numbers = list(stamps.values())
    try:
        return list(stamps), orjson.dumps(numbers).decode()
    except orjson.JSONEncodeError:  # A time that takes over 64 bits.
        return list(stamps), json.dumps(numbers)
