"""Reading `events.jsonl` back, through the same drivers that read the live run."""

from __future__ import annotations

from typing import NamedTuple

from guardrun.drivers.base import UNREADABLE, Driver
from guardrun.drivers.common.refusals import Refusals
from guardrun.drivers.common.shapes import Json, number, obj, text
from guardrun.drivers.events import Decision, Event, ToolCall
from guardrun.drivers.registry import PROGRAMS
from guardrun.reports.log.records import decision_in, fact_in


class Note(NamedTuple):
    """Something that guard itself did or noticed."""

    text: str


class UserSteered(Note):
    """What the user said to the run, as it arrived. `UserSaid` follows once the model has it."""


class UserStopped(Note):
    """Who stopped the run."""


class Briefed(Note):
    """What a new session was told that it would be held to."""


_NOTES = {"note": Note, "briefing": Briefed, "steer": UserSteered, "stop": UserStopped}


class Entry(NamedTuple):
    time: float | None
    item: Event | Decision | Note
    judged: bool = True  # False for what the agent still sent while it was being stopped.


class LogReader:
    def __init__(self) -> None:
        self.unreadable = 0
        self._driver: Driver | None = None
        self._refusals = Refusals()
        self._stopping = False

    def read(self, record: Json) -> list[Entry]:
        time = number(record.get("t"))
        match record.get("type"):
            case "launch":
                program = PROGRAMS.get(text(record.get("program")))
                self._driver, self._stopping = program.driver() if program else None, False
            case "stopping":
                self._stopping = True
            case "frame" if self._driver and record.get("dir") == "out":
                frame = obj(record.get("frame"))
                if UNREADABLE in frame:
                    self.unreadable += 1
                events = self._driver.receive(text(record.get("channel")), frame)
                return [Entry(time, self._as_replayed(event), not self._stopping) for event in events]
            case "fact":
                if (fact := fact_in(record)) is not None:
                    return [Entry(time, fact)]
                self.unreadable += 1
            case "decision" if decision := decision_in(record):
                self._refusals.add(decision)
                return [Entry(time, decision)]
            case str(kind) if kind in _NOTES:
                return [Entry(time, _NOTES[kind](text(record.get("text"))))]
        return []

    def _as_replayed(self, event: Event) -> Event:
        """Nothing waits in a replay. What was refused is what the log says, whatever another judge would say now."""
        return event._replace(held=False) if isinstance(event, ToolCall) else self._refusals.mark(event)
