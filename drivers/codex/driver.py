"""`codex exec --json`. Hooks carry calls, steps and tokens; the stream text and endings; transcripts exit codes."""

from __future__ import annotations

import signal

from guardrun.drivers.base import (
    HOOK,
    STDOUT,
    TICKET,
    UNREADABLE,
    Answer,
    Command,
    Enforcement,
    Follow,
    Fragment,
    Launch,
    LaunchRequest,
    Signal,
)
from guardrun.drivers.codex import launch, records
from guardrun.drivers.codex.calls import CodexCalls
from guardrun.drivers.codex.quota import rate_limits
from guardrun.drivers.codex.settings import McpServers, mcp_servers
from guardrun.drivers.codex.subagents import Subagents
from guardrun.drivers.codex.tools import KINDS, tool_call
from guardrun.drivers.common import failures
from guardrun.drivers.common.delivery import (
    RUN_IS_OVER,
    UNREADABLE_CALL,
    Briefing,
    HeldCalls,
    Mailbox,
    has_call,
    hook_event,
    hook_output,
    paragraphs,
)
from guardrun.drivers.common.refusals import WANTS_A_PERSON
from guardrun.drivers.common.shapes import Json, count, obj, remember, text
from guardrun.drivers.events import (
    MAIN,
    Alive,
    Compacted,
    Event,
    Kind,
    SessionStarted,
    StepStarted,
    Unguarded,
    Unrecognised,
)

_TRANSCRIPT = "transcript:"  # Followed by the agent, since each has a file of its own.
_KNOWN = {"thread.started", "turn.started", "turn.completed", "turn.failed", "error"}
_SILENT = (
    "Codex is working without calling guard's hooks. "
    "Check that no argument or managed policy turns hooks off, and use the tested version."
)


class CodexDriver:
    def __init__(self) -> None:
        self._stream = records.Stream()
        self._calls = CodexCalls()
        self.mailbox = Mailbox()
        self._briefing = Briefing()
        self._hook: Json | None = None  # Waits for `respond`.
        self._held = HeldCalls[Json]()
        self._hooks_heard = self._call_heard = self._request_heard = self._cancelled = False
        self._servers = McpServers([], [])
        self._is_confined = False
        self._subagents = Subagents()
        self._leaving = False  # The main agent has given its last answer.
        self._stop_ticket: int | None = None
        self._retrying: dict[str, bool] = {}
        self._unmetered: dict[str, None] = {}  # The agents whose latest request has not reported its tokens.
        self._last_caller = MAIN
        self._interrupt_after: str | None = None  # The agent whose tokens a cancel waits for.

    @property
    def enforcement(self) -> Enforcement:
        return Enforcement(deny=self._hooks_heard, steer=self._hooks_heard, metering=self._request_heard)

    def launch(self, task: LaunchRequest) -> Launch:
        self._briefing = Briefing(task.briefing, resumed=task.resume)
        self._servers = mcp_servers(task.surroundings("codex"))
        self._is_confined = task.confined
        return launch.launch(task, self._servers)

    def receive(self, channel: str, frame: Json) -> list[Event]:
        if channel == HOOK:
            self._hooks_heard = True
            events = self._hooked(frame, text(frame.get("agent_id")))
            if has_call(events):
                return self._held.hold(events, frame)
            self._hook = frame
            return events
        if channel.startswith(_TRANSCRIPT):
            return self._recorded(obj(frame.get("payload")), channel.removeprefix(_TRANSCRIPT))
        return self._streamed(frame) if channel == STDOUT and UNREADABLE not in frame else []

    def respond(self) -> list[Command]:
        frame, self._hook = self._hook, None
        if frame and frame.get("hook_event_name") == "Stop" and self._stop_ticket is None:
            self._stop_ticket, frame = count(frame.get(TICKET)), None
        commands = self._answer(frame, None) if frame else []
        # Codex would exit now and abort its subagents. It waits for this hook, so they get to finish.
        if self._stop_ticket is not None and not self._subagents.count:
            commands.append(Answer(self._stop_ticket))
            self._stop_ticket = None
        if self._interrupt_after is not None and self._interrupt_after not in self._unmetered:
            commands.append(Signal(signal.SIGINT))
            self._interrupt_after = None
        return commands

    def resolve(self, call_id: str, refusal: str | None) -> list[Command]:
        call, frame = self._held.release(call_id)
        if refusal is None and self._servers.wants_a_person(call.tool, has_sandbox=not self._is_confined):
            refusal = WANTS_A_PERSON
        return self._answer(frame, refusal)

    def _answer(self, frame: Json, reason: str | None) -> list[Command]:
        event = hook_event(frame)
        if self._cancelled and event == "PreModelRequest":
            return []  # Codex waits for this hook, so the request is never sent.
        agent, commands = text(frame.get("agent_id")), list[Command]()
        if event in ("SessionStart", "SubagentStart") and (path := text(frame.get("transcript_path"))):
            commands.append(Follow(path, _TRANSCRIPT + agent))
        if event == "PreToolUse" and UNREADABLE in frame:
            reason = UNREADABLE_CALL
        elif event == "PreToolUse" and self._cancelled:
            reason = reason or RUN_IS_OVER
        advice = self.mailbox.take(agent) if event in ("PreToolUse", "PostToolUse", "SessionStart") else ""
        briefing = self._briefing.take(frame) if event == "SessionStart" else ""
        # In code mode a refusal is an exception that the model's script may swallow, so it goes in as context too.
        output = hook_output(event, deny=reason, context=paragraphs(briefing, advice, reason))
        return [*commands, Answer(count(frame.get(TICKET)), output or None)]

    def cancel(self) -> list[Command]:
        self._cancelled = True
        # A step's call can come before its tokens, which an interrupt would lose. The call is refused meanwhile.
        if self._held and self._last_caller in self._unmetered:
            self._interrupt_after = self._last_caller
            return []
        return [Signal(signal.SIGINT)]

    def close(self) -> list[Command]:
        return []  # It exits by itself when its one turn ends.

    def background_command(self, call_id: str) -> None:
        return None  # It waits for none after its answer.

    def fragment(self, frame: Json) -> Fragment | None:
        return None  # It sends whole messages only.

    def _streamed(self, frame: Json) -> list[Event]:
        kind, item_kind = text(frame.get("type")), obj(frame.get("item")).get("type")
        if kind not in _KNOWN and not kind.startswith("item."):
            return [Unrecognised(kind)]
        is_tool = item_kind in ("command_execution", "file_change")
        is_work = kind == "turn.completed" or item_kind not in (None, "error")
        if (is_work and not self._hooks_heard) or (is_tool and not self._call_heard):
            return [Unguarded(_SILENT)]
        settled = self._calls.settle(MAIN) if kind == "turn.completed" else []
        return settled + self._stream.read(frame)

    def _hooked(self, frame: Json, agent: str) -> list[Event]:
        match frame.get("hook_event_name"):
            case "SessionStart":
                return [SessionStarted(text(frame.get("session_id")), text(frame.get("model")) or None)]
            case "PreToolUse":
                self._call_heard, self._last_caller = True, agent
                name = text(frame.get("tool_name"))
                return self._calls.asked(
                    tool_call(frame.get("tool_use_id"), name, frame.get("tool_input"), agent), name
                )
            case "PostToolUse":
                spawned = KINDS.get(text(frame.get("tool_name"))) is Kind.SUBAGENT
                return self._calls.returned(frame) + (self._subagents.spawned() if spawned else [])
            case "PreModelRequest":
                return self._requesting(frame, agent)
            case "PostModelRequest":
                self._unmetered.pop(agent, None)
                remember(self._retrying, agent, frame.get("status") == "failed")
                tokens = obj(frame.get("token_usage"))
                return [records.usage_of(tokens, frame.get("model"))] if tokens else []
            case "PostCompact":
                return [Compacted(agent)]
            case "SubagentStart":
                return self._subagents.born(agent)
            case "Stop":
                self._leaving = True
            case "SubagentStop":
                return self._subagent_done(agent)
        return []

    def _requesting(self, frame: Json, agent: str) -> list[Event]:
        self._request_heard = True
        remember(self._unmetered, agent, None)
        if count(frame.get("attempt_number")) > 1 or self._retrying.get(agent):
            return []
        if agent == MAIN:
            self._leaving = False
        step = StepStarted(agent, held=True) if frame.get("kind") == "sampling" else Alive()
        return [*self._subagents.working(agent), *self._calls.settle(agent), step]

    def _recorded(self, payload: Json, agent: str) -> list[Event]:
        match payload.get("type"):
            case "item_completed":
                return self._calls.completed(obj(payload.get("item")))
            case "token_count":
                return records.context_fill(payload, agent) + rate_limits(payload)
            case "function_call" | "custom_tool_call":
                return records.polling(payload, agent)
            case "function_call_output" | "custom_tool_call_output":
                return self._calls.told(payload, agent)
            case "turn_aborted" if self._leaving:
                pass  # Cut off by Codex's exit, so its work is still pending.
            case "task_complete" | "turn_aborted" if agent != MAIN:  # No hook fires for a subagent that fails.
                error = text(obj(payload.get("error")).get("message"))
                return self._subagent_done(agent) + failures.subagent_failed(agent, error)
        return []

    def _subagent_done(self, agent: str) -> list[Event]:
        return self._calls.settle(agent) + self._subagents.done(agent)
