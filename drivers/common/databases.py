"""Reading an agent's SQLite file without changing it, or anything beside it."""

from __future__ import annotations

import contextlib
import os
import sqlite3
from pathlib import Path

_MAGIC = b"SQLite format 3\0"


def is_database(path: Path) -> bool:
    if not os.path.isfile(path):  # Looking into a pipe would use it up.
        return False
    with contextlib.suppress(OSError), path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC
    return False


def opened(path: Path) -> contextlib.closing[sqlite3.Connection]:
    # With no log beside it, nothing has it open, and even a read-only connection would leave two files there.
    path = path.resolve()
    access = "mode=ro" if os.path.exists(f"{path}-wal") else "immutable=1"
    connection = sqlite3.connect(f"{path.as_uri()}?{access}", uri=True)
    connection.text_factory = lambda raw: raw.decode(errors="replace")
    return contextlib.closing(connection)
