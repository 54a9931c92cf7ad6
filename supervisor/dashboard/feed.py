"""The feed: interventions from the state, and security findings from the audit log."""

from __future__ import annotations

import sqlite3
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from guardrun.drivers.common.shapes import number, seconds, text
from guardrun.reports.log.tail import Tail
from guardrun.reports.render.summary import gist
from guardrun.supervisor.dashboard.view import Item
from guardrun.supervisor.judge.access.rules.rule import ALERT
from guardrun.supervisor.state import logs, statistics

LENGTH = 50


def interventions(db: sqlite3.Connection, since: float) -> Iterator[Item]:
    for each in statistics.interventions(db, since=since, limit=LENGTH):
        yield Item(
            *(f"intervention {each['id']}", seconds(each["at"]) or 0, each["session"], each["workspace"]),
            what=f"{'' if each['enforced'] else 'would '}{each['action']} ({each['detector']})",
            message=gist(each),
            block=each["id"] if each["action"] in statistics.REFUSING else None,
            verdict=each["verdict"],
        )


class Alerts:
    """The audit log's findings, for the feed. A rule that blocked something is among the interventions already."""

    def __init__(self, state: Path) -> None:
        self._tail = Tail(state / logs.AUDIT, last=2**17)
        self._items: deque[Item] = deque(maxlen=LENGTH)
        self._count = 0

    def since(self, since: float) -> list[Item]:
        for hit in self._tail.read():
            if hit.get("severity") == ALERT and "opinion" not in hit:
                self._count += 1
                where = text(hit.get("session")), text(hit.get("workspace"))
                what, message = (
                    f"alert ({text(hit.get('rule'))})",
                    f"{text(hit.get('reason'))} {text(hit.get('subject'))}",
                )
                self._items.append(Item(f"alert {self._count}", number(hit.get("at")) or 0, *where, what, message))
        return [item for item in self._items if item.at >= since]
