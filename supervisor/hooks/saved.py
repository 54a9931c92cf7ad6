"""What one hook of a session leaves for the next."""

from __future__ import annotations

import json
from typing import Any

from guardrun.drivers.common.shapes import Json, count, obj, text

VERSION = 1


class Ticket:
    """The id of an intervention, which it gets only as it is saved."""

    def __init__(self, number: int = 0) -> None:
        self.number = number


class Advice:
    """A message that waits for a hook whose answer the model reads."""

    def __init__(self, ticket: Ticket, agent: str, detector: str, message: str) -> None:
        self.ticket, self.agent, self.detector, self.message = ticket, agent, detector, message


class HookState:
    """All of it is redacted. The keys are stored: never change one."""

    def __init__(self, stored: str | None) -> None:
        """`stored` is what `dump` gave. A text that is damaged, or of another version, is a fresh start."""
        saved = _parsed(stored)
        self.scope = text(saved.get("scope"))  # Where the hooks that serve the session are installed.
        self.settings: Json | None = saved.get("settings")  # As `freeze` gives them.
        self.judge: Json | None = saved.get("judge")
        self.notes = obj(saved.get("notes"))  # The dialect's own.
        self.advice = [Advice(Ticket(number), *rest) for number, *rest in saved.get("advice", [])]
        self.mode: list[Any] | None = saved.get("mode")  # The user's choice, as the judge was last told it.
        self.warned: list[int] = saved.get("warned", [])  # The budget's windows that the model has been told of.
        self.prepaid = count(saved.get("prepaid"))  # Requests that subagents were charged as they started.
        self.stopped: str | None = saved.get("stopped")  # Why the kill switch is on.
        self.defied = count(saved.get("defied"))  # The calls that it has refused.
        self.correction: str | None = saved.get("correction")  # The gate's, which may come back as a prompt.
        self.last_words = text(saved.get("last_words"))

    def dump(self) -> str:
        saved = {
            "version": VERSION,
            "scope": self.scope,
            "settings": self.settings,
            "judge": self.judge,
            "notes": self.notes,
            "advice": [[each.ticket.number, each.agent, each.detector, each.message] for each in self.advice],
            "mode": self.mode,
            "warned": self.warned,
            "prepaid": self.prepaid,
            "stopped": self.stopped,
            "defied": self.defied,
            "correction": self.correction,
            "last_words": self.last_words,
        }
        return json.dumps(saved, separators=(",", ":"))


def _parsed(stored: str | None) -> Json:
    try:
        saved = obj(json.loads(stored or "{}"))
    except ValueError:
        return {}
    return saved if saved.get("version") == VERSION else {}
