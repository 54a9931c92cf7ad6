"""Claude Code over two-way stream-json. Hooks are callbacks on the same pipes, so nothing is installed."""

from __future__ import annotations

import glob
import re

from guardrun.drivers.base import (
    HOOK_SECONDS,
    STDOUT,
    UNREADABLE,
    BackgroundCommand,
    CloseInput,
    Command,
    Enforcement,
    Fragment,
    Launch,
    LaunchRequest,
    Send,
)
from guardrun.drivers.claude.messages import Conversation, agent_of
from guardrun.drivers.claude.permissions import UsersPermissions, users_permissions
from guardrun.drivers.claude.status import Status, rate_limit
from guardrun.drivers.claude.tools import DEFERRING, made_in, tool_call
from guardrun.drivers.common.delivery import (
    RUN_IS_OVER,
    UNREADABLE_CALL,
    Briefing,
    HeldCalls,
    Mailbox,
    has_call,
    hook_output,
    paragraphs,
)
from guardrun.drivers.common.refusals import WANTS_A_PERSON
from guardrun.drivers.common.shapes import Json, count, obj, objs, remember, text
from guardrun.drivers.events import (
    MAIN,
    Alive,
    Event,
    Kind,
    Outcome,
    SessionStarted,
    StepStarted,
    SubagentStarted,
    ToolCall,
    TurnEnded,
    TurnStarted,
    Unguarded,
    Unrecognised,
)

_HOOKS = ("UserPromptSubmit", "PreToolUse", "PostToolBatch", "SessionStart")
_FLAGS = (
    *("-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"),
    *("--include-partial-messages", "--forward-subagent-text"),
    f"--disallowedTools={','.join(DEFERRING)}",  # A run ends with its turn, so nothing could wake it.
    *("--permission-prompt-tool", "stdio"),
)
_QUIET = {"command_lifecycle", "keep_alive", "control_cancel_request", "tool_progress"}
_ALLOW = {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow"}}
_ASK_CONTEXT_AT = 100_000  # Asking where it compacts takes seconds and many requests, so short runs never ask.
_SILENT = "Claude Code started without calling guard's hooks. Remove --bare and unset CLAUDE_CODE_SIMPLE."


class ClaudeDriver:
    def __init__(self) -> None:
        self._conversation = Conversation(hooked=True)
        self._status = Status()
        self.mailbox = Mailbox()
        self._briefing = Briefing()
        self._output_files: dict[str, str] = {}  # Of the calls that went into the background.
        self._request: Json | None = None  # Waits for `respond`.
        self._held = HeldCalls[Json]()
        self._hooks_heard = self._streams = False
        self._needs_totals = False  # Messages alone no longer give an exact count, or cost matters.
        self._asked_context = False
        self._cancelled = False
        self._workspace = ""
        self._users = UsersPermissions()
        self._approves_all = self._must_limit_skills = False

    @property
    def enforcement(self) -> Enforcement:
        return Enforcement(deny=self._hooks_heard, steer=self._hooks_heard, metering=self._streams)

    def launch(self, task: LaunchRequest) -> Launch:
        self._needs_totals = task.caps_cost
        self._briefing = Briefing(task.briefing, resumed=task.resume)
        self._users = users_permissions(task.surroundings("claude"))
        self._approves_all, self._must_limit_skills = task.approves_all, not task.approves_all
        session = [f"--resume={task.session_id}"] if task.resume else ["--session-id", task.session_id]
        model = ["--model", task.model] if task.model else []
        hooks = {event: [{"hookCallbackIds": [event], "timeout": HOOK_SECONDS}] for event in _HOOKS}
        return Launch(
            argv=[task.executable, *_FLAGS, "--permission-mode", self._users.mode, *session, *model, *task.agent_args],
            env={**task.env, "CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS": "1"},
            opening=[
                _ask("initialize", hooks=hooks),
                *([_ask("get_usage", request_id="usage_before")] if task.resume else []),
                Send({"type": "user", "message": {"role": "user", "content": task.prompt}}),
            ],
            notes=self._users.notes,
        )

    def receive(self, channel: str, frame: Json) -> list[Event]:
        if channel != STDOUT:
            return []
        if UNREADABLE in frame:
            self._request = _salvaged_request(text(frame.get("head")))
            return []
        return self._translate(frame)

    def _translate(self, frame: Json) -> list[Event]:
        match kind := text(frame.get("type")):
            case "stream_event":
                return self._conversation.stream_event(frame)
            case "assistant":
                if agent_of(frame) != MAIN:
                    self._needs_totals = True
                return self._conversation.assistant(frame)
            case "user":
                self._note_output_file(frame)
                return self._conversation.results(frame)
            case "result":
                return self._conversation.turn_ended(frame)
            case "system":
                return self._system(frame)
            case "control_request":
                return self._requested(frame)
            case "control_response":
                return self._answered(obj(frame.get("response")))
            case "rate_limit_event":
                return rate_limit(frame)
        return [] if kind in _QUIET else [Unrecognised(kind)]

    def respond(self) -> list[Command]:
        frame, self._request = self._request, None
        if self._must_limit_skills and (self._streams or self._conversation.unheard) and frame is None:
            # A skill's inline commands reach no hook. One that the user named in the prompt has had them run by now.
            self._must_limit_skills = False
            return [_ask("apply_flag_settings", settings={"disableSkillShellExecution": True})]
        return self._answer(frame, UNREADABLE_CALL if UNREADABLE in frame else None) if frame else []

    def resolve(self, call_id: str, refusal: str | None) -> list[Command]:
        _, frame = self._held.release(call_id)
        return self._answer(frame, refusal)

    def cancel(self) -> list[Command]:
        self._cancelled = True
        return [_ask("interrupt", cancel_queued=True), _ask("get_usage")]

    def close(self) -> list[Command]:
        # After EOF it would wait for its background shells, then spend another turn on them.
        return [*(_ask("stop_task", task_id=task_id) for task_id in self._status.shells), CloseInput()]

    def background_command(self, call_id: str) -> BackgroundCommand | None:
        path = self._output_files.get(call_id)
        return BackgroundCommand(glob.escape(path)) if path else None

    def fragment(self, frame: Json) -> Fragment | None:
        event = obj(frame.get("event"))
        if event.get("type") == "content_block_delta":
            delta = obj(event.get("delta"))
            field = next((name for name in ("text", "thinking", "partial_json") if name in delta), None)
            return Fragment(agent_of(frame), delta, field) if field else None
        ends = frame.get("type") in ("assistant", "result") or event.get("type") == "content_block_stop"
        return Fragment(agent_of(frame)) if ends else None

    def _note_output_file(self, frame: Json) -> None:
        if path := text(obj(frame.get("tool_use_result")).get("backgroundOutputPath")):
            for result in objs(obj(frame.get("message")).get("content")):
                remember(self._output_files, text(result.get("tool_use_id")), path)

    def _requested(self, frame: Json) -> list[Event]:
        events = self._asked(obj(frame.get("request")))
        if has_call(events):
            return self._held.hold(events, frame)
        self._request = frame
        return events

    def _answer(self, frame: Json, refusal: str | None) -> list[Command]:
        request = obj(frame.get("request"))
        if request.get("subtype") == "can_use_tool":
            return [_reply(frame, self._permission(request, refusal))]
        if request.get("subtype") != "hook_callback":
            error = {"subtype": "error", "request_id": frame.get("request_id"), "error": "Nobody is there to answer."}
            return [Send({"type": "control_response", "response": error})]
        payload = obj(request.get("input"))
        event = text(payload.get("hook_event_name"))
        if event == "PreToolUse":
            allows = refusal is None and not self._cancelled and self._users.may_skip_prompt(payload)
            return [_reply(frame, _ALLOW if allows else hook_output(event, deny=refusal))]
        if self._cancelled:
            return [_reply(frame, {"continue": False})]
        advice = self.mailbox.take(agent_of(payload)) if event in _HOOKS else ""
        briefing = self._briefing.take(payload) if event in ("UserPromptSubmit", "SessionStart") else ""
        return [*self._questions(), _reply(frame, hook_output(event, context=paragraphs(briefing, advice)))]

    def _system(self, frame: Json) -> list[Event]:
        if frame.get("subtype") == "init":  # Sent on every turn, after the UserPromptSubmit hook.
            self._streams = True
            self._workspace = self._workspace or text(frame.get("cwd"))
            session = SessionStarted(text(frame.get("session_id")), text(frame.get("model")) or None)
            return [session, TurnStarted() if self._hooks_heard else Unguarded(_SILENT)]
        if frame.get("key") == "stop-hook-block-cap":
            return [TurnEnded(Outcome.AGENT_STOPPED, detail="A Stop hook refused every attempt to finish.")]
        if frame.get("subtype") == "compact_boundary":
            self._needs_totals = True
        events = self._status.system(frame)
        for event in tuple(events):
            if isinstance(event, SubagentStarted) and not self._streams:  # The prompt named a skill that forks.
                self._needs_totals = True
                remember(self._conversation.unheard, event.agent, None)
                events.append(StepStarted(event.agent))
        return events

    def _asked(self, request: Json) -> list[Event]:
        payload = obj(request.get("input"))
        if request.get("subtype") == "can_use_tool":  # Normally its hook has reported the call already.
            call_id, name = request.get("tool_use_id"), request.get("tool_name")
            return self._report(tool_call(call_id, name, payload, agent_of(request)))
        if request.get("subtype") != "hook_callback":
            return [Unrecognised(f"control_request/{text(request.get('subtype'))}")]
        self._hooks_heard = True
        if not self._streams:  # A skill that forks makes its calls before `init` has named the workspace.
            self._workspace = self._workspace or text(payload.get("cwd"))
        if payload.get("hook_event_name") == "PostToolBatch" and agent_of(payload) in self._conversation.unheard:
            return [StepStarted(agent_of(payload), held=True)]
        if payload.get("hook_event_name") != "PreToolUse":
            return []
        call_id, name = payload.get("tool_use_id"), payload.get("tool_name")
        call = tool_call(call_id, name, payload.get("tool_input"), agent_of(payload))
        return self._report(made_in(text(payload.get("cwd")), call, self._workspace))

    def _report(self, call: ToolCall) -> list[Event]:
        if call.kind is Kind.SUBAGENT:
            remember(self._status.callers, call.id, call.agent)
        return self._conversation.report(call)

    def _answered(self, response: Json) -> list[Event]:
        answer = obj(response.get("response"))
        session = obj(answer.get("session"))
        match response.get("request_id"):
            case "initialize" if response.get("subtype") == "error":
                return [Unguarded(f"Claude Code refused guard's hooks: {text(response.get('error'))}")]
            case "initialize":
                return [Alive()]
            case "usage_before":
                self._conversation.ledger.start_from(session.get("model_usage"), session.get("total_cost_usd"))
            case "get_usage":
                return self._conversation.ledger.session(session.get("model_usage"), session.get("total_cost_usd"))
            case "get_context_usage":
                self._conversation.compacts_at = count(answer.get("autoCompactThreshold")) or None
        return []

    def _questions(self) -> list[Command]:
        questions: list[Command] = [_ask("get_usage")] if self._needs_totals else []
        if not self._asked_context and self._conversation.context_tokens >= _ASK_CONTEXT_AT:
            self._asked_context = True
            questions.append(_ask("get_context_usage"))
        return questions

    def _permission(self, request: Json, reason: str | None) -> Json:
        if reason is None and self._users.wants_a_person(request, approves_all=self._approves_all):
            reason = paragraphs(WANTS_A_PERSON, text(request.get("decision_reason")))
        if reason is None and not self._cancelled:
            return {"behavior": "allow"}  # Without `updatedInput`, the call keeps its original, unredacted bytes.
        return {"behavior": "deny", "message": reason or RUN_IS_OVER}


def _ask(subtype: str, request_id: str = "", **fields: object) -> Send:
    request = {"subtype": subtype, **fields}
    return Send({"type": "control_request", "request_id": request_id or subtype, "request": request})


def _reply(frame: Json, answer: Json) -> Send:
    response = {"subtype": "success", "request_id": frame.get("request_id"), "response": answer}
    return Send({"type": "control_response", "response": response})


def _salvaged_request(head: str) -> Json | None:
    """Enough of an unreadable request to answer it."""

    def field(name: str) -> str:
        found = re.search(rf'"{name}":\s*"([^"\\]*)"', head)
        return found[1] if found else ""

    if field("type") != "control_request":
        return None
    request = {"subtype": field("subtype"), "input": {"hook_event_name": field("callback_id")}}
    return {UNREADABLE: True, "request_id": field("request_id"), "request": request}
