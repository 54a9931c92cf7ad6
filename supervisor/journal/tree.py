"""The stamp of every path that a journal follows, and which of them have moved."""

from __future__ import annotations

import contextlib
import os
import posixpath
import stat
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from guardrun.supervisor.journal.entries import Stamp, file_stamp, folder_stamp, is_followed_folder
from guardrun.supervisor.journal.file_events import FileEvents
from guardrun.supervisor.journal.scope import JournalScope

MAX_ENTRIES = 1_000_000
WATCHED_FROM = 1000  # Entries. A smaller tree is scanned whole in a few milliseconds.
NEVER_SCANNED = frozenset({".git", "__pycache__"})
_MAX_FOLDER_EVENTS = 20  # Each costs a pass over all paths, so past this one scan is quicker.

Moves = dict[str, Stamp | None]  # None for a path that is gone.


class TooLarge(Exception):
    pass


class Tree:
    def __init__(self, root: Path, scope: JournalScope) -> None:
        self._root, self._scope = str(root), scope
        self.stamps: dict[str, Stamp] = {}
        self.named: set[str] = set()  # Files that are followed although their folder is not.
        self.was_misled = False  # A scan has found a change that the file events had not told of.
        self._events: FileEvents | None = None

    def begin(self, named: Iterable[str]) -> None:
        self.stamps = self._scan("")
        for path in named:
            self.name(path)
        if len(self.stamps) < WATCHED_FROM:
            return
        with contextlib.suppress(OSError):
            self._events = FileEvents(self._root)
        for folder in ["", *(path for path, stamp in self.stamps.items() if is_followed_folder(stamp))]:
            self._watch(folder)

    def name(self, path: str) -> Stamp | None:
        """Follow one file from now on, and return its stamp if it is one that no scan would have found."""
        if path in self.named or not self._lies_in_unfollowed(path):
            return None
        self.named.add(path)
        self.stamps |= self._scan_named([path])
        return self.stamps.get(path)

    def moves(self, *, exact: bool) -> Moves:
        """What differs from the last time. Unless it is `exact`, file events may say where to look."""
        hints = self._events.take() if self._events else None
        moved = None if hints is None else self._hinted_moves(hints)
        if moved is None:
            return self.scanned_moves()
        if exact:
            moved |= self._unheard_moves()
        return moved

    def close(self) -> None:
        if self._events:
            self._events.close()
            self._events = None

    def scanned_moves(self) -> Moves:
        """It compares as it goes, which is quicker than holding a second copy of every stamp."""
        moved: Moves = {}
        unseen = set(self.stamps)
        for listing in chain(self._listings(""), [self._scan_named(self.named)]):
            unseen.difference_update(listing)
            if not listing.items() <= self.stamps.items():
                moved |= _differing(self.stamps, listing)
        return self._applied(moved | dict.fromkeys(unseen))

    def _hinted_moves(self, hints: set[str]) -> Moves | None:
        """None if scanning everything is quicker."""
        hints = {path for path in hints - self._scope.left_out if posixpath.basename(path) not in NEVER_SCANNED}
        if sum(1 for path in hints if is_followed_folder(self.stamps.get(path))) > _MAX_FOLDER_EVENTS:
            return None
        moved: Moves = {}
        for path in sorted(hints):  # A folder comes before what is in it.
            if self._is_followed(posixpath.dirname(path)):
                moved |= self._replace(self._known_at(path), self._found_at(path))
        known = {path: self.stamps[path] for path in self.named if path in self.stamps}
        return moved | self._replace(known, self._scan_named(self.named))

    def _unheard_moves(self) -> Moves:
        """Events miss writes through a memory map, another hard link or another machine. Then they are given up."""
        unheard = self.scanned_moves()
        if not unheard or self._events is None:
            return unheard
        late = self._events.take()
        if late is not None and not all(_is_in(path, late) for path in unheard):
            self.was_misled = True
            self.close()
            return unheard | self.scanned_moves() if late else unheard
        moved = None if late is None else self._hinted_moves(late)  # Something was at work during the scan.
        return unheard | (self.scanned_moves() if moved is None else moved)

    def _replace(self, known: dict[str, Stamp], found: dict[str, Stamp]) -> Moves:
        return self._applied(_differing(known, found) | dict.fromkeys(known.keys() - found.keys()))

    def _applied(self, moved: Moves) -> Moves:
        for path, stamp in moved.items():
            if stamp is None:
                del self.stamps[path]
            else:
                self.stamps[path] = stamp
        return moved

    def _known_at(self, path: str) -> dict[str, Stamp]:
        if path not in self.stamps:
            return {}
        known, prefix = {path: self.stamps[path]}, f"{path}/"
        if is_followed_folder(known[path]):
            known |= {below: stamp for below, stamp in self.stamps.items() if below.startswith(prefix)}
        return {each: stamp for each, stamp in known.items() if each not in self.named}

    def _found_at(self, path: str) -> dict[str, Stamp]:
        try:
            stamp = self._stamp(path, os.lstat(f"{self._root}/{path}"))
        except OSError:
            return {}
        if stamp is None:
            return {}
        return {path: stamp} | (self._scan(path) if is_followed_folder(stamp) else {})

    def _scan(self, top: str) -> dict[str, Stamp]:
        found: dict[str, Stamp] = {}
        for listing in self._listings(top):
            found |= listing
        return found

    def _listings(self, top: str) -> Iterator[dict[str, Stamp]]:
        """The stamps of all that lies below `top`, a folder at a time. Each path comes once."""
        waiting: list[tuple[str, Stamp | None]] = [(top, None)]
        count = 0
        while waiting:
            folder, stamp = waiting.pop()
            listing = {folder: stamp} if stamp else {}
            self._watch(folder)  # First, so that what is put there from now on is either listed or heard of.
            try:
                waiting += self._list(folder, listing)
            except OSError:
                if stamp and not self._is_followed(folder):  # What is in it is unknown, not absent.
                    listing[folder] = folder_stamp(stamp[0], followed=False)
            count += len(listing)
            if count + len(waiting) > MAX_ENTRIES:
                raise TooLarge(f"it has over {MAX_ENTRIES:,} files")
            yield listing

    def _list(self, folder: str, listing: dict[str, Stamp]) -> list[tuple[str, Stamp]]:
        """Add a folder's entries to `listing`, but for the folders that are followed, which it returns."""
        prefix, left_out, below = f"{folder}/" if folder else "", self._scope.left_out, []
        descriptor = os.open(f"{self._root}/{folder}", os.O_RDONLY | os.O_DIRECTORY)
        try:
            for name in os.listdir(descriptor):
                path = prefix + name
                if name in NEVER_SCANNED or path in left_out:
                    continue
                try:
                    status = os.lstat(name, dir_fd=descriptor)
                except OSError:
                    continue
                if stat.S_ISREG(status.st_mode):  # Nearly all are, and this loop is most of a scan's time.
                    listing[path] = file_stamp(status)
                elif stamp := self._stamp(path, status):
                    if is_followed_folder(stamp):
                        below.append((path, stamp))
                    else:
                        listing[path] = stamp
        finally:
            os.close(descriptor)
        return below

    def _scan_named(self, paths: Iterable[str]) -> dict[str, Stamp]:
        found = {}
        for path in paths:
            with contextlib.suppress(OSError):
                status = os.lstat(f"{self._root}/{path}")
                if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                    found[path] = file_stamp(status)
        return found

    def _stamp(self, path: str, status: os.stat_result) -> Stamp | None:
        """None for a socket, a pipe or a device."""
        if stat.S_ISDIR(status.st_mode):
            return folder_stamp(status.st_mode, followed=self._is_followed(path) or self._scope.follows(path))
        return file_stamp(status) if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode) else None

    def _is_followed(self, folder: str) -> bool:
        return not folder or is_followed_folder(self.stamps.get(folder))

    def _lies_in_unfollowed(self, path: str) -> bool:
        """False for a path in folders that do not exist yet, which scans will reach."""
        while path := posixpath.dirname(path):
            if path in self._scope.left_out:
                return False
            if posixpath.basename(path) in NEVER_SCANNED:
                return True
            if path in self.stamps:
                return stat.S_ISDIR(self.stamps[path][0]) and not self._is_followed(path)
        return False

    def _watch(self, folder: str) -> None:
        try:
            if self._events:
                self._events.watch(folder)
        except OSError:
            self.close()


def _differing(known: dict[str, Stamp], found: dict[str, Stamp]) -> Moves:
    return {path: stamp for path, stamp in found.items() if known.get(path) != stamp}


def _is_in(path: str, places: set[str]) -> bool:
    """Whether the path, or a folder above it, is one of these."""
    while path and path not in places:
        path = posixpath.dirname(path)
    return bool(path)
