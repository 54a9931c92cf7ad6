"""The journals in a state folder: which there are, and which are in use."""

from __future__ import annotations

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

from guardrun.reports.folders import make_private_folder, write_atomically
from guardrun.supervisor.journal import history

STARTED = "started"  # An empty file, whose time is the run's start.
ORIGIN = "origin"  # For a run in a checkout, it holds the path of the user's own tree.
_LIVE = ".live"  # Names the journals that may be in use, so that nobody need open them all.


def journals_in(state: Path) -> Path:
    return state / "journals"


def newest_first(state: Path) -> list[Path]:
    return sorted(journals_in(state).glob("[!.]*"), key=started_at, reverse=True)


def started_at(folder: Path) -> float:
    for path in (folder / STARTED, folder):
        with contextlib.suppress(OSError):
            return path.stat().st_mtime
    return 0.0


def header_of(folder: Path) -> dict[str, str]:
    with contextlib.suppress(OSError, IndexError), open(folder / history.FILE, "rb") as file:
        return history.records_in(file.readline() + file.readline())[0]
    return {}


def lock(folder: Path) -> int:
    """The journal's file, open for adding to and locked until it is closed. Raises BlockingIOError if it is in use."""
    descriptor = os.open(folder / history.FILE, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def is_in_use(folder: Path) -> bool:
    try:
        with open(folder / history.FILE, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def announce(folder: Path, root: Path) -> None:
    make_private_folder(folder.parent / _LIVE)
    write_atomically(folder.parent / _LIVE / folder.name, os.fsencode(root))


def withdraw(folder: Path) -> None:
    with contextlib.suppress(OSError):
        (folder.parent / _LIVE / folder.name).unlink()


def live_in(journals: Path) -> Iterator[tuple[Path, str]]:
    """The journal and the root of each run that is going."""
    for mark in (journals / _LIVE).glob("[!.]*"):
        folder = journals / mark.name
        if not is_in_use(folder):
            withdraw(folder)
            continue
        with contextlib.suppress(OSError):
            yield folder, os.fsdecode(mark.read_bytes())
