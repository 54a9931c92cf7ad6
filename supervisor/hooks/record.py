"""A hooked session in the database: read before judging, and written after it in one short transaction."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from guardrun.drivers.events import Decision, QuotaSeen, ToolCall, ToolResult
from guardrun.supervisor.hooks.saved import HookState, Ticket
from guardrun.supervisor.state import database
from guardrun.supervisor.state.sessions import HOOKED, SessionRows

if TYPE_CHECKING:
    import sqlite3

_FIND = (
    "SELECT workspace, updated_at, calls, state FROM sessions LEFT JOIN hook_states ON session = id"
    " WHERE name = ? AND harness = ? AND source = ?"
)


class SessionRecord:
    """Changes wait in memory until `save`. All that it is given must be redacted, with `salt`."""

    def __init__(self, db: sqlite3.Connection, salt: bytes, harness: str, name: str, folder: str, now: float) -> None:
        """`folder` is where the agent is now, which is the workspace of a session that is new."""
        self.harness, self.name, self.now = harness, name, now
        row = self._row(db)
        self.is_new = row is None
        self.workspace: str = row["workspace"] if row else folder
        self.idle_seconds: float = now - row["updated_at"] if row else 0
        self.calls: int = row["calls"] if row else 0
        self.requests = 0  # Those that this hook has counted.
        self.id = 0  # Known once it is saved.
        self._salt = salt
        self._stored: str | None = row["state"] if row else None
        self.state = HookState(self._stored)
        self._changes: list[Callable[[SessionRows], object]] = []

    def save(self, folder: str, retention_days: float) -> bool:
        """Write the changes. Returns False, and writes nothing, if the state is no longer the one that was read."""
        with database.writing(folder) as db:
            row = self._row(db)
            if database.salt(db) != self._salt or (row["state"] if row else None) != self._stored:
                return False
            rows = SessionRows(db, HOOKED, self.harness, self.name, self.workspace, self.now)
            rows.count(requests=0, calls=0)
            for change in self._changes:
                change(rows)
            db.execute("REPLACE INTO hook_states VALUES (?, ?)", (rows.id, self.state.dump()))
            if rows.is_new:
                database.prune(db, folder, retention_days, self.now)
        self.id = rows.id
        return True

    def add_requests(self, requests: int) -> None:
        self.requests += requests
        self._changes.append(lambda rows: rows.count(requests=requests, calls=0))

    def add_reading(self, reading: QuotaSeen) -> None:
        from guardrun.supervisor.state.budget import save_reading

        self._changes.append(lambda rows: save_reading(rows.db, self.harness, reading, self.now))

    def add_call(self, call: ToolCall, *, refused: bool) -> None:
        self.calls += 1
        self._changes.append(lambda rows: rows.add_call(call, refused=refused))

    def add_result(self, result: ToolResult) -> None:
        self._changes.append(lambda rows: rows.add_result(result))

    def add_intervention(self, decision: Decision, about: str | None, *, delivered: bool) -> Ticket:
        ticket = Ticket()

        def add(rows: SessionRows) -> None:
            ticket.number = rows.add_intervention(decision, about, delivered=delivered)

        self._changes.append(add)
        return ticket

    def mark_delivered(self, ticket: Ticket) -> None:
        self._changes.append(lambda rows: rows.mark_delivered(ticket.number))

    def begin_turn(self, task: str) -> None:
        self._changes.append(lambda rows: rows.set_ending(None))
        self._changes.append(lambda rows: rows.set_task(task))

    def end(self, ending: str) -> None:
        """The first reason stands until the next turn: a session that looped and was closed ended by its loop."""
        self._changes.append(lambda rows: rows.set_ending(rows.ending or ending))

    def _row(self, db: sqlite3.Connection) -> sqlite3.Row | None:
        row: sqlite3.Row | None = db.execute(_FIND, (self.name, self.harness, HOOKED)).fetchone()
        return row
