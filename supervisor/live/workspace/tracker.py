"""Asking the workspace, cheaply and before every call, whether anything has changed."""

from __future__ import annotations

import contextlib
import hashlib
import os
import stat
import threading
import time
from collections.abc import Iterable
from pathlib import Path

from guardrun.supervisor.live.workspace.listing import Listing, TooLarge, list_files

_Stamp = tuple[int, int, int, int] | None  # None if there is no such file.
_LARGEST_HASHED = 4 * 2**20
_HASHED_AT_START = 16 * 2**20  # Past this, a file that is rewritten unchanged counts as changed, once.
_GIT_SECONDS_BEFORE_A_CALL, _GIT_SECONDS = 3, 30
_FREE_SECONDS = 0.1
_DUTY = 10  # A slower look is followed by this many times as long without one.


def stamp(path: str) -> _Stamp:
    try:
        status = os.lstat(path)
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


def content(path: str, largest: float = _LARGEST_HASHED) -> str | None:
    """A digest of what is at the path, or None if nothing is."""
    try:
        status = os.lstat(path)
    except (OSError, ValueError):
        return None
    with contextlib.suppress(OSError):
        if stat.S_ISLNK(status.st_mode):
            return f"link {os.readlink(path)!a}"
        if stat.S_ISREG(status.st_mode) and status.st_size <= largest:
            with open(path, "rb") as file:
                return f"{hashlib.file_digest(file, 'sha256').hexdigest()[:32]} {status.st_mode & stat.S_IXUSR}"
    return f"unread {status.st_size} {status.st_mtime_ns}"


class Workspace:
    """A file is read only when its stamp moves, and files are listed again only when a folder's stamp does."""

    def __init__(self, root: Path, *, use_git: bool, own_files: tuple[str, ...]) -> None:
        self.root = root
        self.use_git = use_git
        self._own_files = own_files  # Prefixes of what guard itself writes inside the workspace.
        self._listing: Listing | None = None
        self._folders: dict[str, _Stamp] = {}
        self._stamps: dict[str, _Stamp] = {}
        self._original: dict[str, str | None] = {}
        self._changed: dict[str, str | None] = {}
        self._edited: set[str] = set()
        self._resting_until = 0.0
        self._has_begun = False
        self._looking = threading.Lock()  # A look that the run gave up on may still be going.

    @property
    def files(self) -> set[str] | None:
        """The files that count, as of the last look. None if there are too many."""
        return self._listing.files if self._listing else None

    def begin(self) -> None:
        self._list(_GIT_SECONDS)
        self._has_begun = self._listing is not None
        budget = _HASHED_AT_START
        for path in self.files or ():
            self._stamps[path] = found = stamp(self._full(path))
            budget -= 8192 + (found[2] if found else 0)
            self._original[path] = content(self._full(path)) if budget > 0 or not found else "unread"

    def expect_edit(self, paths: Iterable[str]) -> None:
        """An explicit edit is a change wherever it lands, even in an ignored file or outside the workspace."""
        for full in paths:
            path = full.removeprefix(f"{self.root}/")
            self._edited.add(path)
            if path not in self._stamps:
                self._stamps[path], self._original[path] = stamp(full), content(full)

    def digest(self) -> str | None:
        """Equal for equal content. None if it is unknown, because looking costs too much."""
        started = time.monotonic()
        if started < self._resting_until or not self._look(_GIT_SECONDS_BEFORE_A_CALL):
            return None
        took = time.monotonic() - started
        self._resting_until = started + took * _DUTY if took > _FREE_SECONDS else 0.0
        return hashlib.sha256(ascii(sorted(self._changed.items())).encode()).hexdigest()[:16]

    def look(self) -> None:
        """While no call waits, so it also makes up for a listing that took too long before one."""
        if self._has_begun and self._listing is None:
            self._list(_GIT_SECONDS)
        self._look(_GIT_SECONDS)

    def _look(self, git_seconds: float) -> bool:
        with self._looking:
            return self._compare(git_seconds)

    def _compare(self, git_seconds: float) -> bool:
        if self._listing and any(stamp(self._full(path)) != known for path, known in self._folders.items()):
            self._list(git_seconds)
        if self._listing is None:
            return False
        for path in self._listing.files | self._stamps.keys():
            if (found := stamp(full := self._full(path))) != self._stamps.get(path):
                self._stamps[path], self._changed[path] = found, content(full)
                if self._changed[path] == self._original.get(path):
                    del self._changed[path]
                if found is None and path not in self._original:
                    del self._stamps[path]
        return True

    def changes(self, *, hidden_from_git: bool = False) -> dict[str, str]:
        """A, M or D for each path inside the workspace, as of the last look."""
        listing = self._listing or Listing(set(), set(), set())
        hidden = listing.nested | (self._edited - listing.files)
        return {
            path: "D" if now is None else "M" if self._original.get(path) else "A"
            for path, now in self._changed.items()
            if not path.startswith("/") and (path in hidden or not hidden_from_git)
        }

    def _list(self, git_seconds: float) -> None:
        try:
            listing = list_files(self.root, use_git=self.use_git, seconds=git_seconds)
        except TooLarge:
            self._listing = None
            return
        self._listing = listing._replace(
            files={path for path in listing.files if not f"{path}/".startswith(self._own_files)}
        )
        folders = (path for path in listing.folders if not f"{path}/".startswith(self._own_files))
        self._folders = {path: stamp(self._full(path)) for path in folders}

    def _full(self, path: str) -> str:
        return path if path.startswith("/") else f"{self.root}/{path}"
