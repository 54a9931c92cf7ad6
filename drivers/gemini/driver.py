"""Gemini CLI, headless. Hooks carry steps and calls; transcripts tokens and who is calling; the stream text."""

from __future__ import annotations

import os
import signal

from guardrun.drivers.base import (
    EXIT,
    HOOK,
    STDERR,
    STDOUT,
    TICKET,
    UNREADABLE,
    Answer,
    Command,
    Enforcement,
    Follow,
    FollowFolder,
    Fragment,
    Launch,
    LaunchRequest,
    Signal,
)
from guardrun.drivers.common.delivery import (
    RUN_IS_OVER,
    UNREADABLE_CALL,
    HeldCalls,
    Mailbox,
    has_call,
    hook_event,
    hook_output,
)
from guardrun.drivers.common.shapes import Json, count, text
from guardrun.drivers.events import MAIN, Event, Unguarded
from guardrun.drivers.gemini import launch
from guardrun.drivers.gemini.session import GeminiSession

_TRANSCRIPT = "transcript:"  # Followed by the agent, since each has a file of its own.
_STOPPABLE = ("BeforeTool", "BeforeModel")  # The answer to these can end the turn.
_SILENT = (
    "Gemini CLI started without calling guard's hooks. Check that no --extensions argument leaves out `guard-run`,"
    " and that no settings file turns off hooks or extensions."
)


class GeminiDriver:
    def __init__(self) -> None:
        self._session = GeminiSession()
        self.mailbox = Mailbox()
        self._hook: Json | None = None  # Waits for `respond`.
        self._held = HeldCalls[Json]()
        self._hooks_heard = self._request_heard = self._cancelled = False

    @property
    def enforcement(self) -> Enforcement:
        return Enforcement(deny=self._hooks_heard, steer=self._hooks_heard, metering=self._request_heard)

    def launch(self, task: LaunchRequest) -> Launch:
        return launch.launch(task)

    def receive(self, channel: str, frame: Json) -> list[Event]:
        if channel == HOOK:
            return self._hooked(frame)
        if channel.startswith(_TRANSCRIPT):
            return self._session.recorded(frame, channel.removeprefix(_TRANSCRIPT))
        if channel == STDERR:
            return self._session.complained(text(frame.get("text")))
        if channel == EXIT:
            return self._session.exited(frame.get("code"))
        if channel != STDOUT or UNREADABLE in frame:
            return []
        if frame.get("type") == "init" and not self._hooks_heard:  # It waits for SessionStart before it says this.
            return [Unguarded(_SILENT)]
        return self._session.streamed(frame)

    def respond(self) -> list[Command]:
        frame, self._hook = self._hook, None
        if frame is None:
            return []
        event = hook_event(frame)
        refusal = UNREADABLE_CALL if event == "BeforeTool" else None  # One that could be read is held.
        return [*_transcripts(frame, event), self._answer(frame, self._session.caller, refusal)]

    def resolve(self, call_id: str, refusal: str | None) -> list[Command]:
        call, frame = self._held.release(call_id)
        return [self._answer(frame, call.agent, refusal)]

    def cancel(self) -> list[Command]:
        self._cancelled = True
        if self._held or (self._hook and hook_event(self._hook) in _STOPPABLE):
            return []
        # Interrupted in a model request, it erases the whole turn from its transcript, so nothing could be resumed.
        return [Signal(signal.SIGINT if self._session.runs_tool else signal.SIGKILL)]

    def close(self) -> list[Command]:
        return [] if self._session.is_over else [Signal(signal.SIGKILL)]  # It exits by itself when its turn ends.

    def background_command(self, call_id: str) -> None:
        return None  # It waits for none after its answer.

    def fragment(self, frame: Json) -> Fragment | None:
        if frame.get("type") == "message" and frame.get("role") == "assistant":
            return Fragment(MAIN, frame, "content")
        return Fragment(MAIN) if frame.get("type") in ("tool_use", "error", "result") else None

    def _hooked(self, frame: Json) -> list[Event]:
        self._hooks_heard = True
        if frame.get("hook_event_name") == "BeforeModel":
            self._request_heard = True
        events = self._session.hooked(frame)
        if has_call(events):
            return self._held.hold(events, frame)
        self._hook = frame
        return events

    def _answer(self, frame: Json, agent: str, refusal: str | None) -> Answer:
        return Answer(count(frame.get(TICKET)), self._verdict(hook_event(frame), agent, refusal) or None)

    def _verdict(self, event: str, agent: str, reason: str | None) -> Json:
        if self._cancelled and event in _STOPPABLE:
            return {"continue": False, "stopReason": reason or RUN_IS_OVER}
        if not reason and event != "AfterTool":
            return {}
        advice = self.mailbox.take(agent)
        if reason:  # A refused call has no AfterTool to carry the advice.
            return {"decision": "deny", "reason": f"{reason}\n\n{advice}".strip()}
        return hook_output(event, context=advice)


def _transcripts(frame: Json, event: str) -> list[Command]:
    path = text(frame.get("transcript_path"))
    if not path or event not in ("SessionStart", "BeforeModel"):  # A resumed session moves to its old file between.
        return []
    subagents = os.path.join(os.path.dirname(path), text(frame.get("session_id")))
    return [Follow(path, _TRANSCRIPT + MAIN), FollowFolder(subagents, _TRANSCRIPT)]
