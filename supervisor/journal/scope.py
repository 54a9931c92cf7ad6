"""Which paths a journal follows, and which of those git ignores."""

from __future__ import annotations

import contextlib
import os
import posixpath
import stat
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from guardrun.drivers.common.shapes import Json
from guardrun.supervisor.journal.entries import Stamp, inside, is_followed_folder
from guardrun.supervisor.journal.git import GitFailed
from guardrun.supervisor.journal.repository import UsersRepository

CACHES = frozenset(
    "node_modules .venv venv .tox .nox .pytest_cache .mypy_cache .ruff_cache .hypothesis .cache .gradle".split()  # noqa: SIM905
)
_ENTRIES_OF_ONE_IGNORED_FOLDER, _ENTRIES_OF_ALL = 1000, 5000


class Boundaries(NamedTuple):
    """What lies in the workspace and is no part of it. Paths are absolute."""

    own: tuple[str, ...] = ()  # guard's own files.
    untracked_only: tuple[str, ...] = ()  # Such as the temporary folder. What git tracks in there still counts.
    follows_all_ignored: bool = False  # However large an ignored folder is, unless it is a cache.


class JournalScope:
    """What a path was at the start, it stays.

    Rewriting `.gitignore` does not turn the user's `.env` into work. And what was not followed never comes to be, as
    its files would look new, and an undo would remove them.
    """

    def __init__(self, root: Path, repository: UsersRepository | None, boundaries: Boundaries) -> None:
        self._root, self._repository, self._boundaries = root, repository, boundaries
        self._untracked_only = inside(root, boundaries.untracked_only)
        self.tracked: set[str] = set()
        self._tracked_folders: set[str] = set()
        self._index_seen: tuple[int, int] | None = None
        self.ignored_at_start: dict[str, bool] = {}
        self._unfollowed: dict[str, int | None] = {}  # With each folder's time at the start.
        self._ignored: dict[str, bool] = {}
        self._small: dict[str, bool] = {}
        self._room = _ENTRIES_OF_ALL
        self.reread_index()
        untracked = {path for path in self._untracked_only if not self._is_tracked(path)}
        self.left_out = untracked.union(inside(root, boundaries.own))

    def is_ignored(self, path: str) -> bool:
        if path in self.ignored_at_start:
            return self.ignored_at_start[path]
        if not path or self._is_tracked(path):
            return False
        if path not in self._ignored:
            self._ignored[path] = self._is_matched(path)
        return self._ignored[path]

    def follows(self, folder: str) -> bool:
        """An ignored folder is followed only if it is small: the rest is builds and dependencies."""
        if folder in self._unfollowed:
            return False
        if self._is_tracked(folder) or not self.is_ignored(folder):
            return True
        if posixpath.basename(folder) in CACHES:
            return False
        parent = posixpath.dirname(folder)
        if self._boundaries.follows_all_ignored or self.is_ignored(parent):  # Its parent was found to be small.
            return True
        if folder not in self._small:
            self._small[folder] = self._take_room_for(folder)
        return self._small[folder]

    def begin(self, stamps: Mapping[str, Stamp]) -> None:
        untracked = sorted(stamps.keys() - self.tracked - self._tracked_folders)
        self.ignored_at_start = {path: self.is_ignored(path) for path in untracked}
        folders = (path for path, stamp in stamps.items() if stat.S_ISDIR(stamp[0]))
        self._unfollowed = {path: self._time_of(path) for path in folders if not is_followed_folder(stamps[path])}

    def changed_unfollowed(self) -> set[str]:
        """The folders that are not followed, and directly in which something was added, removed or renamed."""
        return {path for path, at_start in self._unfollowed.items() if self._time_of(path) not in (at_start, None)}

    def dump(self) -> Json:
        """What was settled at the start. These keys are stored."""
        return {"ignored": self.ignored_at_start, "left_out": list(self.left_out), "unfollowed": self._unfollowed}

    def load(self, saved: Json) -> None:
        self.ignored_at_start = saved["ignored"]
        self.left_out, self._unfollowed = set(saved["left_out"]), saved["unfollowed"]

    def reread_rules(self) -> None:
        self._ignored.clear()
        if self._repository:
            self._repository.reread_rules()

    def reread_index(self) -> bool:
        """Whether git has begun to track anything since the last time."""
        if self._repository is None:
            return False
        with contextlib.suppress(OSError, GitFailed):
            status = self._repository.index.stat()
            if (seen := (status.st_ino, status.st_mtime_ns)) != self._index_seen:
                new, self._index_seen = self._repository.tracked() - self.tracked, seen
                self._track(new)
                return bool(new)
        return False

    def _time_of(self, folder: str) -> int | None:
        with contextlib.suppress(OSError):
            status = (self._root / folder).lstat()
            return status.st_mtime_ns if stat.S_ISDIR(status.st_mode) else None
        return None

    def _track(self, paths: set[str]) -> None:
        self.tracked |= paths
        for folder in {path.rpartition("/")[0] for path in paths}:
            while folder and folder not in self._tracked_folders:
                self._tracked_folders.add(folder)
                folder = folder.rpartition("/")[0]

    def _is_tracked(self, path: str) -> bool:
        return path in self.tracked or path in self._tracked_folders

    def _is_matched(self, path: str) -> bool:
        parts = path.split("/")
        if ".git" in parts:
            return True
        if self._repository is None:
            return not CACHES.isdisjoint(parts[:-1]) or (parts[-1] in CACHES and (self._root / path).is_dir())
        parent = posixpath.dirname(path)
        in_untracked_only = any(path.startswith(f"{folder}/") for folder in self._untracked_only)
        return in_untracked_only or self.ignored_at_start.get(parent, False) or self._repository.rules.match(path)

    def _take_room_for(self, folder: str) -> bool:
        most = min(_ENTRIES_OF_ONE_IGNORED_FOLDER, self._room)
        names = (name for _, folders, files in os.walk(self._root / folder) for name in (*folders, *files))
        count = len(list(islice(names, most + 1)))
        if count > most:
            return False
        self._room -= count
        return True
