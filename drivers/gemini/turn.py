"""How Gemini CLI's one turn ended. It also says "success" after its loop breaker, a hook's stop or a full context."""

from __future__ import annotations

from guardrun.drivers.common import failures
from guardrun.drivers.common.shapes import Json, obj, text
from guardrun.drivers.events import Event, Outcome, TurnEnded

_NO_LOGIN = 41
_TURN_LIMIT = TurnEnded(Outcome.AGENT_STOPPED, detail="Gemini CLI reached its own turn limit.")
_LOOPED = TurnEnded(Outcome.AGENT_STOPPED, detail="Gemini CLI's own loop breaker ended the turn.", looped=True)
_CUT_SHORT = TurnEnded(
    Outcome.AGENT_STOPPED,
    detail="Gemini CLI stopped before the model's last word, as it does when its context is full or a hook says so.",
)


class Turn:
    def __init__(self) -> None:
        self._answer: str | None = None  # Of the latest request, once the transcript has it.
        self._may_be_last = False  # The latest request has led to no call.
        self._concluded = self.is_over = False
        self._failure: TurnEnded | None = None
        self._hooks_reason = ""  # Since the latest request.

    def requesting(self) -> None:
        self._answer, self._may_be_last, self._concluded = None, True, False
        self._hooks_reason = ""

    def answered(self, said: str, *, with_calls: bool) -> None:
        self._answer, self._may_be_last = said, not with_calls

    def concluded(self, all_said: str) -> None:
        self._concluded = self._may_be_last
        self._answer = all_said if self._answer is None else self._answer

    def warned(self, message: str, *, fatal: bool) -> None:
        if message.startswith("Loop detected"):
            self._failure = _LOOPED
        elif message.startswith("Agent execution blocked: "):
            self._hooks_reason = message.partition(": ")[2]
        elif fatal:
            self._failure = _failed(message)

    def result(self, frame: Json) -> list[Event]:
        if frame.get("status") != "success":
            message = text(obj(frame.get("error")).get("message"))
            self._failure = _failed(message) if message or not self._failure else self._failure
        return self._end()

    def exited(self, code: object) -> list[Event]:
        if self.is_over:
            return []
        if code == _NO_LOGIN:
            return [TurnEnded(Outcome.AUTH_FAILED, detail="it has no API key or login that works without a terminal")]
        # After much output it can exit before its result is written.
        return self._end() if code == 0 and (self._concluded or self._failure) else []

    def _end(self) -> list[Event]:
        self.is_over = True
        finished = TurnEnded(Outcome.FINISHED, self._answer or "")
        by_hook = _CUT_SHORT._replace(detail=f"A hook of yours stopped Gemini CLI: {self._hooks_reason}")
        cut_short = by_hook if self._hooks_reason else _CUT_SHORT
        return [self._failure or (finished if self._concluded else cut_short)]


def _failed(message: str) -> TurnEnded:
    return _TURN_LIMIT if "session turns" in message else failures.failed(message)
