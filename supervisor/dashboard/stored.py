"""A hooked session whose transcript cannot be found, from what its hooks stored."""

from __future__ import annotations

import contextlib
import sqlite3
from collections import defaultdict
from collections.abc import Mapping

from guardrun.drivers.common.shapes import Json
from guardrun.reports.render.timeline import Row
from guardrun.supervisor.health import conduct
from guardrun.supervisor.health.score import scored
from guardrun.supervisor.hooks.saved import HookState
from guardrun.supervisor.judge.judge import Judge
from guardrun.supervisor.state.sessions import stored_decision


def recalled(db: sqlite3.Connection, session: int, weights: Mapping[str, int]) -> tuple[Json, list[Row]]:
    """What the state holds of a session.

    Its health, by behaviour alone, and its latest calls. A call that worked and drew no word counts as progress.
    """
    calls = db.execute("SELECT * FROM calls WHERE session = ? ORDER BY call_index", (session,)).fetchall()
    decisions = defaultdict(list)
    query = "SELECT * FROM interventions WHERE session = ? AND call_index >= ? ORDER BY id"
    for row in db.execute(query, (session, calls[0]["call_index"] if calls else 0)).fetchall():
        decisions[row["call_index"]].append(stored_decision(row))
    behaviour, categories, rows = conduct.BehaviourScore(), _categories(db, session), []
    for call in calls:
        made = decisions[call["call_index"]]
        for decision in made:
            behaviour.recall(decision, categories.get(decision.detector))
        if call["status"] == "ok" and not made:
            behaviour.fade(conduct.CALL)
        elapsed = call["at"] - calls[0]["at"]
        rows.append(
            Row(elapsed, "call", call["subject"], "", call["tool"], call["call_index"], call["status"], decisions=made)
        )
    return scored(behaviour.losses(), weights, behaviour.loop()), rows


def _categories(db: sqlite3.Connection, session: int) -> dict[str, str]:
    saved = db.execute("SELECT state FROM hook_states WHERE session = ?", (session,)).fetchone()
    with contextlib.suppress(TypeError, ValueError):
        return {each.detector: each.category for each in Judge(state=HookState(saved[0]).judge).findings()}
    return {}
