"""Who has a checkout, and finishing those that nobody has any more.

A checkout's folder is locked by guard, its keeper and its custodian together, so the lock ends with the last of them.
"""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import time
from collections.abc import Callable
from pathlib import Path

from guardrun.reports import folders
from guardrun.reports.endings import UsageError
from guardrun.supervisor.branch.record import Record, read_record
from guardrun.supervisor.branch.settling import KILLED, remove, settle

_PATIENCE = 120  # For the custodian of a killed run, which is saving its work.


def name_for(origin: Path, branch: str) -> str:
    """Of a first run's folder. A resumed run takes the same, since its journal goes by the path."""
    return hashlib.sha256(os.fsencode(f"{origin}\0{branch}")).hexdigest()[:12]


def folder_named(state: Path, name: str) -> Path:
    return state.resolve() / "checkouts" / name


def recover(state: Path, waits_for: Callable[[Record], bool] = lambda _: True) -> None:
    """Save and remove what killed runs have left, or wait for whoever is doing that."""
    for folder in sorted(state.glob("checkouts/*")):
        with contextlib.suppress(OSError, ValueError):
            _recover(folder, waits_for)


def claim(folder: Path, branch: str) -> int:
    """Make the folder, and return the descriptor that locks it. Raises UsageError."""
    try:
        lock = None
        while lock is None:  # Its last holder may be just removing it.
            folders.make_private_folder(folder)
            with contextlib.suppress(FileNotFoundError):
                lock = _locked(folder)
    except BlockingIOError:
        raise UsageError(f"another run is working on the branch {branch}. Wait for it, or name another.") from None
    except OSError as error:
        raise UsageError(f"cannot make a checkout in {folder}: {error.strerror}. Move it with GUARD_HOME.") from None
    if any(folder.iterdir()):
        os.close(lock)
        raise UsageError(f"{folder} holds an earlier run's work on {branch}, which could not be saved. Move it away.")
    return lock


def _recover(folder: Path, waits_for: Callable[[Record], bool]) -> None:
    deadline = time.monotonic() + _PATIENCE
    if read_record(folder) is None and time.time() - folder.stat().st_mtime > _PATIENCE:  # Its run never got going.
        remove(folder)
    while (record := read_record(folder)) and time.monotonic() < deadline:
        try:
            lock = _locked(folder)
        except BlockingIOError:
            if folders.is_live(Path(record.run_folder)) or not waits_for(record):
                return
            time.sleep(0.1)
            continue
        try:
            if record := read_record(folder):
                settle(record, KILLED)
            else:
                remove(folder)
        finally:
            os.close(lock)
        return


def _locked(folder: Path) -> int:
    lock = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if not os.path.samestat(os.fstat(lock), folder.stat()):
            raise FileNotFoundError(folder)
    except OSError:
        os.close(lock)
        raise
    return lock
