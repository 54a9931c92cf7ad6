"""What guard's own state knows of recent sessions: supervised runs, and hooked sessions."""

from __future__ import annotations

import contextlib
import os
import sqlite3
from pathlib import Path

from guardrun.drivers.common.shapes import Json, count, number, seconds
from guardrun.reports import folders
from guardrun.supervisor.state.sessions import HOOKED

RECENT_SECONDS = 3600
_HOOKED_KEPT = 200


class Runs:
    """Live runs, and those that ended lately. A report is read again only while its run is going."""

    def __init__(self, state: Path) -> None:
        self.root = folders.RunIndex(state).root
        self._reports: dict[str, Json] = {}
        self._old: set[str] = set()

    def recent(self, now: float) -> list[Json]:
        try:
            names = set(os.listdir(self.root)) - self._old
        except OSError:
            return []
        self._reports = {name: report for name in names if (report := self._current(name, now))}
        return list(self._reports.values())

    def _current(self, name: str, now: float) -> Json | None:
        report = self._reports.get(name)
        if report is None or report.get("status") == "running":
            report = folders.read_report(self.root / name)
        with contextlib.suppress(OSError):
            if not report and now - os.lstat(self.root / name).st_mtime < 60:
                return None  # It is starting.
        if report.get("run_id") != name or (report.get("status") != "running" and now - ended(report) > RECENT_SECONDS):
            self._old.add(name)
            return None
        return report | {"pid": count(report.get("pid")) or None}


def ended(report: Json) -> float:
    """When the report was last brought up to date."""
    return (seconds(report.get("started_at")) or 0) + (number(report.get("duration_s")) or 0)


def hooked_sessions(db: sqlite3.Connection) -> list[Json]:
    query = "SELECT * FROM sessions WHERE source = ? ORDER BY updated_at DESC LIMIT ?"
    return [dict(row) for row in db.execute(query, (HOOKED, _HOOKED_KEPT)).fetchall()]
