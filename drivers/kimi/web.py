"""Kimi Code as a private `kimi web`: prompts go over REST, events come on a WebSocket, and a hook holds each call."""

from __future__ import annotations

import signal
from urllib.parse import quote

from guardrun.drivers.base import (
    DISCONNECTED,
    HOOK,
    HTTP,
    SOCKET,
    TICKET,
    UNREADABLE,
    Answer,
    BackgroundCommand,
    Command,
    Disconnect,
    Enforcement,
    Fragment,
    HttpRequest,
    Launch,
    LaunchRequest,
    Publish,
    Signal,
)
from guardrun.drivers.common import failures
from guardrun.drivers.common.delivery import RUN_IS_OVER, UNREADABLE_CALL, HeldCalls, Mailbox, hook_output
from guardrun.drivers.common.shapes import Json, count, obj, text
from guardrun.drivers.events import MAIN, Event, Outcome, SessionStarted, TurnEnded, Unguarded
from guardrun.drivers.kimi import web_launch
from guardrun.drivers.kimi.users_hooks import REFUSED
from guardrun.drivers.kimi.web_events import WebEvents, agent_of

PROTOCOL = 2
_ESSENTIAL = {
    "config": "read its configuration",
    "create": "create a session",
    "load": "load the session",
    "prompt": "take the prompt",
}
_SILENT = (
    "Kimi Code started without calling guard's hooks. "
    "One invalid entry under [[hooks]] in its config.toml turns all of them off: correct it."
)
_MODELS = "data.models.*.model"
_FIRST_HOOK = "data.hooks.0.event"
_NO_MODEL = "no model is configured. Run `kimi login`, or name one with --model"


class WebDriver:
    _task: LaunchRequest

    def __init__(self) -> None:
        self._events = WebEvents()
        self.mailbox = Mailbox()
        self._latest: tuple[str, Json] = ("", {})  # Waits for `respond`.
        self._held = HeldCalls[int]()  # With its hook's ticket.
        self._delayed: dict[int, Answer] = {}  # Hooks that wait for a steer or an abort to land.
        self._session = self._model = self._mode = ""
        self._lists_hooks = False
        self._hooks_heard = self._subscribed = self._prompted = self._cancelled = self._aborted = False

    @property
    def enforcement(self) -> Enforcement:
        return Enforcement(deny=self._hooks_heard, steer=self._hooks_heard, metering=self._subscribed)

    def launch(self, task: LaunchRequest) -> Launch:
        self._task = task
        return web_launch.launch(task)

    def receive(self, channel: str, frame: Json) -> list[Event]:
        if channel == HOOK:
            self._hooks_heard = True
            if frame.get("hook_event_name") == "PreToolUse":
                return self._held.hold([self._events.asked(frame)], count(frame.get(TICKET)))
            if frame.get("hook_event_name") == REFUSED:
                self._events.refused(text(obj(frame.get("call")).get("tool_call_id")))
        self._latest = (channel, frame)
        if channel == HTTP:
            return self._replied(frame)
        return self._published(frame) if channel == SOCKET and UNREADABLE not in frame else []

    def respond(self) -> list[Command]:
        (channel, frame), self._latest = self._latest, ("", {})
        if channel == HOOK:
            return self._answer_hook(count(frame.get(TICKET)), None, UNREADABLE_CALL if UNREADABLE in frame else None)
        if channel == HTTP:
            return self._follow_reply(frame)
        return self._follow_message(text(frame.get("type")), obj(frame.get("payload"))) if channel == SOCKET else []

    def resolve(self, call_id: str, refusal: str | None) -> list[Command]:
        call, ticket = self._held.release(call_id)
        return self._answer_hook(ticket, call.agent, refusal)

    def cancel(self) -> list[Command]:
        self._cancelled = True
        return [self._abort()] if self._prompted else self.close()

    def close(self) -> list[Command]:
        self._cancelled = self._aborted = True
        return [*self._refuse_delayed(), Disconnect(), Signal(signal.SIGTERM)]  # It waits for an open WebSocket.

    def background_command(self, call_id: str) -> BackgroundCommand | None:
        task_id, pid = self._events.detached.get(call_id, ("", 0))
        return BackgroundCommand(web_launch.task_output(self._task, self._session, task_id), pid) if pid else None

    def fragment(self, frame: Json) -> Fragment | None:
        payload = obj(frame.get("payload"))
        agent = agent_of(payload)
        match frame.get("type"):
            case "assistant.delta":
                return Fragment(agent, payload, "delta")
            case "thinking.delta":  # Under a name of its own, so that the end of a thought stays out of the answer.
                if "delta" in payload:
                    payload["thought"] = payload.pop("delta")
                return Fragment(agent, payload, "thought")
            case "tool.call.delta":
                return Fragment(agent, payload, "argumentsPart")
            case "turn.step.started" | "turn.step.completed" | "tool.call.started" | "turn.ended":
                return Fragment(agent)
        return None

    def _published(self, frame: Json) -> list[Event]:
        kind, payload = text(frame.get("type")), obj(frame.get("payload"))
        if DISCONNECTED in frame:
            return [self._give_up(f"guard has no connection to its server ({text(frame[DISCONNECTED])})")]
        match kind:
            case "server_hello" if (version := payload.get("protocol_version")) != PROTOCOL:
                problem = f"its server speaks protocol {version}, and guard knows only {PROTOCOL}"
                return [self._give_up(f"{problem}. Upgrade guard, or install the version that it is tested with")]
            case "ack" if not payload.get("accepted"):
                return [self._give_up("it would not send the session's events")]
            case "resync_required":
                return [self._give_up("it dropped events, so guard can no longer follow the session")]
            case "turn.step.started" if not self._hooks_heard:
                return [Unguarded(_SILENT)]
            case "ack":
                self._subscribed = True
                return []
            case "server_hello" | "ping":
                return []
        return self._events.read(kind, payload)

    def _replied(self, reply: Json) -> list[Event]:
        request = text(reply.get("request"))
        if request in _ESSENTIAL and reply.get("code") != 0:  # Its errors come as HTTP 200.
            problem = text(reply.get("error") or reply.get("msg"))
            return [self._give_up(f"it could not {_ESSENTIAL[request]}: {problem}", failures.cause_of(problem))]
        if request == "config" and not (reply.get("model") or reply.get("data.default_model")):
            return [self._give_up(_NO_MODEL, Outcome.AUTH_FAILED)]
        if request == "config":
            self._events.models = obj(reply.get(_MODELS))
        if request == "load":
            alias = text(reply.get("model")) or None
            return [SessionStarted(text(reply.get("session_id")), self._events.model_behind(alias), alias)]
        return []

    def _give_up(self, detail: str, outcome: Outcome = Outcome.AGENT_ERROR) -> TurnEnded:
        self._cancelled = True
        return TurnEnded(outcome, detail=detail)

    def _follow_message(self, kind: str, payload: Json) -> list[Command]:
        match kind:
            case "ping":
                return [Publish({"type": "pong", "payload": payload})]
            case "turn.started" if self._cancelled:  # A queued prompt or a task's news starts one after an abort.
                return [self._abort()]
            case "server_hello" if not self._cancelled:
                tag = {"request": "config", "model": self._task.model}
                return [_request(tag, "/config", None, "data.default_model", _FIRST_HOOK, _MODELS)]
            case "ack" if not self._cancelled and not self._prompted:
                self._prompted = True
                return [self._submit({"request": "prompt"}, self._task.prompt)]
            case "event.approval.requested":  # In auto mode, only the user's own settings can make it ask.
                is_known = self._events.knows(text(payload.get("tool_call_id")))
                passed = is_known and self._mode == "manual" and not self._cancelled
                path = self._path(f"/approvals/{quote(text(payload.get('approval_id')))}")
                return [_request({"request": "approve"}, path, {"decision": "approved" if passed else "rejected"})]
        return []

    def _follow_reply(self, reply: Json) -> list[Command]:
        request, ticket = reply.get("request"), count(reply.get("ticket"))
        if request == "abort":
            self._aborted = True
            return self._refuse_delayed()
        if self._cancelled:
            return []
        match request:
            case "config":
                self._model = self._task.model or text(reply.get("data.default_model"))
                self._lists_hooks = bool(reply.get(_FIRST_HOOK))
                if self._task.resume:
                    return [self._load(self._task.session_id)]
                return [_request({"request": "create"}, "/sessions", {"metadata": {"cwd": self._task.cwd}}, "data.id")]
            case "create":
                return [self._load(text(reply.get("data.id")))]
            case "load":
                return [Publish({"type": "subscribe", "id": "1", "payload": {"session_ids": [self._session]}})]
            case "queue" if prompt_id := text(reply.get("data.prompt_id")):
                path = self._path(f"/prompts/{quote(prompt_id)}:steer")
                return [_request({"request": "steer", "ticket": ticket}, path, {})]
            case "queue" | "steer" if ticket in self._delayed:
                if request == "queue" and reply.get("from_user"):
                    self.mailbox.put_back()
                return [self._delayed.pop(ticket)]
        return []

    def _answer_hook(self, ticket: int, caller: str | None, reason: str | None) -> list[Command]:
        self._delayed[ticket] = Answer(ticket, hook_output("PreToolUse", deny=reason) or None)
        if self._cancelled:  # A refusal before the abort has landed would start another request.
            return self._refuse_delayed() if self._aborted else []
        # While the main agent's call is held its turn cannot end, so a steer is sure to join the next request.
        from_user = {"from_user": True} if self.mailbox.users_words_waiting else {}
        if caller == MAIN and (advice := self.mailbox.take(MAIN)):
            return [self._submit({"request": "queue", "ticket": ticket, **from_user}, advice)]
        return [self._delayed.pop(ticket)]

    def _refuse_delayed(self) -> list[Command]:
        held, self._delayed = self._delayed.values(), {}
        return [Answer(ticket, frame or hook_output("PreToolUse", deny=RUN_IS_OVER)) for ticket, frame in held]

    def _load(self, session: str) -> HttpRequest:
        """Only a session that is in memory can be subscribed to."""
        self._session = session
        return _request({"request": "load", "session_id": session, "model": self._model}, self._path("/status"), None)

    def _submit(self, tag: Json, prompt: str) -> HttpRequest:
        # `yolo` would still ask a person about risky commands. Guard's hook does the approving. Where that may be off,
        # each call must wait for an approval, or the first could run before the abort has landed.
        self._mode = "auto" if self._lists_hooks or self._hooks_heard else "manual"
        body = {"content": [{"type": "text", "text": prompt}], "model": self._model, "permission_mode": self._mode}
        return _request(tag, self._path("/prompts"), body, "data.prompt_id")

    def _abort(self) -> HttpRequest:
        return _request({"request": "abort"}, self._path(":abort"), {})

    def _path(self, rest: str) -> str:
        return f"/sessions/{quote(self._session)}{rest}"


def _request(tag: Json, path: str, body: Json | None, *fields: str) -> HttpRequest:
    return HttpRequest(tag, web_launch.API + path, body, ("code", "msg", *fields))
