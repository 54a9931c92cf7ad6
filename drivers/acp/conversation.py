"""guard's side of the Agent Client Protocol: open a session, send the prompt, answer requests, and read the ending."""

from __future__ import annotations

import re

from guardrun.drivers.acp import frames
from guardrun.drivers.acp.profile import Advice, Profile
from guardrun.drivers.base import UNREADABLE, CloseInput, Command, LaunchRequest
from guardrun.drivers.common import failures
from guardrun.drivers.common.delivery import paragraphs
from guardrun.drivers.common.refusals import WANTS_A_PERSON
from guardrun.drivers.common.shapes import Json, obj, text
from guardrun.drivers.events import Event, Outcome, TurnEnded

# A request's id says what it was, because a replay has only the answers. That of a load ends in the session's id.
_INITIALIZE, _OPEN, _OPTION, _PROMPT = "initialize", "open:", "option", "prompt"
_LOGIN_NEEDED = -32000
_END_TURN = "end_turn"
_STOPS = {
    "max_tokens": "reached a token limit of its own",
    "max_turn_requests": "reached its own limit on requests",
    "refusal": "ended the turn, because its model refused to go on",
    "cancelled": "cancelled its turn",
}


class AcpConversation:
    _task: LaunchRequest

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self.is_open = False  # Until then, updates only replay the history of a loaded session.
        self.is_cancelled = False
        self._unanswered: Json | None = None  # The latest frame, if it calls for one of guard's.
        self._is_permitted = False  # If that is a permission request.
        self._has_rejected = self._has_prompted = False
        self._is_answer_withheld = False  # The turn has ended, and its prompt is still open.
        self._overtaken = 0  # The prompts that a later one has replaced, and that are still to be answered.
        self._options: list[tuple[str, str]] = []

    def start(self, task: LaunchRequest) -> Command:
        self._task = task
        capabilities = {"_meta": self._profile.extensions} if self._profile.extensions else {}
        params = {"protocolVersion": frames.VERSION, "clientCapabilities": capabilities}
        return frames.request(_INITIALIZE, "initialize", params)

    def receive(self, frame: Json) -> list[Event]:
        if UNREADABLE in frame:
            self._unanswered = _request_in(text(frame.get("head")))
            return []
        if "method" not in frame:
            return self._answered(frame)
        method, params = text(frame["method"]), obj(frame.get("params"))
        if "id" in frame:
            self._unanswered = frame
            if method == frames.PERMISSION:
                self._is_permitted = self._profile.permits(params)
                self._has_rejected |= not self._is_permitted
            return []
        if not self.is_open:
            return []
        if method == frames.UPDATE:
            return self._profile.updated(obj(params.get("update")))
        events = self._profile.notified(method, params)
        if not self._profile.withholds_answer(method, params):
            return events
        ending = self._ending(_END_TURN)
        self._is_answer_withheld = bool(ending)
        if not ending:
            self._overtaken += 1
        return [*events, *ending]

    def respond(self, advice: Advice) -> list[Command]:
        frame, self._unanswered = self._unanswered, None
        if frame is None:
            return []
        if "method" in frame:
            return [frames.reply(frame["id"], self._result_of(frame, advice))]
        return [] if self.is_cancelled else [self._next_request(frame, advice)]

    def cancel(self) -> Command:
        self.is_cancelled = True
        return frames.cancel(self._profile.session_id) if self._has_prompted else CloseInput()

    def close(self) -> list[Command]:
        """An agent does not exit while a prompt is open."""
        return [self.cancel(), CloseInput()] if self._is_answer_withheld else [CloseInput()]

    def _answered(self, frame: Json) -> list[Event]:
        asked, result = text(frame.get("id")), obj(frame.get("result"))
        if asked not in (_INITIALIZE, _OPTION, _PROMPT) and not asked.startswith(_OPEN):
            return []
        if asked == _PROMPT and self._overtaken:
            self._overtaken -= 1
            return []
        self._is_answer_withheld = False
        if "error" in frame:
            return [self._profile.failure or _failure(obj(frame["error"]))]
        if asked == _PROMPT:
            return [*self._profile.concluded(result), *self._ending(text(result.get("stopReason")))]
        if asked == _INITIALIZE and result.get("protocolVersion") != frames.VERSION:
            detail = f"it speaks version {result.get('protocolVersion')} of the Agent Client Protocol, and guard only 1"
            return [TurnEnded(Outcome.AGENT_ERROR, detail=detail)]
        if asked.startswith(_OPEN):
            self.is_open, self._profile.session_id = True, text(result.get("sessionId")) or asked.removeprefix(_OPEN)
        self._unanswered = frame
        return []

    def _ending(self, reason: str) -> list[Event]:
        """Nothing, if the agent is to be prompted again."""
        has_rejected, self._has_rejected = self._has_rejected, False
        if self._profile.failure:
            return [self._profile.failure]
        if reason != _END_TURN:
            how = _STOPS.get(reason, f"stopped for the reason {reason!r}")
            return [TurnEnded(Outcome.AGENT_STOPPED, detail=f"{self._profile.title} {how}")]
        if has_rejected and self._profile.last_word is None:  # It hands the turn back to the person who said no.
            self._unanswered = {"id": _PROMPT}
            return []
        return [self._profile.finished()]

    def _result_of(self, request: Json, advice: Advice) -> Json | None:
        if request["method"] != frames.PERMISSION:
            return self._profile.requested(text(request["method"]), advice)
        kind = None if self.is_cancelled else "allow_once" if self._is_permitted else "reject_once"
        return frames.choice(obj(request.get("params")).get("options"), kind)

    def _next_request(self, answer: Json, advice: Advice) -> Command:
        task, session = self._task, {"sessionId": self._profile.session_id}
        if answer["id"] == _INITIALIZE:
            place = {"cwd": task.cwd, "mcpServers": []}
            if task.resume:
                return frames.request(_OPEN + task.session_id, "session/load", {"sessionId": task.session_id, **place})
            return frames.request(_OPEN, "session/new", place)
        if answer["id"].startswith(_OPEN):
            self._options = list(self._profile.options(task, obj(answer.get("result"))).items())
        if self._options:
            name, value = self._options.pop(0)
            return frames.request(_OPTION, "session/set_config_option", {**session, "configId": name, "value": value})
        words = paragraphs(WANTS_A_PERSON, advice()) if self._has_prompted else self._profile.worded(task.prompt)
        self._has_prompted = True
        return frames.request(_PROMPT, "session/prompt", {**session, "prompt": [{"type": "text", "text": words}]})


def _failure(error: Json) -> TurnEnded:
    data = obj(error.get("data"))
    message = text(data.get("details")) or text(error.get("message")).removeprefix("Internal error: ")
    if data.get("code") == "LOOP_DETECTED":
        return TurnEnded(Outcome.AGENT_STOPPED, detail=message, looped=True)
    if error.get("code") == _LOGIN_NEEDED:
        return TurnEnded(Outcome.AUTH_FAILED, detail=message)
    status = re.match(r"[45]\d\d\b", message)
    return failures.failed(message, int(status[0]) if status else None)


def _request_in(head: str) -> Json | None:
    """A request that cannot be read must still be answered, or the agent waits for ever."""
    found = re.match(r'\{(?:"jsonrpc":"2.0",)?"id":(?:(\d{1,15})|"([^"]*)"),"method":', head)
    return found and {"id": int(found[1]) if found[1] else found[2], "method": ""}
