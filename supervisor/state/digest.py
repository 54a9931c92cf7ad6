"""The week in a few lines."""

from __future__ import annotations

import sqlite3

from guardrun.drivers.common.shapes import Json
from guardrun.reports.plain import counted
from guardrun.supervisor.state import statistics
from guardrun.supervisor.state.database import DAY

_WEEK = 7 * DAY
_TOP = 5


def weekly(db: sqlite3.Connection, now: float) -> Json:
    before = statistics.summary(db, now - 2 * _WEEK, now - _WEEK)
    compared = {key: before[key] for key in ("sessions", "calls", "requests", "interventions")}
    return statistics.summary(db, now - _WEEK, now) | {"week_before": compared}


def facts(summary: Json) -> list[tuple[str, str]]:
    """The labelled lines of a summary of any period."""
    said, marks, saved = summary["interventions"], summary["feedback"], summary["requests_saved"]
    actions = ", ".join(counted(said[action], action) for action in ("steer", "block", "stop"))
    detectors = ", ".join(f"{name} {times}" for name, times in list(summary["detectors"].items())[:_TOP])
    found = [
        ("Activity", _activity(summary)),
        ("Interventions", actions + (f", and {said['observed']} only observed" if said["observed"] else "")),
        ("Detectors", detectors),
        ("False positives", false_positives(marks)),
        ("Requests saved", f"about {saved['estimate']:,}. {saved['method']}" if saved["estimate"] else "0"),
    ]
    return [(label, value) for label, value in found if value]


def false_positives(marks: Json) -> str:
    if marks["false_positive_rate"] is None:
        return "unknown: mark some with `guard feedback`"
    marked = marks["false_positives"] + marks["true_positives"]
    return f"{marks['false_positive_rate']:.0%} ({marks['false_positives']} of {marked} marked)"


def markdown(week: Json) -> str:
    agents = ", ".join(f"{name} {counted(use['requests'], 'request')}" for name, use in week["harnesses"].items())
    rows = [*facts(week), ("Agents", agents), ("The week before", _activity(week["week_before"]))]
    lines = "".join(f"- {label}: {value}\n" for label, value in rows if value)
    return f"# guard's week, {week['since'][:10]} to {week['until'][:10]}\n\n{lines}"


def _activity(summary: Json) -> str:
    figures = (("sessions", "session"), ("calls", "tool call"), ("requests", "model request"))
    return ", ".join(counted(summary[key], noun) for key, noun in figures)
