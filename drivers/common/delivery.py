"""Getting decisions to the model: a refusal answers the call that is held, and advice waits for the next chance."""

from __future__ import annotations

import re
from collections import deque
from typing import Generic, TypeVar

from guardrun.drivers.common.shapes import REMEMBERED, Json, remember, text
from guardrun.drivers.events import MAIN, Event, ToolCall

UNREADABLE_CALL = "guard could not read this request, because it is too large or malformed. Send a smaller one."
RUN_IS_OVER = "The run is over."
_KEPT = 3  # Advice for one agent. Anything older is stale.
_Request = TypeVar("_Request")


class HeldCalls(Generic[_Request]):
    """The calls that wait for guard, each with the request that its answer must quote."""

    def __init__(self) -> None:
        self._waiting: deque[tuple[ToolCall, _Request]] = deque(maxlen=REMEMBERED)  # A replay releases none.

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def hold(self, events: list[Event], request: _Request) -> list[Event]:
        """The events, with the call among them marked as held."""
        marked = [event._replace(held=True) if isinstance(event, ToolCall) else event for event in events]
        self._waiting.extend((event, request) for event in marked if isinstance(event, ToolCall))
        return marked

    def release(self, call_id: str) -> tuple[ToolCall, _Request]:
        """The oldest of that id: an agent may send none, or use one again."""
        found = next(waiting for waiting in self._waiting if waiting[0].id == call_id)
        self._waiting.remove(found)
        return found


def has_call(events: list[Event]) -> bool:
    return any(isinstance(event, ToolCall) for event in events)


class Mailbox:
    """Advice, and the user's words to the main agent, that wait for an answer that can carry them."""

    def __init__(self) -> None:
        self._advice: dict[str, list[str]] = {}
        self._users_words: list[str] = []  # Unlike advice, they never go stale.
        self._last_taken: list[str] = []

    @property
    def users_words_waiting(self) -> int:
        return len(self._users_words)

    def add_users_words(self, words: str) -> None:
        self._users_words.append(words)

    def add(self, agent: str, advice: str) -> None:
        remember(self._advice, agent, [*self._advice.get(agent, []), advice][-_KEPT:])

    def take(self, agent: str) -> str:
        advice = self._advice.pop(agent, [])
        if agent != MAIN:
            return paragraphs(*advice)
        words, self._users_words = self._users_words, []
        self._last_taken = words or self._last_taken
        return paragraphs(*advice, *words)

    def put_back(self) -> None:
        """The agent would not accept the user's words that were taken last."""
        self._users_words, self._last_taken = self._last_taken + self._users_words, []


class Briefing:
    """The briefing, for agents that keep it in the conversation: it is due in a new session and after a compaction."""

    def __init__(self, words: str = "", *, resumed: bool = False) -> None:
        self._words, self._is_due = words, not resumed

    def take(self, payload: Json) -> str:
        """What to add to the answer to a hook that comes before a model request."""
        if payload.get("agent_id") or not (self._is_due or payload.get("source") == "compact"):
            return ""
        self._is_due = False
        return self._words


def paragraphs(*texts: str | None) -> str:
    return "\n\n".join(filter(None, texts))


def hook_output(event: str, *, deny: str | None = None, context: str = "") -> Json:
    """The answer to a hook, in the shape that Claude Code introduced and others took up."""
    output: Json = {}
    if deny is not None:
        output |= {"permissionDecision": "deny", "permissionDecisionReason": deny}
    if context:
        output["additionalContext"] = context
    return {"hookSpecificOutput": {"hookEventName": event, **output}} if output else {}


def hook_event(frame: Json) -> str:
    """Which hook is waiting, even if its payload is unreadable."""
    from guardrun.drivers.base import UNREADABLE  # Installed hooks import this module, and have no need of that one.

    found = re.search(r'"hook_event_name":\s*"(\w+)"', text(frame.get("head"))) if UNREADABLE in frame else None
    return found[1] if found else text(frame.get("hook_event_name"))
