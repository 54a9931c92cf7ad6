"""Reading an agent's SQLite file without changing it, or anything beside it."""

from __future__ import annotations

import contextlib
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from pathlib import Path

_MAGIC = b"SQLite format 3\0"
_JOURNAL_MODE, _WRITE_AHEAD = 18, b"\2"  # A byte of the header, and its value.


def is_database(path: Path) -> bool:
    return _header(path).startswith(_MAGIC)


def _header(path: Path) -> bytes:
    if os.path.isfile(path):  # Looking into a pipe would use it up.
        with contextlib.suppress(OSError), path.open("rb") as file:
            return file.read(_JOURNAL_MODE + 1)
    return b""


@contextlib.contextmanager
def opened(path: Path) -> Iterator[sqlite3.Connection]:
    """With `mode=ro` alone, SQLite still makes a write-ahead log and its index, and rewrites an index that is there."""
    path, access = path.resolve(), "mode=ro"
    with contextlib.ExitStack() as stack:
        if not os.path.exists(f"{path}-wal"):
            if _header(path)[_JOURNAL_MODE:] == _WRITE_AHEAD:  # So nothing has it open.
                access = "immutable=1"
        elif os.path.exists(f"{path}-shm"):
            access += "&readonly_shm=1"
        else:  # As in a backup. The log can be read only through an index, which is made beside a copy.
            path = _copied(path, stack.enter_context(tempfile.TemporaryDirectory(prefix="guard-database-")))
        connection = stack.enter_context(contextlib.closing(sqlite3.connect(f"{path.as_uri()}?{access}", uri=True)))
        connection.text_factory = lambda raw: raw.decode(errors="replace")
        connection.execute("BEGIN")  # One view for every query, while the agent goes on writing.
        yield connection


def _copied(path: Path, folder: str) -> Path:
    copy = Path(folder, path.name)
    try:
        for suffix in ("", "-wal"):
            shutil.copyfile(f"{path}{suffix}", f"{copy}{suffix}")
    except OSError as error:
        raise sqlite3.OperationalError(error.strerror) from None
    return copy
