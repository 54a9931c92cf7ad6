"""What the state says about a period: activity, interventions, and the user's verdicts on them."""

from __future__ import annotations

import sqlite3
from collections import Counter
from collections.abc import Sequence

from guardrun.drivers.common.shapes import Json
from guardrun.reports.report import timestamp
from guardrun.supervisor.judge.judge import DETECTORS

FALSE_POSITIVE, TRUE_POSITIVE, UNMARKED = "fp", "tp", "none"
REFUSING = ("block", "stop")
REQUESTS_PER_LOOP = 10
SAVED_METHOD = (
    f"An assumption, not a measurement: {REQUESTS_PER_LOOP} requests for each session in which guard blocked a loop"
    " and you marked no false positive."
)
_LOOPS = set(DETECTORS) - {"fan_out"}


def interventions(
    db: sqlite3.Connection,
    *,
    since: float = 0,
    until: float = float("inf"),
    actions: Sequence[str] = (),
    detector: str | None = None,
    session: str | None = None,
    verdict: str | None = None,
    limit: int = 0,
) -> list[Json]:
    """The interventions that match, newest first. `session` may be any part of a session's or a run's id."""
    rows = db.execute(
        "SELECT i.*, name, harness, source, workspace FROM interventions i JOIN sessions s ON s.id = session"
        " WHERE at >= ?1 AND at < ?2 AND (?3 = '' OR instr(?3, action)) AND detector = coalesce(?4, detector)"
        " AND instr(name, coalesce(?5, name)) AND (?6 IS NULL OR ?6 = coalesce(verdict, ?7))"
        " ORDER BY i.id DESC LIMIT ?8",
        (since, until, " ".join(actions), detector, session, verdict, UNMARKED, limit or -1),
    ).fetchall()
    return [_intervention(row) for row in rows]


def give_verdict(db: sqlite3.Connection, intervention: int, verdict: str) -> Json | None:
    """Mark an intervention. Returns its detector and message, or None if there is no such id."""
    db.execute("UPDATE interventions SET verdict = ? WHERE id = ?", (verdict, intervention))
    row = db.execute(
        "SELECT id, detector, verdict, message FROM interventions WHERE id = ?", (intervention,)
    ).fetchone()
    return row and dict(row)


def summary(db: sqlite3.Connection, since: float, until: float) -> Json:
    period = (since, until)
    sessions = db.execute("SELECT count(*) FROM sessions WHERE updated_at >= ? AND started_at < ?", period)
    activity = db.execute(
        "SELECT harness, sum(requests), sum(calls) FROM activity WHERE minute > ? AND minute <= ? GROUP BY harness",
        (since // 60, until // 60),
    ).fetchall()
    found = interventions(db, since=since, until=until)
    enforced = [each for each in found if each["enforced"]]
    loops = {
        (each["harness"], each["session"])
        for each in enforced
        if each["action"] in REFUSING and each["detector"] in _LOOPS
    }
    loops -= {(each["harness"], each["session"]) for each in found if each["verdict"] == FALSE_POSITIVE}
    return {
        "since": timestamp(since),
        "until": timestamp(until),
        "sessions": sessions.fetchone()[0],
        "calls": sum(row[2] for row in activity),
        "requests": sum(row[1] for row in activity),
        "harnesses": {row[0]: {"requests": row[1], "calls": row[2]} for row in activity},
        "interventions": by_action(enforced) | {"observed": len(found) - len(enforced)},
        "detectors": dict(Counter(each["detector"] for each in enforced).most_common()),
        "feedback": feedback(found),
        "requests_saved": {"estimate": len(loops) * REQUESTS_PER_LOOP, "method": SAVED_METHOD},
    }


def by_action(found: Sequence[Json]) -> dict[str, int]:
    return {action: sum(1 for each in found if each["action"] == action) for action in ("steer", *REFUSING)}


def feedback(found: Sequence[Json]) -> Json:
    """The user's marks, and the rate of false positives. The rate is of those marked, and unknown until one is."""
    verdicts = Counter(each.get("verdict") for each in found)
    wrong, right = verdicts[FALSE_POSITIVE], verdicts[TRUE_POSITIVE]
    rate = round(wrong / (wrong + right), 3) if wrong + right else None
    return {"false_positives": wrong, "true_positives": right, "false_positive_rate": rate}


def _intervention(row: sqlite3.Row) -> Json:
    plain = ("harness", "source", "workspace", "action", "detector", "call_index", "tool", "subject", "message")
    return {
        "id": row["id"],
        "at": timestamp(row["at"]),
        "session": row["name"],
        **{name: row[name] for name in (*plain, "evidence", "advice", "verdict")},
        **{name: bool(row[name]) for name in ("enforced", "delivered")},
    }
