"""Writing what a journal has kept into the workspace, for an undo or a swap."""

from __future__ import annotations

import contextlib
import errno
import os
import shutil
import stat
from collections.abc import Callable, Mapping
from typing import NamedTuple

from guardrun.supervisor.journal.entries import Change, FileEntry, is_beyond_a_link
from guardrun.supervisor.journal.store import Store

PARTIAL = ".guard-undo"  # Always this name, so that the next undo finds one that a kill left behind.


class Undone(NamedTuple):
    failures: dict[str, str]  # Why, by path.
    folders_left: list[str]  # They hold files that the run did not make.


def replace_files(root: str, store: Store, changes: Mapping[str, Change]) -> Undone:
    """Take each path from `before` to `after`. The caller has kept and recorded what that replaces."""
    return _Restorer(root, store).restore(changes)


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

    def _attempt(self, path: str, step: Callable[[str, FileEntry], None], entry: FileEntry) -> None:
        full = os.path.join(self._root, path)
        try:
            if is_beyond_a_link(full):
                raise OSError(errno.ELOOP, "a link is in its way")
            step(full, entry)
        except OSError as error:
            if error.errno == errno.ENOTEMPTY:
                self._undone.folders_left.append(path)
            else:
                self._undone.failures.setdefault(path, error.strerror or str(error))

    def _put(self, path: str, entry: FileEntry) -> None:
        folder = os.path.dirname(path)
        os.makedirs(folder, exist_ok=True)
        owner = os.lstat(path if os.path.lexists(path) else folder)
        if entry.is_folder:
            os.makedirs(path, 0o700, exist_ok=True)
            _give_to(path, owner)
            return
        partial = os.path.join(folder, PARTIAL)
        try:
            self._write(partial, entry, owner)
            os.replace(partial, path)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(partial)

    def _write(self, path: str, entry: FileEntry, owner: os.stat_result) -> None:
        if stat.S_ISLNK(entry.mode):
            os.symlink(self._store.get(entry.content), os.fsencode(path))
            _give_to(path, owner)
            return
        with open(self._store.path(entry.content), "rb") as kept, open(path, "xb", opener=_private) as file:
            shutil.copyfileobj(kept, file)
        _give_to(path, owner)
        _set_mode(path, entry)


def _open_up(path: str, entry: FileEntry) -> None:
    if entry.mode & stat.S_IRWXU != stat.S_IRWXU:
        os.chmod(path, stat.S_IMODE(entry.mode) | stat.S_IRWXU)


def _remove(path: str, entry: FileEntry) -> None:
    if not entry.is_folder:
        os.unlink(path)
        return
    shutil.rmtree(os.path.join(path, "__pycache__"), ignore_errors=True)
    os.rmdir(path)


def _set_mode(path: str, entry: FileEntry) -> None:
    os.chmod(path, stat.S_IMODE(entry.mode))


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _give_to(path: str, owner: os.stat_result) -> None:
    """Root in a container must not leave files that the workspace's owner can no longer change."""
    if os.geteuid() == 0:
        with contextlib.suppress(OSError):
            os.lchown(path, owner.st_uid, owner.st_gid)
