"""Which of a run's changes are to its tests, their configuration and its check, and what was there before."""

from __future__ import annotations

import contextlib
import os
import stat
from pathlib import PurePosixPath

from guardrun.supervisor.journal.entries import Change, FileEntry, id_of, read
from guardrun.supervisor.journal.journal import Journal
from guardrun.supervisor.journal.store import SMALL
from guardrun.supervisor.judge.analysis.paths import is_test_file
from guardrun.supervisor.live.workspace.check_files import CheckFiles
from guardrun.supervisor.live.workspace.suite_config import (
    is_shared_config,
    is_test_config,
    with_original_test_settings,
)


class Originals:
    """As of the journal's last look. Paths are from the journal's root, except where they are `shown`."""

    def __init__(self, journal: Journal, verify: str) -> None:
        self._journal, self._store, self._workspace = journal, journal.store, journal.history.workspace
        self._changes = journal.history.changes()
        self._files = {path: change for path, change in self._changes.items() if change.alters_a_file}
        self._by_agent = journal.history.agents_changes()
        self._check = CheckFiles(verify, self._workspace, self._text_at_start)

    def changed_verify_files(self) -> list[str]:
        """Shown. What the check itself writes is not among them."""
        named = {self.shown(path): change for path, change in self._files.items() if path in self._by_agent}
        return [
            path
            for path, change in named.items()
            if self._check.configures_runner(path)
            or (change.status != "A" and (self._check.names(path) if change.is_work else self._check.is_part(path)))
        ]

    def to_put_back(self) -> dict[str, FileEntry | None]:
        """What must be at each path for the original tests to run. Empty if tests were only added."""
        added = [path for path, change in self._files.items() if change.status == "A" and self._is_test(path, change)]
        had_tests = self._had_tests()
        wanted: dict[str, FileEntry | None] = {}
        for path, change in self._files.items():
            if change.status == "A" and added and not had_tests:
                continue  # The project's first tests come with their configuration.
            if (entry := self._original(path, change)) != change.after:
                wanted[path] = entry
        if wanted and had_tests:  # They may need a fixture or a helper that is about to go.
            wanted |= {path: None for path in added if not self._is_selected(path)}
        return wanted | self._in_the_way_of(wanted)

    def shown(self, path: str) -> str:
        return os.path.relpath(self._journal.root / path, self._workspace)

    def _original(self, path: str, change: Change) -> FileEntry | None:
        """The agent's own, for a path that is none of the check's business."""
        shown = self.shown(path)
        if is_shared_config(shown) and change.after and stat.S_ISREG(change.after.mode) and change.is_work:
            return self._with_test_settings(path, change.before, change.after)
        if change.status == "A":
            is_put_back = is_test_config(shown) or self._check.configures_runner(shown)
        else:
            is_config = change.is_work and (is_test_config(shown) or is_shared_config(shown))
            is_put_back = is_config or self._is_test(path, change) or self._check.is_part(shown)
        # Git ignores what checks and builds leave behind.
        return change.before if is_put_back and (change.is_work or path in self._by_agent) else change.after

    def _with_test_settings(self, path: str, before: FileEntry | None, after: FileEntry) -> FileEntry | None:
        if before and not (stat.S_ISREG(before.mode) and self._store.has(before.content)):
            return before
        original, current = self._store.get(before.content) if before else b"", read(f"{self._journal.root}/{path}")
        merged = with_original_test_settings(path, original, current)
        if merged == current:
            return after
        if merged == original:
            return before
        self._store.add(merged)
        return FileEntry(after.mode, id_of(merged))

    def _is_test(self, path: str, change: Change) -> bool:
        shown = self.shown(path)
        return change.is_work and is_test_file(shown) and not is_test_config(shown)

    def _had_tests(self) -> bool:
        at_start = {path for path, stamp in self._journal.stamps_at_start.items() if not stat.S_ISDIR(stamp[0])}
        at_start -= {path for path, change in self._files.items() if change.status == "A"}  # By a run that was resumed.
        at_start |= {path for path, change in self._files.items() if change.status == "D"}
        return any(is_test_file(self.shown(path)) and not self._journal.is_ignored(path) for path in at_start)

    def _is_selected(self, path: str) -> bool:
        new_folders = [folder for folder in _folders_above(path) if folder in self._changes]
        new_folders = [folder for folder in new_folders if self._changes[folder].before is None]
        return any(self._check.selects(self.shown(each)) for each in (path, *new_folders))

    def _in_the_way_of(self, wanted: dict[str, FileEntry | None]) -> dict[str, FileEntry | None]:
        """The folders that these files were in, and whatever is in a folder that has taken a file's place."""
        files = {path for path, entry in wanted.items() if entry}
        folders = {folder for path in files for folder in _folders_above(path)}
        return {
            path: change.before
            for path, change in self._changes.items()
            if (path in folders and change.before and change.before != change.after)
            or not files.isdisjoint(_folders_above(path))
        }

    def _text_at_start(self, shown: str) -> str | None:
        full = os.path.realpath(os.path.join(self._workspace, shown))
        change = self._changes.get(os.path.relpath(full, self._journal.root))
        if change:
            if change.before is None:
                return None
            full = str(self._store.path(change.before.content))
        with contextlib.suppress(OSError):
            if os.path.isfile(full) and os.path.getsize(full) <= SMALL:
                return read(full).decode(errors="replace")
        return None


def _folders_above(path: str) -> list[str]:
    return [str(parent) for parent in PurePosixPath(path).parents]
