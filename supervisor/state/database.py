"""`state.db`: opening it, its schema, and keeping it small. Everything stored in it must already be redacted."""

from __future__ import annotations

import _sqlite3 as sqlite3  # The same, less the adapters for dates, which every hook would pay to import.
import contextlib
import os
from collections.abc import Iterator

from guardrun.supervisor.state import locks

FILE_NAME = "state.db"
CHECKPOINTS = "checkpoints"
DAY = 86400.0

_BUSY_SECONDS = 1.0
_LEAST_DAYS = 15  # A digest compares two weeks, and a budget needs one.
_VERDICT_DAYS = 365
# Only ever add to this: `user_version` says how many of them a file has had.
MIGRATIONS = (
    """
    CREATE TABLE sessions (
        id INTEGER PRIMARY KEY AUTOINCREMENT, source TEXT NOT NULL, harness TEXT NOT NULL, name TEXT NOT NULL,
        workspace TEXT NOT NULL, started_at REAL NOT NULL, updated_at REAL NOT NULL, task TEXT NOT NULL DEFAULT '',
        calls INTEGER NOT NULL DEFAULT 0, requests INTEGER NOT NULL DEFAULT 0, ending TEXT,
        UNIQUE (name, harness, source));
    CREATE TABLE hook_states (session INTEGER PRIMARY KEY REFERENCES sessions ON DELETE CASCADE, state TEXT NOT NULL);
    CREATE TABLE calls (
        session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE, call_index INTEGER NOT NULL, at REAL NOT NULL,
        id TEXT NOT NULL, agent TEXT NOT NULL, tool TEXT NOT NULL, kind TEXT NOT NULL, subject TEXT NOT NULL,
        status TEXT, error TEXT NOT NULL DEFAULT '', PRIMARY KEY (session, call_index)) WITHOUT ROWID;
    CREATE TABLE interventions (
        id INTEGER PRIMARY KEY AUTOINCREMENT, session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
        at REAL NOT NULL, action TEXT NOT NULL, detector TEXT NOT NULL, call_index INTEGER, tool TEXT, subject TEXT,
        message TEXT NOT NULL, enforced INTEGER NOT NULL, delivered INTEGER NOT NULL, verdict TEXT);
    CREATE INDEX interventions_by_session ON interventions (session);
    CREATE TABLE activity (
        harness TEXT NOT NULL, minute INTEGER NOT NULL, requests INTEGER NOT NULL, calls INTEGER NOT NULL,
        PRIMARY KEY (harness, minute)) WITHOUT ROWID;
    CREATE TABLE quotas (
        harness TEXT NOT NULL, minutes INTEGER NOT NULL, at REAL NOT NULL, used REAL NOT NULL, resets_at REAL,
        plan_limit INTEGER, requests_since INTEGER NOT NULL, PRIMARY KEY (harness, minutes)) WITHOUT ROWID;
    CREATE TABLE meta (name TEXT PRIMARY KEY, value NOT NULL) WITHOUT ROWID;
    INSERT INTO meta VALUES ('salt', randomblob(16))
    """,
    """
    ALTER TABLE interventions ADD evidence TEXT NOT NULL DEFAULT '';
    ALTER TABLE interventions ADD advice TEXT NOT NULL DEFAULT ''
    """,
)


class StateError(Exception):
    """The state cannot be used. The message names the cause and the next step."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause} {remedy}")
        self.cause, self.remedy = cause, remedy


class DamagedState(StateError):
    """`set_aside_if_damaged` is the cure."""


def path_in(folder: os.PathLike[str] | str) -> str:
    return os.path.join(folder, FILE_NAME)


@contextlib.contextmanager
def writing(folder: os.PathLike[str] | str) -> Iterator[sqlite3.Connection]:
    """One transaction, which all other writers wait for: keep it short.

    A damaged file is set aside, so that the next one starts afresh.
    """
    path = path_in(folder)
    with _explained(path), locks.whole_file(f"{path}.lock") as is_ours:
        if not is_ours:
            raise StateError(f"{path} is locked by another guard process.", "Resume or end the one that is stuck.")
        if not os.path.exists(path):
            os.close(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))  # SQLite would let everyone read it.
        try:
            with contextlib.closing(_connect(path)) as db:
                db.execute("PRAGMA foreign_keys = ON")
                db.execute("PRAGMA journal_mode = TRUNCATE")
                db.execute("PRAGMA synchronous = NORMAL")
                db.execute("BEGIN IMMEDIATE")
                _migrate(db, path)
                yield db
                db.execute("COMMIT")
        except sqlite3.Error as error:
            if not _is_damage(error):
                raise
            raise _set_aside(path, str(error)) from None


@contextlib.contextmanager
def reading(folder: os.PathLike[str] | str) -> Iterator[sqlite3.Connection]:
    """Open the state to read, or an empty one where there is none. Writers wait for each query, so keep those short.

    An older file may be read-only or locked, so it is left as it is, and a copy in memory is migrated.
    """
    path = path_in(folder)
    with _explained(path), contextlib.closing(_connect(path if os.path.exists(path) else ":memory:")) as db:
        if _version(db, path) == len(MIGRATIONS):
            yield db
            return
        with contextlib.closing(_connect(":memory:")) as copy:
            db.execute("BEGIN")
            _version(db, path)  # Takes the read lock, for which `backup` would wait without limit.
            db.backup(copy)
            db.execute("COMMIT")
            _migrate(copy, path)
            yield copy


@contextlib.contextmanager
def empty() -> Iterator[sqlite3.Connection]:
    """A state in memory with nothing in it, to stand in for one that cannot be had."""
    with contextlib.closing(_connect(":memory:")) as db:
        _migrate(db, ":memory:")
        yield db


def set_aside_if_damaged(folder: os.PathLike[str] | str) -> None:
    """Rename a damaged file, and raise to say so. It looks under the lock: another process may have replaced it."""
    with writing(folder) as db:
        if (finding := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise _set_aside(path_in(folder), finding)


def salt(db: sqlite3.Connection) -> bytes:
    """The salt for redaction, which gives one secret one placeholder in every hook."""
    return bytes(db.execute("SELECT value FROM meta WHERE name = 'salt'").fetchone()[0])


def is_due(db: sqlite3.Connection, chore: str, every: float, now: float) -> bool:
    """Says yes once in `every` seconds."""
    last = db.execute("SELECT value FROM meta WHERE name = ?", (chore,)).fetchone()
    if last and 0 <= now - last[0] < every:
        return False
    db.execute("REPLACE INTO meta VALUES (?, ?)", (chore, now))
    return True


def prune(db: sqlite3.Connection, folder: os.PathLike[str] | str, days: float, now: float) -> None:
    """Delete old rows, once a day. Interventions that the user has marked stay longer, with their sessions' rows."""
    if not is_due(db, "pruned", DAY, now):
        return
    before = now - max(days, _LEAST_DAYS) * DAY
    old = "SELECT id FROM sessions WHERE updated_at < :before"
    for statement in (
        f"DELETE FROM hook_states WHERE session IN ({old})",
        f"DELETE FROM calls WHERE session IN ({old})",
        "DELETE FROM interventions WHERE at < :before AND (verdict IS NULL OR at < :marked)",
        f"DELETE FROM sessions WHERE id IN ({old} EXCEPT SELECT session FROM interventions)",
        "DELETE FROM activity WHERE minute < :before / 60",
        "DELETE FROM quotas WHERE at < :before",
    ):
        db.execute(statement, {"before": before, "marked": now - _VERDICT_DAYS * DAY})
    with contextlib.suppress(OSError), os.scandir(os.path.join(folder, CHECKPOINTS)) as checkpoints:
        for checkpoint in checkpoints:
            if checkpoint.stat().st_mtime < before:
                os.unlink(checkpoint)


def _connect(path: str) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None)
    db.row_factory = sqlite3.Row
    return db


def _version(db: sqlite3.Connection, path: str) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        raise StateError(f"{path} has version {version}, and this guard reads {len(MIGRATIONS)}.", "Upgrade guard.")
    return version


def _migrate(db: sqlite3.Connection, path: str) -> None:
    for done in range(_version(db, path), len(MIGRATIONS)):
        for statement in MIGRATIONS[done].split(";"):  # `executescript` would end the transaction.
            db.execute(statement)
        db.execute(f"PRAGMA user_version = {done + 1}")


def _set_aside(path: str, damage: str) -> StateError:
    os.replace(path, f"{path}.damaged")
    return StateError(f"{path} was damaged ({damage}).", f"It is now {FILE_NAME}.damaged.")


def _is_damage(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))


@contextlib.contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        if _is_damage(error):
            raise DamagedState(f"{path} is damaged ({error}).", "Delete it, and guard starts a new one.") from None
        if getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
            raise StateError(f"{path} is locked.", "Close the program that has it open.") from None
        raise StateError(f"cannot use {path}: {error}.", "Check its permissions and the free space.") from None
    except BrokenPipeError:
        raise
    except OSError as error:
        raise StateError(f"cannot use {path}: {error.strerror}.", "Check the folder, or set GUARD_HOME.") from None
