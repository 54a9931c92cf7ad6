"""Carrying out an undo. What it will replace is kept and recorded first, so it can stop anywhere and lose nothing."""

from __future__ import annotations

import contextlib
import errno
import os
import shutil
import stat
from collections.abc import Callable, Mapping
from typing import NamedTuple

from guardrun.supervisor.journal import history
from guardrun.supervisor.journal.entries import UNREAD, Change, Entry, folder_entry
from guardrun.supervisor.journal.history import History
from guardrun.supervisor.journal.opening import OpenJournal
from guardrun.supervisor.journal.store import Store
from guardrun.supervisor.journal.undo_plan import Plan, Restoration

_PARTIAL = ".guard-undo"  # Always this name, so that the next undo finds one that a kill left behind.


class Undone(NamedTuple):
    failures: dict[str, str]  # Why, by path.
    folders_left: list[str]  # They hold files that the run did not make.


def carry_out(plan: Plan, journal: OpenJournal) -> Undone:
    """Raises OSError only before the workspace has been touched."""
    assert journal.descriptor is not None, "only the holder of the lock may undo"
    root, store = journal.history.root, journal.store
    for path, source in plan.sources.items():
        _secured(f"{root}/{path}", source, store)
    changes = {
        path: Change(_secured(f"{root}/{path}", restoration, store), restoration.wanted)
        for path, restoration in plan.restorations.items()
    }
    record = history.undo_record(changes)
    with open(journal.descriptor, "ab", closefd=False) as file:
        file.write(history.line_of(record))
    os.fsync(journal.descriptor)
    journal.history.add(record)
    return _Restorer(root, store).restore(changes)


def remove_leftovers(past: History) -> None:
    """The half-written file of an undo that was killed. It is a copy of what the journal has."""
    for folder in {os.path.dirname(os.path.join(past.root, path)) for undo in past.undos for path in undo}:
        if os.path.realpath(folder) == folder:
            with contextlib.suppress(OSError):
                os.unlink(os.path.join(folder, _PARTIAL))


def _secured(path: str, restoration: Restoration, store: Store) -> Entry | None:
    if not restoration.exists:
        return None
    mode = os.lstat(path).st_mode
    if stat.S_ISDIR(mode):
        return folder_entry((mode, 0, 0, 0, 0))
    if not stat.S_ISREG(mode) and not stat.S_ISLNK(mode):
        return None  # A socket or a pipe has no content.
    content = store.secure(path)
    if restoration.found and restoration.found.content.startswith(UNREAD):
        store.alias(content, restoration.found.content)
        return restoration.found
    return Entry(mode, content)


class _Restorer:
    def __init__(self, root: str, store: Store) -> None:
        self._root, self._store = root, store
        self._undone = Undone({}, [])

    def restore(self, changes: Mapping[str, Change]) -> Undone:
        top_down = sorted(changes.items(), key=lambda item: item[0].split("/"))
        for path, change in top_down:
            if change.before and change.before.is_folder:  # Or what is in it could not be changed.
                self._attempt(path, _open_up, change.before)
        for path, change in reversed(top_down):
            if change.before and (change.after is None or change.after.is_folder != change.before.is_folder):
                self._attempt(path, _remove, change.before)
        for path, change in top_down:
            if change.after:
                self._attempt(path, self._put, change.after)
        for path, change in reversed(top_down):
            if change.after and change.after.is_folder:
                self._attempt(path, _set_mode, change.after)
        return self._undone

    def _attempt(self, path: str, step: Callable[[str, Entry], None], entry: Entry) -> None:
        full = os.path.join(self._root, path)
        try:
            if os.path.realpath(os.path.dirname(full)) != os.path.dirname(full):
                raise OSError(errno.ELOOP, "a link is in its way")
            step(full, entry)
        except OSError as error:
            if error.errno == errno.ENOTEMPTY:
                self._undone.folders_left.append(path)
            else:
                self._undone.failures.setdefault(path, error.strerror or str(error))

    def _put(self, path: str, entry: Entry) -> None:
        folder = os.path.dirname(path)
        os.makedirs(folder, exist_ok=True)
        owner = os.lstat(path if os.path.lexists(path) else folder)
        if entry.is_folder:
            os.makedirs(path, 0o700, exist_ok=True)
            _give_to(path, owner)
            return
        partial = os.path.join(folder, _PARTIAL)
        try:
            self._write(partial, entry, owner)
            os.replace(partial, path)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(partial)

    def _write(self, path: str, entry: Entry, owner: os.stat_result) -> None:
        if stat.S_ISLNK(entry.mode):
            os.symlink(self._store.get(entry.content), os.fsencode(path))
            _give_to(path, owner)
            return
        with open(self._store.path(entry.content), "rb") as kept, open(path, "xb", opener=_private) as file:
            shutil.copyfileobj(kept, file)
        _give_to(path, owner)
        _set_mode(path, entry)


def _open_up(path: str, entry: Entry) -> None:
    if entry.mode & stat.S_IRWXU != stat.S_IRWXU:
        os.chmod(path, stat.S_IMODE(entry.mode) | stat.S_IRWXU)


def _remove(path: str, entry: Entry) -> None:
    if not entry.is_folder:
        os.unlink(path)
        return
    shutil.rmtree(os.path.join(path, "__pycache__"), ignore_errors=True)
    os.rmdir(path)


def _set_mode(path: str, entry: Entry) -> None:
    os.chmod(path, stat.S_IMODE(entry.mode))


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _give_to(path: str, owner: os.stat_result) -> None:
    """Root in a container must not leave files that the workspace's owner can no longer change."""
    if os.geteuid() == 0:
        with contextlib.suppress(OSError):
            os.lchown(path, owner.st_uid, owner.st_gid)


def replace_files(root: str, store: Store, changes: Mapping[str, Change]) -> Undone:
    """Take each path from `before` to `after`. The caller has kept and recorded what that replaces."""
    return _Restorer(root, store).restore(changes)
