"""An agent's use of its plan, in rolling windows, and what follows from it."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

from guardrun.drivers.events import FIVE_HOURS, MONTH, WEEK, BudgetSeen, QuotaSeen
from guardrun.drivers.registry import SPECS, WITH_USAGE_ENDPOINT
from guardrun.supervisor.config.settings import Settings

TITLES = {FIVE_HOURS: "5-hour", WEEK: "weekly", MONTH: "monthly"}
_BURN_MINUTES = {FIVE_HOURS: 60, WEEK: 24 * 60, MONTH: 24 * 60}  # A week's pace includes the nights.
_FRESH_SECONDS = 600


class Window(NamedTuple):
    minutes: int
    limit: int | None  # In requests.
    counted: int = 0  # The requests that guard saw.
    reading: QuotaSeen | None = None  # The provider's latest figure, if its window has not reset since.
    read_at: float = 0.0
    since_reading: int = 0

    @property
    def title(self) -> str:
        return TITLES[self.minutes]

    @property
    def used(self) -> float | None:
        """The share of the limit, where that can be known."""
        if self.reading:
            return self.reading.used + (self.since_reading / self.limit if self.limit else 0)
        return self.counted / self.limit if self.limit else None

    def is_exact(self, now: float) -> bool:
        # The request that brought a figure may be counted just after it.
        return self.reading is not None and self.since_reading <= 1 and now - self.read_at < _FRESH_SECONDS

    def plus(self, requests: int) -> Window:
        return self._replace(counted=self.counted + requests, since_reading=self.since_reading + requests)

    def with_reading(self, reading: QuotaSeen, at: float, since: int = 0) -> Window:
        return self._replace(limit=reading.limit or self.limit, reading=reading, read_at=at, since_reading=since)

    def percent(self) -> float:
        return round((self.used or 0) * 100, 6)


def is_configured(settings: Settings, harness: str) -> bool:
    asks_provider = bool(settings.budget_usage_url) and harness in WITH_USAGE_ENDPOINT
    limited = any(window.limit for window in empty_windows(settings, harness))
    return limited or asks_provider or harness in settings.budget_harnesses


def empty_windows(settings: Settings, harness: str) -> list[Window]:
    plan = SPECS[harness].plans.get(settings.budget_plan, {}) if harness in SPECS else {}
    custom = {FIVE_HOURS: settings.budget_five_hour, WEEK: settings.budget_weekly}
    return [Window(minutes, custom[minutes].get(harness, plan.get(minutes)) or None) for minutes in custom]


def windows(db: sqlite3.Connection, settings: Settings, harness: str, now: float) -> list[Window]:
    found = []
    for window in [*empty_windows(settings, harness), Window(MONTH, None)]:
        window = window._replace(counted=_requests(db, harness, window.minutes, now))
        row = db.execute("SELECT * FROM quotas WHERE harness = ? AND minutes = ?", (harness, window.minutes)).fetchone()
        if row and now < (row["resets_at"] or row["at"] + window.minutes * 60):
            reading = QuotaSeen(window.minutes, row["used"], row["resets_at"], row["plan_limit"])
            window = window.with_reading(reading, row["at"], row["requests_since"])
        if window.minutes != MONTH or window.reading:  # Only a provider's figure says that there is such a limit.
            found.append(window)
    return found


def save_reading(db: sqlite3.Connection, harness: str, reading: QuotaSeen, at: float, since: int = 0) -> None:
    if reading.minutes in TITLES:
        row = (harness, reading.minutes, at, reading.used, reading.resets_at, reading.limit, since)
        db.execute("REPLACE INTO quotas VALUES (?, ?, ?, ?, ?, ?, ?)", row)


def standing(found: Iterable[Window], settings: Settings, warned: list[int]) -> BudgetSeen:
    """The warning and the shortage, if any, that the judge should hear of.

    `warned` holds the windows that the model has been told of, and is brought up to date.
    """
    warning = shortage = ""
    for window in found:
        if window.percent() < settings.budget_warn_percent:
            warned[:] = [minutes for minutes in warned if minutes != window.minutes]
        elif window.minutes not in warned:
            warned.append(window.minutes)
            warning = f"{warning} {window.percent():.0f}% of the {window.title} request budget is used.".strip()
        after = window.plus(settings.budget_subagent_requests)
        if after.percent() > _usable(settings) or window.percent() >= _usable(settings):
            shortage = f"A subagent would eat into the reserve of the {window.title} request budget."
    return BudgetSeen(warning, shortage)


def spent(found: Iterable[Window], settings: Settings) -> Window | None:
    """A window of which only the reserve is left."""
    return next((window for window in found if window.used and window.percent() >= _usable(settings)), None)


def burn_rate(db: sqlite3.Connection, harness: str, window: Window, now: float) -> float:
    """Requests an hour."""
    minutes = _BURN_MINUTES[window.minutes]
    return _requests(db, harness, minutes, now) * 60 / minutes


def runs_out_at(db: sqlite3.Connection, harness: str, window: Window, now: float) -> float | None:
    """When the whole limit is reached at the present pace. None if the window resets or rolls on first."""
    if (used := window.used) is None:
        return None
    if used >= 1:
        return now
    resets_at = window.reading.resets_at if window.reading else None
    per_second = burn_rate(db, harness, window, now) / 3600
    if window.limit and not window.reading:
        return _rolling_exhaustion(db, harness, window, per_second * 60, now)
    if window.limit:
        pace = per_second / window.limit
    else:  # Only a share is known, so take its mean pace since the window began.
        pace = used / max(window.read_at - (resets_at - window.minutes * 60), 60) if resets_at else 0
    at = now + (1 - used) / pace if pace else None
    return at if at and at < (resets_at or now + window.minutes * 60) else None


def _rolling_exhaustion(
    db: sqlite3.Connection, harness: str, window: Window, per_minute: float, now: float
) -> float | None:
    first = int(now // 60) - window.minutes + 1
    rows = db.execute("SELECT minute, requests FROM activity WHERE harness = ? AND minute >= ?", (harness, first))
    leaving, total = {minute - first: requests for minute, requests in rows}, float(window.counted)
    for ahead in range(window.minutes):
        total += per_minute - leaving.get(ahead, 0)
        if total >= (window.limit or 0):
            return now + (ahead + 1) * 60
    return None


def _usable(settings: Settings) -> float:
    return 100 - settings.budget_reserve_percent


def _requests(db: sqlite3.Connection, harness: str, minutes: int, now: float) -> int:
    query = "SELECT total(requests) FROM activity WHERE harness = ? AND minute > ?"
    return int(db.execute(query, (harness, int(now // 60) - minutes)).fetchone()[0])
