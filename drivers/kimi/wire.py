"""kimi-cli in Wire mode: JSON-RPC lines both ways, with hooks as requests on the same pipes."""

from __future__ import annotations

import re

from guardrun.drivers.base import (
    HOOK_SECONDS,
    STDOUT,
    UNREADABLE,
    CloseInput,
    Command,
    Enforcement,
    Fragment,
    Launch,
    LaunchRequest,
    Send,
)
from guardrun.drivers.common import failures
from guardrun.drivers.common.delivery import UNREADABLE_CALL, HeldCalls, Mailbox
from guardrun.drivers.common.shapes import Json, count, obj, text
from guardrun.drivers.events import (
    MAIN,
    Alive,
    Event,
    Outcome,
    SessionStarted,
    TurnEnded,
    Unguarded,
    Unrecognised,
)
from guardrun.drivers.kimi import wire_launch
from guardrun.drivers.kimi.wire_events import WireEvents, unwrapped

_PROTOCOL = "1.10"
_NO_MODEL, _LOGIN_EXPIRED = -32001, -32004


class WireDriver:
    def __init__(self) -> None:
        self._events = WireEvents(hooked=True)
        self.mailbox = Mailbox()
        self._request: Json | None = None  # Waits for `respond`.
        self._held = HeldCalls[Json]()
        self._prompt: str | None = None  # Sent only once the hook is known to be in place.
        self._briefing = ""  # Only where the system prompt cannot have it, so that it goes in the conversation.
        self._ready = self._cancelled = self._opens_session = False

    @property
    def enforcement(self) -> Enforcement:
        return Enforcement(deny=self._ready, steer=self._ready, metering=self._ready)

    def launch(self, task: LaunchRequest) -> Launch:
        self._prompt = task.prompt
        self._briefing = task.briefing if wire_launch.has_own_agent(task) else ""
        self._opens_session = not task.resume
        hook = {"id": "guard", "event": "PreToolUse", "matcher": "", "timeout": HOOK_SECONDS}
        params = {"protocol_version": _PROTOCOL, "client": {"name": "guard"}, "hooks": [hook]}
        # The reply names no session, so the request's id carries it into the log and back.
        opening = [_call("initialize", params, f"initialize:{task.session_id}")]
        if wire_launch.plans_by_default(task):  # Only a person could take it out of plan mode again.
            opening.insert(0, _call("set_plan_mode", {"enabled": False}))
        return wire_launch.launch(task, opening)

    def receive(self, channel: str, frame: Json) -> list[Event]:
        if channel != STDOUT:
            return []
        if UNREADABLE in frame:
            self._request = _salvaged_request(text(frame.get("head")))
            return []
        params = obj(frame.get("params"))
        match frame.get("method"):
            case "event":
                if params.get("type") == "CompactionEnd" and self._briefing:
                    self.mailbox.add(MAIN, self._briefing)
                return self._events.read(params)
            case "request" if params.get("type") == "HookRequest":
                call = self._events.asked(obj(obj(params.get("payload")).get("input_data")))
                return self._held.hold([call], frame)
            case "request":
                self._request = frame
                return [Alive()]
            case None:
                return self._replied(frame)
        self._request = frame if "id" in frame else None
        return [Unrecognised(str(frame.get("method"))[:100])]

    def respond(self) -> list[Command]:
        frame, self._request = self._request, None
        if frame is None:
            if not self._ready or self._cancelled or self._prompt is None:
                return []
            prompt, self._prompt = self._prompt, None
            return [_call("prompt", {"user_input": self._briefed(prompt)})]
        params = obj(frame.get("params"))
        payload = obj(params.get("payload"))
        match params.get("type"):
            case "HookRequest":  # One that could be read is held.
                return self._answer_hook(frame, UNREADABLE_CALL)
            case "ApprovalRequest" if self._events.knows(text(payload.get("tool_call_id"))) and not self._cancelled:
                return [_reply(frame, {"response": "approve"})]
            case "ApprovalRequest":  # Without feedback, a rejection would end the turn as finished.
                return [
                    _reply(frame, {"response": "reject", "feedback": "guard did not see this call, so it cannot run."})
                ]
            case "QuestionRequest":
                return [_reply(frame, {"answers": {}})]
        error = {"code": -32601, "message": "Nobody is there to answer."}
        return [Send({"jsonrpc": "2.0", "id": frame.get("id"), "error": error})]

    def resolve(self, call_id: str, refusal: str | None) -> list[Command]:
        _, frame = self._held.release(call_id)
        return self._answer_hook(frame, refusal)

    def cancel(self) -> list[Command]:
        self._cancelled = True
        return [_call("cancel", {})] if self._prompt is None else [CloseInput()]

    def close(self) -> list[Command]:
        return [CloseInput()]

    def background_command(self, call_id: str) -> None:
        return None  # It waits for none after its answer.

    def fragment(self, frame: Json) -> Fragment | None:
        if frame.get("method") != "event":
            return Fragment(MAIN) if frame.get("id") == "prompt" else None
        agent, event = unwrapped(obj(frame.get("params")))
        payload = obj(event.get("payload"))
        match event.get("type"):
            case "ContentPart":
                return Fragment(agent, payload, "think" if "think" in payload else "text")
            case "ToolCall":
                return Fragment(agent, obj(payload.get("function")), "arguments", starts=True)
            case "ToolCallPart":
                return Fragment(agent, payload, "arguments_part")
            case "StatusUpdate" | "StepBegin" | "TurnEnd" | "ToolResult":
                return Fragment(agent)
        return None

    def _briefed(self, prompt: str) -> str | list[Json]:
        if not self._briefing or not self._opens_session:
            return prompt
        return [{"type": "text", "text": part} for part in (prompt, f"\n\n<system>{self._briefing}</system>")]

    def _answer_hook(self, frame: Json, refusal: str | None) -> list[Command]:
        reply = _reply(frame, {"action": "block", "reason": refusal} if refusal else {"action": "allow"})
        # A steer during the final answer would add a step. While a call is held, it joins the next one.
        advice = self.mailbox.take(MAIN)
        return [_call("steer", {"user_input": advice}), reply] if advice else [reply]

    def _replied(self, frame: Json) -> list[Event]:
        method, _, session_id = text(frame.get("id")).partition(":")
        result, error = obj(frame.get("result")), obj(frame.get("error"))
        if method not in ("initialize", "prompt"):
            return []
        if error:
            message = text(error.get("message"))
            if error.get("code") in (_NO_MODEL, _LOGIN_EXPIRED):
                return [TurnEnded(Outcome.AUTH_FAILED, detail=message)]
            return [failures.failed(message)]
        if method == "prompt":
            return [self._outcome(text(result.get("status")))]
        self._ready = count(obj(obj(result.get("hooks")).get("configured")).get("PreToolUse")) > 0
        return [SessionStarted(session_id) if self._ready else Unguarded("Kimi did not accept guard's hook.")]

    def _outcome(self, status: str) -> TurnEnded:
        if status == "finished" and not self._events.used_tools:
            return TurnEnded(Outcome.FINISHED, self._events.answer)
        if status == "finished":  # Straight after a tool result, so the model had no last word.
            return TurnEnded(Outcome.AGENT_STOPPED, detail="Kimi's own loop breaker ended the turn.", looped=True)
        if status == "max_steps_reached":
            return TurnEnded(Outcome.AGENT_STOPPED, detail="Kimi reached its own step limit.")
        return TurnEnded(Outcome.AGENT_ERROR, detail=f"Kimi ended the turn as {status or 'unknown'}.")


def _call(method: str, params: Json, request_id: str = "") -> Send:
    return Send({"jsonrpc": "2.0", "id": request_id or method, "method": method, "params": params})


def _reply(frame: Json, result: Json) -> Send:
    return Send({"jsonrpc": "2.0", "id": frame.get("id"), "result": {"request_id": frame.get("id"), **result}})


def _salvaged_request(head: str) -> Json | None:
    """Enough of an unreadable request to answer it."""
    found = re.search(r'"method":\s*"request",\s*"id":\s*"([^"\\]*)",\s*"params":\s*\{\s*"type":\s*"(\w+)"', head)
    return {UNREADABLE: True, "id": found[1], "params": {"type": found[2]}} if found else None
