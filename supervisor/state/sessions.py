"""Writing what happens in a hooked session or a supervised run."""

from __future__ import annotations

from typing import TYPE_CHECKING

from guardrun.drivers.events import Action, Decision, ToolCall, ToolResult
from guardrun.reports.plain import excerpt, printable, subject

if TYPE_CHECKING:
    import sqlite3

HOOKED, SUPERVISED = "hook", "run"
KEPT_CALLS = 200  # Of each session.
_MAX_MESSAGE = 2000
_MAX_TASK = 8000


def stored_decision(row: sqlite3.Row) -> Decision:
    """The decision in a row of `interventions`."""
    decision = Decision(Action(row["action"]), row["detector"], row["message"], enforced=bool(row["enforced"]))
    return decision.explained(row["evidence"], row["advice"])


class SessionRows:
    """A session's rows, within one transaction. `name` is the agent's session id, or the run's id."""

    def __init__(self, db: sqlite3.Connection, source: str, harness: str, name: str, workspace: str, now: float):
        self.db, self.harness, self.now = db, harness, now
        key = (name, harness, source)
        find = "SELECT * FROM sessions WHERE name = ? AND harness = ? AND source = ?"
        row = db.execute(find, key).fetchone()
        self.is_new = row is None
        if self.is_new:
            columns = "name, harness, source, workspace, started_at, updated_at"
            db.execute(f"INSERT INTO sessions ({columns}) VALUES (?, ?, ?, ?, ?, ?)", (*key, workspace, now, now))
            row = db.execute(find, key).fetchone()
        self.id: int = row["id"]
        self.calls: int = row["calls"]
        self.ending: str | None = row["ending"]

    def count(self, *, requests: int, calls: int) -> None:
        """Add to the session's totals, and mark it as active."""
        self.calls += calls
        change = "UPDATE sessions SET requests = requests + ?, calls = calls + ?, updated_at = ? WHERE id = ?"
        self.db.execute(change, (requests, calls, self.now, self.id))
        if requests or calls:
            self.db.execute(
                "INSERT INTO activity VALUES (?, ?, ?, ?) ON CONFLICT (harness, minute)"
                " DO UPDATE SET requests = requests + excluded.requests, calls = calls + excluded.calls",
                (self.harness, int(self.now // 60), requests, calls),
            )
        if requests:
            since = "UPDATE quotas SET requests_since = requests_since + ? WHERE harness = ?"
            self.db.execute(since, (requests, self.harness))

    def set_task(self, task: str) -> None:
        self.db.execute("UPDATE sessions SET task = ? WHERE id = ?", (printable(task[:_MAX_TASK]), self.id))

    def set_ending(self, ending: str | None) -> None:
        self.ending = ending
        self.db.execute("UPDATE sessions SET ending = ? WHERE id = ?", (ending, self.id))

    def add_call(self, call: ToolCall, *, refused: bool) -> None:
        index, status = self.calls, "refused" if refused else None
        row = (self.id, index, self.now, call.id, call.agent, call.tool, call.kind.value, subject(call), status)
        self.db.execute("REPLACE INTO calls VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, '')", row)
        self.db.execute("DELETE FROM calls WHERE session = ? AND call_index <= ?", (self.id, index - KEPT_CALLS))
        self.count(requests=0, calls=1)

    def add_result(self, result: ToolResult) -> None:
        failed = result.ok is False
        status = "refused" if result.refused else "failed" if failed else "ok"
        self.db.execute(
            "UPDATE calls SET status = ?, error = ? WHERE session = ? AND id = ? AND status IS NULL",
            (status, excerpt(result.output) if failed else "", self.id, result.id),
        )

    def add_intervention(self, decision: Decision, about: str | None, *, delivered: bool) -> int:
        """Record a decision, and return the id that the user gives feedback by."""
        words = (printable(part[:_MAX_MESSAGE]) for part in (decision.message, decision.evidence, decision.advice))
        added = self.db.execute(
            "INSERT INTO interventions (session, at, action, detector, call_index, tool, subject, enforced, delivered,"
            " message, evidence, advice) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                *(self.id, self.now, decision.action.value, decision.detector, decision.call_index, decision.tool),
                *(about, decision.enforced, delivered, *words),
            ),
        )
        return added.lastrowid or 0

    def mark_delivered(self, intervention: int) -> None:
        self.db.execute("UPDATE interventions SET delivered = 1 WHERE id = ?", (intervention,))
