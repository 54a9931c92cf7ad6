"""Working out what an undo would do, without doing any of it."""

from __future__ import annotations

import errno
import filecmp
import os
import posixpath
import stat
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from guardrun.supervisor.journal.entries import (
    UNREAD,
    Change,
    FileEntry,
    file_stamp,
    fits,
    id_of_file,
    is_beyond_a_link,
    plain_folder,
)
from guardrun.supervisor.journal.generated import is_generated
from guardrun.supervisor.journal.history import JournalHistory, net
from guardrun.supervisor.journal.store import Store

Wanted = Mapping[str, FileEntry | None]
_PLAIN_FOLDER = plain_folder(stat.S_IFDIR | 0o755)


class Restoration(NamedTuple):
    found: FileEntry | None  # What is there, as the journal knows it. None if nothing is, or after a later edit.
    wanted: FileEntry | None
    exists: bool


@dataclass
class UndoPlan:
    restorations: dict[str, Restoration] = field(default_factory=dict)
    sources: dict[str, Restoration] = field(default_factory=dict)  # They stay, but hold what is wanted elsewhere.
    conflicts: list[str] = field(default_factory=list)  # Edited since the run. Unless forced, they stop all of it.
    doubtful: list[str] = field(default_factory=list)  # The same, for a change that may be the user's.
    passed_over: list[str] = field(default_factory=list)  # Either, but ignored by git, as builds and logs are.
    lost: list[str] = field(default_factory=list)  # The journal does not have what was there.
    older: list[str] = field(default_factory=list)  # New only in name, so they may be what is lost.
    unfollowed: list[str] = field(default_factory=list)  # Folders that the run made, and whose content is unknown.


def state_at(history: JournalHistory, call: int | None) -> Wanted:
    """What each path that the run changed held after a call, or with None at the start."""
    so_far = {} if call is None else history.changes(call)
    return {path: so_far[path].after if path in so_far else change.before for path, change in history.changes().items()}


def state_at_end(history: JournalHistory) -> Wanted:
    return {path: change.after for path, change in history.changes().items()}


def state_of_obscured(history: JournalHistory) -> Wanted:
    """What was in the files that someone edited after a kill, before the last call can have written them."""
    changes = net(history.points[-1:], anyones=True)
    return {path: changes[path].before for path in history.obscured}


def state_before_undo(history: JournalHistory, number: int) -> Wanted:
    """What the undo of this number, from 1, found at each path that it or a later one has touched."""
    return {path: change.before for undo in reversed(history.undos[number - 1 :]) for path, change in undo.items()}


class Planner:
    def __init__(self, history: JournalHistory, store: Store, started_at: float, *, force: bool) -> None:
        self._root, self._store, self._started_at, self._force = history.root, store, started_at, force
        self._changes = history.changes()
        self._left_by_guard = _left_by_guard(history)
        self._before_doubt = history.before_doubt()
        self._undone = {path for undo in history.undos for path in undo}

    def plan(self, wanted: Wanted) -> UndoPlan:
        plan = UndoPlan()
        for path, entry in sorted(wanted.items()):
            change = self._changes.get(path)
            is_as_the_run_left_it = path not in self._undone and change and entry == change.after
            if not is_as_the_run_left_it and ".git" not in path.split("/"):
                self._consider(plan, path, entry)
        self._drop_the_lost(plan)
        if plan.lost:
            self._spare_the_older(plan)
        plan.conflicts = [path for path in plan.conflicts if path in plan.restorations]
        plan.doubtful = [path for path in plan.doubtful if path in plan.restorations]
        for path, restoration in list(plan.restorations.items()):
            for obstacle, entry in self._obstacles(path, restoration.wanted):
                if obstacle not in plan.restorations:
                    plan.conflicts.append(obstacle)
                    plan.restorations[obstacle] = Restoration(None, entry, exists=True)
        return plan

    def _consider(self, plan: UndoPlan, path: str, wanted: FileEntry | None) -> None:
        status = self._status(path)
        if status is None and wanted is None:
            return
        known = self._left_by_guard.get(path, [])
        if any(entry and entry.is_unfollowed for entry in (wanted, *known[:1])):
            self._consider_unfollowed(plan, path, wanted, status)
            return
        matches = [entry for entry in (*known, wanted) if self._holds(path, status, entry)]
        if matches and (matches[0] == wanted or (wanted in matches and self._is_certain(wanted))):
            return
        if not matches and path in self._changes and not self._force and not self._counts(path):
            plan.passed_over.append(path)
            return
        if not matches:
            plan.conflicts.append(path)
        elif self._undoes_a_doubt(path, matches[0], wanted):
            if not self._force and not self._counts(path) and is_generated(path):
                plan.passed_over.append(path)
                return
            plan.doubtful.append(path)
        plan.restorations[path] = Restoration(matches[0] if matches else None, wanted, exists=status is not None)

    def _consider_unfollowed(
        self, plan: UndoPlan, path: str, wanted: FileEntry | None, status: os.stat_result | None
    ) -> None:
        is_folder = status is not None and stat.S_ISDIR(status.st_mode)
        if wanted is None:
            plan.unfollowed.append(path)
        elif not wanted.is_folder or not is_folder:
            plan.lost.append(path)

    def _undoes_a_doubt(self, path: str, found: FileEntry | None, wanted: FileEntry | None) -> bool:
        earlier = self._before_doubt.get(path, set())
        return wanted in earlier and found not in earlier

    def _counts(self, path: str) -> bool:
        return self._changes[path].edited or not self._changes[path].ignored

    def _is_certain(self, entry: FileEntry | None) -> bool:
        """A stamp can still fit a file that was written and given its old time back."""
        return entry is None or not entry.content.startswith(UNREAD) or self._store.has(entry.content)

    def _drop_the_lost(self, plan: UndoPlan) -> None:
        """A file that was too large to keep, and was only moved, is still there under its other name."""
        on_disk = {each.found.content for each in plan.restorations.values() if each.found}
        needed = _contents_wanted(plan)
        missing = {content for content in needed - on_disk if not self._store.has_intact(content)}
        for path, restoration in list(plan.restorations.items()):
            if restoration.wanted and restoration.wanted.content in missing:
                del plan.restorations[path]
                plan.lost.append(path)
                if restoration.found and restoration.found.content in needed:
                    plan.sources[path] = restoration

    def _spare_the_older(self, plan: UndoPlan) -> None:
        """A file that is older than the run may have been moved here, as from a folder that is not followed."""
        put_back = _contents_wanted(plan)
        for path, (found, wanted, _) in list(plan.restorations.items()):
            if wanted or not found or found.is_folder or found.content in put_back:
                continue
            if (status := self._status(path)) and status.st_mtime < self._started_at:
                del plan.restorations[path]
                plan.older.append(path)

    def _obstacles(self, path: str, wanted: FileEntry | None) -> Iterator[tuple[str, FileEntry | None]]:
        """What must give way for the path to be restored, each with what must be there instead."""
        if wanted is None:
            return
        parent = path
        while parent := posixpath.dirname(parent):
            if (status := self._status(parent)) and not stat.S_ISDIR(status.st_mode):
                yield parent, _PLAIN_FOLDER
        if not wanted.is_folder and (status := self._status(path)) and stat.S_ISDIR(status.st_mode):
            for folder, folders, files in os.walk(f"{self._root}/{path}"):
                folders[:] = [name for name in folders if name != "__pycache__"]
                for name in (*folders, *files):
                    yield os.path.relpath(os.path.join(folder, name), self._root), None

    def _status(self, path: str) -> os.stat_result | None:
        """None too for what lies beyond a link, which is some other file."""
        full = os.path.join(self._root, path)
        try:
            return None if is_beyond_a_link(full) else os.lstat(full)
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
                return None
            raise

    def _holds(self, path: str, status: os.stat_result | None, entry: FileEntry | None) -> bool:
        if status is None or entry is None:
            return status is None and entry is None
        if status.st_mode != entry.mode or entry.is_folder:
            return status.st_mode == entry.mode
        full, stamp = os.path.join(self._root, path), file_stamp(status)
        if not entry.content.startswith(UNREAD):
            return id_of_file(full) == entry.content
        if self._store.has(entry.content):
            return filecmp.cmp(full, self._store.path(entry.content), shallow=False)
        return fits(stamp, entry)


def _contents_wanted(plan: UndoPlan) -> set[str]:
    return {each.wanted.content for each in plan.restorations.values() if each.wanted and not each.wanted.is_folder}


def _on_the_way(change: Change) -> list[FileEntry | None]:
    """What an undo that was killed can have left at a path, between its two states."""
    before, after = change.before, change.after
    states: list[FileEntry | None] = []
    if before and before.is_folder:
        states.append(before._replace(mode=before.mode | stat.S_IRWXU))
    if before and after and before.is_folder != after.is_folder:
        states.append(None)
    if after and after.is_folder:
        states += [after._replace(mode=stat.S_IFDIR | stat.S_IRWXU | inherited) for inherited in (0, stat.S_ISGID)]
    return states


def _left_by_guard(history: JournalHistory) -> dict[str, list[FileEntry | None]]:
    """What can be at a path that nobody has edited: what the run left, and those of its states that undos wrote."""
    states = history.states() | {path: {entry} for path, entry in state_of_obscured(history).items()}
    found = {path: [change.after] for path, change in history.changes().items()}
    for undo in history.undos:
        for path, change in undo.items():
            # What an undo put back of the user's own later edits is theirs again.
            if change.after is None or change.after.is_folder or change.after in states.get(path, ()):
                found.setdefault(path, []).append(change.after)
            found.setdefault(path, []).extend(_on_the_way(change))
    return found
