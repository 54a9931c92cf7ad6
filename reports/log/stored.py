"""Sessions that an agent keeps in a database. `FILE/ID` names one, and `FILE` the latest."""

from __future__ import annotations

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from guardrun.drivers.common.databases import is_database, opened
from guardrun.drivers.common.formats import Database, Format
from guardrun.drivers.common.shapes import Json
from guardrun.drivers.registry import FORMATS
from guardrun.reports.endings import UsageError


class DatabaseSession(NamedTuple):
    format: Format
    database: Database
    path: Path
    modified: float

    def records(self) -> Iterator[Json]:
        try:
            with opened(self.path.parent) as connection:
                yield from self.database.records(connection, self.path.name)
        except sqlite3.Error as error:
            raise UsageError(f"cannot read {self.path}: {error}.") from None


def is_in_database(path: Path) -> bool:
    return is_database(path) or is_database(path.parent)


def database_session(path: Path) -> DatabaseSession:
    file, wanted = (path, "") if is_database(path) else (path.parent, path.name)
    if found := _sessions_in(file, wanted):
        return found[0]
    raise UsageError(f"{file} has no session {wanted}".rstrip() + ".")


def each_session_of(path: Path) -> list[Path]:
    """The path itself, unless it is a database that has sessions."""
    with contextlib.suppress(UsageError):  # Opening it says what is wrong.
        if is_database(path) and (sessions := _sessions_in(path)):
            return [session.path for session in sessions]
    return [path]


def _sessions_in(file: Path, wanted: str = "") -> list[DatabaseSession]:
    problem = ""
    for known in FORMATS:
        if known.database is None:
            continue
        try:
            with opened(file) as connection:
                sessions = known.database.sessions(connection, wanted)
        except sqlite3.Error as error:
            problem = str(error)
            continue
        return [DatabaseSession(known, known.database, file / each.id, each.modified) for each in sessions]
    raise UsageError(f"cannot read {file} as a database of sessions: {problem}.")


def modified_at(path: Path) -> float:
    """When a session was last written to, wherever it is kept."""
    return database_session(path).modified if is_database(path.parent) else path.stat().st_mtime
