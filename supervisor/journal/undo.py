"""Carrying out an undo. What it will replace is kept and recorded first, so it can stop anywhere and lose nothing."""

from __future__ import annotations

import contextlib
import os
import stat

from guardrun.supervisor.journal import history
from guardrun.supervisor.journal.entries import UNREAD, Change, FileEntry, is_beyond_a_link, plain_folder
from guardrun.supervisor.journal.history import JournalHistory
from guardrun.supervisor.journal.opening import OpenJournal
from guardrun.supervisor.journal.restoring import PARTIAL, Undone, replace_files
from guardrun.supervisor.journal.store import Store
from guardrun.supervisor.journal.undo_plan import Restoration, UndoPlan


def carry_out(plan: UndoPlan, journal: OpenJournal) -> Undone:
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
    history.append(journal.descriptor, record)
    os.fsync(journal.descriptor)
    journal.history.add(record)
    return replace_files(root, store, changes)


def remove_leftovers(past: JournalHistory) -> None:
    """The half-written file of an undo that was killed. It is a copy of what the journal has."""
    for folder in {os.path.dirname(os.path.join(past.root, path)) for undo in past.undos for path in undo}:
        if not is_beyond_a_link(partial := os.path.join(folder, PARTIAL)):
            with contextlib.suppress(OSError):
                os.unlink(partial)


def _secured(path: str, restoration: Restoration, store: Store) -> FileEntry | None:
    if not restoration.exists:
        return None
    mode = os.lstat(path).st_mode
    if stat.S_ISDIR(mode):
        return plain_folder(mode)
    if not stat.S_ISREG(mode) and not stat.S_ISLNK(mode):
        return None  # A socket or a pipe has no content.
    content = store.secure(path)
    if restoration.found and restoration.found.content.startswith(UNREAD):
        store.alias(content, restoration.found.content)
        return restoration.found
    return FileEntry(mode, content)
