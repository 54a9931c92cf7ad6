"""Putting other content at some of a run's changed paths for a while, and then the run's own again.

The journal is told first, and takes no look in between. If guard is killed there, the swap reads as an undo.
"""

from __future__ import annotations

import contextlib
import glob
import os
import stat
from collections.abc import Mapping

from guardrun.supervisor.journal.entries import UNREAD, Change, FileEntry, id_of_file, is_beyond_a_link, plain_folder
from guardrun.supervisor.journal.journal import Journal
from guardrun.supervisor.journal.restoring import replace_files


class SwapFailed(Exception):
    """Says why, in words that can follow "because"."""


class Swap:
    """For when no process of the run is left, and the journal has just looked. Every method blocks."""

    def __init__(self, journal: Journal, wanted: Mapping[str, FileEntry | None]) -> None:
        self._journal, self._store, self._root = journal, journal.store, str(journal.root)
        self._wanted, self._has_begun = wanted, False
        changes, by_agent = journal.history.changes(), journal.history.agents_changes()
        self._own = {
            path: change.after
            for path, change in changes.items()
            if path in wanted or (path in by_agent and change.is_work and self._is_kept(change.after))
        }

    def begin(self) -> None:
        """Call `end` even if this raises."""
        if lost := sorted(path for path, entry in self._wanted.items() if not self._is_kept(entry)):
            raise SwapFailed(f"the journal could not keep the original of {lost[0]}")
        for path in self._wanted:
            self._secure(path)
        changes = {path: Change(self._own[path], entry) for path, entry in self._wanted.items()}
        self._journal.note_swap(changes)
        if self._journal.fault:
            raise SwapFailed(f"the journal cannot be written ({self._journal.fault})")
        self._has_begun = True
        self._replace(changes)

    def end(self) -> None:
        """Put back what was swapped, and any other file of the agent's that has been rewritten since."""
        if self._has_begun:
            found = {path: Change(self._found(path), entry) for path, entry in self._own.items()}
            self._replace({path: change for path, change in found.items() if change.before != change.after})
        self._journal.note_swap({})

    def _is_kept(self, entry: FileEntry | None) -> bool:
        return entry is None or entry.is_folder or self._store.has(entry.content)

    def _secure(self, path: str) -> None:
        """The agent's file is kept whatever the journal's limit."""
        own = self._own[path]
        if own is None or own.is_folder:
            return
        try:
            content = self._store.secure(f"{self._root}/{path}")
            if own.content.startswith(UNREAD):
                self._store.alias(content, own.content)
        except OSError as error:
            raise SwapFailed(f"the agent's {path} could not be set aside ({error.strerror})") from None
        if not self._store.has(own.content):
            raise SwapFailed(f"{path} is still being written")

    def _found(self, path: str) -> FileEntry | None:
        full = f"{self._root}/{path}"
        if is_beyond_a_link(full) or not os.path.lexists(full):
            return None
        mode = os.lstat(full).st_mode
        if stat.S_ISDIR(mode):
            return plain_folder(mode)
        with contextlib.suppress(OSError):
            if stat.S_ISREG(mode) or stat.S_ISLNK(mode):
                return FileEntry(mode, id_of_file(full))
        return FileEntry(mode, UNREAD)

    def _replace(self, changes: Mapping[str, Change]) -> None:
        files = [f"{self._root}/{path}" for path, change in changes.items() if change.files]
        written_at = {file: os.lstat(file).st_mtime for file in files if os.path.isfile(file)}
        failures = replace_files(self._root, self._store, changes).failures
        for file in files:
            _outdate_caches(file, written_at.get(file, 0))
        for path, reason in failures.items():
            raise SwapFailed(f"{path} could not be written ({reason})")


def _outdate_caches(file: str, written_at: float) -> None:
    """Python, for one, trusts its bytecode if the source has the same size, and the same time to the second."""
    folder, name = os.path.split(file)
    with contextlib.suppress(OSError):
        if os.lstat(file).st_mtime < int(written_at) + 1:
            os.utime(file, (int(written_at) + 1,) * 2, follow_symlinks=False)
    with contextlib.suppress(OSError):
        for cached in glob.glob(glob.escape(f"{folder}/__pycache__/{name.removesuffix('.py')}") + ".*.pyc"):
            os.unlink(cached)
