"""What the dashboard shows at one moment, as plain values that can be compared with the last."""

from __future__ import annotations

from typing import NamedTuple

from guardrun.drivers.common.shapes import Json
from guardrun.supervisor.health.score import STATUSES


class Line(NamedTuple):
    """One session."""

    key: str
    name: str  # The run's id, or else the session's.
    harness: str
    folder: str
    guarded_by: str | None
    health: Json | None
    doing: str
    tokens: int | None = None
    cap: str = ""  # The one that is closest to being reached.
    active: bool = True
    stoppable: bool = False
    has_failed: bool = False  # A run that has ended, and not well. Its health says only how it behaved.

    @property
    def urgency(self) -> tuple[bool, int, str]:
        """The key to sort by. It uses the status and not the score, so that rows seldom move."""
        statuses = [*reversed(STATUSES), None]
        return not self.active, statuses.index(self.health["status"] if self.health else None), self.key


class Item(NamedTuple):
    """An intervention or a security finding."""

    key: str
    at: float
    session: str
    folder: str
    what: str
    message: str
    block: int | None = None  # The id by which it can be marked.
    verdict: str | None = None


class View(NamedTuple):
    lines: tuple[Line, ...] = ()
    feed: tuple[Item, ...] = ()
    budgets: tuple[tuple[str, str | None], ...] = ()  # Each with its state.
    problem: str = ""
    detail: tuple[str, tuple[str, ...]] = ("", ())  # The opened session's key, and its lines with ANSI styles.
