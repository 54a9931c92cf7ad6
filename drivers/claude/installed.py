"""Claude Code's installed hooks."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping

from guardrun.drivers.claude.tools import tool_call
from guardrun.drivers.common.dialect import Dialect, Site, Transcript
from guardrun.drivers.common.shapes import Json, obj, objs, prose, text
from guardrun.drivers.events import (
    Closing,
    Compacted,
    Event,
    Prompted,
    StepStarted,
    SubagentEnded,
    SubagentStarted,
    ToolResult,
)

_TESTED = (2, 1, 358)
_ASKED_KEPT = 64
_OWN_PROMPTS = ("<task-notification>",)  # It starts a turn by itself when background work ends.


class _ClaudeSettings(Site):
    program = "claude"
    events = {  # noqa: RUF012 - typed as a Mapping
        **dict.fromkeys(("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse"), ()),
        **dict.fromkeys(("SubagentStop", "Stop", "SessionEnd"), ()),
        **dict.fromkeys(("PostToolUseFailure", "SubagentStart"), (2, 1)),
        **dict.fromkeys(("PostToolBatch", "StopFailure"), _TESTED),
    }
    home_variable, home_folder, file_name = "CLAUDE_CONFIG_DIR", ".claude", "settings.json"

    def mcp_file(self, env: Mapping[str, str], project: str | None) -> str:
        if project:
            return os.path.join(project, ".mcp.json")
        return os.path.join(env.get(self.home_variable) or os.path.dirname(self.home(env)), ".claude.json")

    def switched_off(self, settings: Json) -> str | None:
        return "disableAllHooks" if settings.get("disableAllHooks") else None


class _Claude(Dialect):
    harness = "claude"
    sites = (_ClaudeSettings(),)
    can_ask = True
    advice_events = ("SessionStart", "PreToolUse", "PostToolUse", "PostToolUseFailure", "PostToolBatch")

    def read(self, payload: Json, notes: Json, transcript: Transcript) -> list[Event]:
        agent, call_id = text(payload.get("agent_id")), text(payload.get("tool_use_id"))
        match payload.get("hook_event_name"):
            case "SessionStart" if payload.get("source") == "compact":
                return [Compacted(agent)]
            case "UserPromptSubmit":
                prompt = text(payload.get("prompt"))
                return [StepStarted()] if prompt.startswith(_OWN_PROMPTS) else [Prompted(prompt), StepStarted()]
            case "PreToolUse":
                notes["asked"] = [*notes.get("asked", [])[-_ASKED_KEPT:], call_id]
                return [tool_call(call_id, payload.get("tool_name"), payload.get("tool_input"), agent)]
            case "PostToolUse":
                return [_result(call_id, payload.get("tool_response"), agent), *_step_unless_batched(notes, agent)]
            case "PostToolUseFailure":
                failure = ToolResult(call_id, text(payload.get("error")), False, agent)
                return [
                    failure._replace(refused=bool(payload.get("is_interrupt"))),
                    *_step_unless_batched(notes, agent),
                ]
            case "PostToolBatch":
                counted, notes["batches"] = notes.pop("counted", False), True
                unasked = _unasked(payload, notes, agent)
                return unasked if counted else [*unasked, StepStarted(agent)]
            case "SubagentStart" if agent:
                return [SubagentStarted(agent), StepStarted(agent)]
            case "SubagentStop" if agent:
                return [SubagentEnded(agent)]
            case "Stop" if not payload.get("background_tasks"):
                return [Closing(text(payload.get("last_assistant_message")))]
        return []

    def answer(self, event: str, *, deny: str | None, advice: str, notice: str, halt: bool) -> Json:
        ending = {"continue": False, "stopReason": deny} if halt else {}
        return super().answer(event, deny=deny, advice=advice, notice=notice, halt=halt) | ending

    def shell_exchange(self, call_id: str, command: str, output: str) -> tuple[Json, Json]:
        call, result = super().shell_exchange(call_id, command, output)
        return call, result | {"tool_response": {"stdout": output, "stderr": ""}}


def _step_unless_batched(notes: Json, agent: str) -> list[Event]:
    """A step for this result, unless its batch will give one.

    A request follows each batch of results. Older versions report no batches, so there each result counts.
    """
    if notes.get("batches"):
        return []
    notes["counted"] = True
    return [StepStarted(agent)]


def _unasked(batch: Json, notes: Json, agent: str) -> list[Event]:
    """The calls in a batch that no hook asked about, with their results.

    A call that fails validation, such as an edit of text that is not there, reaches no other hook.
    """
    events: list[Event] = []
    for entry in objs(batch.get("tool_calls")):
        call = tool_call(entry.get("tool_use_id"), entry.get("tool_name"), entry.get("tool_input"), agent)
        output = prose(entry.get("tool_response"))
        if call.id not in notes.get("asked", ()) and output.startswith("<tool_use_error>"):
            events += [call, ToolResult(call.id, output, False, agent)]
    return events


def _result(call_id: str, response: object, agent: str) -> ToolResult:
    details = obj(response)
    if "stdout" in details:
        output = "\n".join(filter(None, [text(details["stdout"]), text(details.get("stderr"))]))
    else:
        content = obj(details.get("file")).get("content") or details.get("content") or details.get("filenames")
        listed = "\n".join(map(text, content)).strip() if isinstance(content, list) else ""
        output = prose(response) or prose(content) or listed or json.dumps(_without_timing(details))
    return ToolResult(call_id, output, True, agent, bool(details.get("backgroundTaskId") or details.get("taskId")))


def _without_timing(details: Json) -> Json:
    return {key: value for key, value in details.items() if not key.startswith("duration")}


DIALECT = _Claude()
