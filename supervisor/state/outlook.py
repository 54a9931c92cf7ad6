"""Each agent's budget windows, as `guard budget` and `guard status` give them."""

from __future__ import annotations

import sqlite3
from collections.abc import Sequence

from guardrun.drivers.common.shapes import Json
from guardrun.reports.report import timestamp
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.state import budget


def outlook(db: sqlite3.Connection, settings: Settings, harnesses: Sequence[str], now: float) -> list[Json]:
    """Each agent's use of each window. An agent with no budget and no use is left out."""
    rows = []
    for harness in harnesses:
        windows, enforced = budget.windows(db, settings, harness, now), budget.is_configured(settings, harness)
        if enforced or any(window.counted or window.reading for window in windows):
            rows += [_row(db, settings, harness, window, now) | {"enforced": enforced} for window in windows]
    return rows


def _row(db: sqlite3.Connection, settings: Settings, harness: str, window: budget.Window, now: float) -> Json:
    known = window.used is not None
    warned = window.percent() >= settings.budget_warn_percent
    return {
        "harness": harness,
        "window": window.title,
        "requests": round((window.used or 0) * window.limit) if window.limit else window.counted,
        "limit": window.limit,
        "used_percent": round(window.percent(), 1) if known else None,
        "accuracy": "exact" if window.is_exact(now) else "estimated",
        "state": None if not known else "reserve" if budget.spent([window], settings) else "warn" if warned else "ok",
        "requests_per_hour": round(budget.burn_rate(db, harness, window, now), 1),
        "runs_out_at": timestamp(budget.runs_out_at(db, harness, window, now)),
        "resets_at": timestamp(window.reading.resets_at) if window.reading else None,
    }
