"""Working out what an undo would do, without doing any of it."""

from __future__ import annotations

import filecmp
import os
import posixpath
import stat
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from guardrun.supervisor.journal.entries import UNREAD, Entry, file_stamp, fits, folder_entry, id_of_file
from guardrun.supervisor.journal.history import History
from guardrun.supervisor.journal.store import Store

Wanted = Mapping[str, Entry | None]
_PLAIN_FOLDER = folder_entry((stat.S_IFDIR | 0o755, 0, 0, 0, 0))


class Restoration(NamedTuple):
    found: Entry | None  # What is there, as the journal knows it. None if nothing is, or after a later edit.
    wanted: Entry | None
    exists: bool


@dataclass
class Plan:
    restorations: dict[str, Restoration] = field(default_factory=dict)
    conflicts: list[str] = field(
        default_factory=list
    )  # Edited since the run. They stop all of it, unless it is forced.
    passed_over: list[str] = field(default_factory=list)  # The same, but ignored by git, as builds and logs are.
    lost: list[str] = field(default_factory=list)  # The journal does not have what was there.
    unfollowed: list[str] = field(default_factory=list)  # Folders that the run made, and whose content is unknown.


def state_at(history: History, call: int | None) -> Wanted:
    """What each path that the run changed held after a call, or with None at the start."""
    so_far = {} if call is None else history.changes(call)
    return {path: so_far[path].after if path in so_far else change.before for path, change in history.changes().items()}


def state_at_end(history: History) -> Wanted:
    return {path: change.after for path, change in history.changes().items()}


def state_before_undo(history: History, number: int) -> Wanted:
    """What the undo of this number, from 1, found at each path that it or a later one has touched."""
    return {path: change.before for undo in reversed(history.undos[number - 1 :]) for path, change in undo.items()}


class Planner:
    def __init__(self, history: History, store: Store, *, force: bool) -> None:
        self._root, self._store, self._force = history.root, store, force
        self._changes = history.changes()
        self._left_by_guard = _left_by_guard(history)
        self._undone = {path for undo in history.undos for path in undo}

    def plan(self, wanted: Wanted) -> Plan:
        plan = Plan()
        for path, entry in sorted(wanted.items()):
            is_as_the_run_left_it = path not in self._undone and entry == self._changes[path].after
            if not is_as_the_run_left_it and ".git" not in path.split("/"):
                self._consider(plan, path, entry)
        self._drop_the_lost(plan)
        for path, restoration in list(plan.restorations.items()):
            for obstacle, entry in self._obstacles(path, restoration.wanted):
                if obstacle not in plan.restorations:
                    plan.conflicts.append(obstacle)
                    plan.restorations[obstacle] = Restoration(None, entry, exists=True)
        return plan

    def _consider(self, plan: Plan, path: str, wanted: Entry | None) -> None:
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
        plan.restorations[path] = Restoration(matches[0] if matches else None, wanted, exists=status is not None)

    def _consider_unfollowed(self, plan: Plan, path: str, wanted: Entry | None, status: os.stat_result | None) -> None:
        is_folder = status is not None and stat.S_ISDIR(status.st_mode)
        if wanted is None:
            plan.unfollowed.append(path)
        elif not wanted.is_folder or not is_folder:
            plan.lost.append(path)

    def _counts(self, path: str) -> bool:
        return self._changes[path].edited or not self._changes[path].ignored

    def _is_certain(self, entry: Entry | None) -> bool:
        """A stamp can still fit a file that was written and given its old time back."""
        return entry is None or not entry.content.startswith(UNREAD) or self._store.has(entry.content)

    def _drop_the_lost(self, plan: Plan) -> None:
        """A file that was too large to keep, and was only moved, is still there under its other name."""
        on_disk = {each.found.content for each in plan.restorations.values() if each.found}
        for path, (_, wanted, _) in list(plan.restorations.items()):
            if (
                wanted
                and not wanted.is_folder
                and wanted.content not in on_disk
                and not self._store.has(wanted.content)
            ):
                del plan.restorations[path]
                plan.lost.append(path)
        plan.conflicts = [path for path in plan.conflicts if path in plan.restorations]

    def _obstacles(self, path: str, wanted: Entry | None) -> Iterator[tuple[str, Entry | None]]:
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
            return os.lstat(full) if os.path.realpath(os.path.dirname(full)) == os.path.dirname(full) else None
        except (FileNotFoundError, NotADirectoryError):
            return None

    def _holds(self, path: str, status: os.stat_result | None, entry: Entry | None) -> bool:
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


def _left_by_guard(history: History) -> dict[str, list[Entry | None]]:
    """What can be at a path that nobody has edited: what the run left, and those of its states that undos wrote."""
    states: dict[str, set[Entry | None]] = {}
    for point in history.points:
        for path, change in point.changes.items():
            if not change.foreign:
                states.setdefault(path, set()).update((change.before, change.after))
    found = {path: [change.after] for path, change in history.changes().items()}
    for undo in history.undos:
        for path, change in undo.items():
            # What an undo put back of the user's own later edits is theirs again.
            if change.after is None or change.after.is_folder or change.after in states.get(path, ()):
                found.setdefault(path, []).append(change.after)
    return found
