"""Codex's installed hooks. Exit codes and rate limits are only in its transcript."""

from __future__ import annotations

from guardrun.drivers.codex.quota import rate_limits
from guardrun.drivers.codex.tools import tool_call
from guardrun.drivers.common.delivery import hook_output
from guardrun.drivers.common.dialect import HOOK_TIMEOUT, Dialect, Site, Transcript
from guardrun.drivers.common.shapes import Json, count, obj, prose, remember, text
from guardrun.drivers.events import (
    Closing,
    Compacted,
    Event,
    Kind,
    Prompted,
    StepStarted,
    SubagentEnded,
    SubagentStarted,
    ToolResult,
)

_TESTED = (0, 177, 3)
_PARTING_TIMEOUT = 3  # Someone who interrupts or leaves should not be kept waiting.


class _HooksFile(Site):
    program = "codex"
    events = {  # noqa: RUF012 - typed as a Mapping
        **dict.fromkeys(("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"), ()),
        **dict.fromkeys(("PreModelRequest", "PostCompact", "SubagentStart", "SubagentStop"), _TESTED),
        **dict.fromkeys(("Interrupt", "SessionEnd"), _TESTED),
    }
    home_variable, home_folder, file_name, settings_name = "CODEX_HOME", ".codex", "hooks.json", "config.toml"
    mcp_name = "config.toml"
    project_note = "Codex reads a project's hooks only once you have told it to trust the folder."

    def handler(self, event: str, command: str) -> Json:
        timeout = _PARTING_TIMEOUT if event in ("Interrupt", "SessionEnd") else HOOK_TIMEOUT
        return super().handler(event, command) | {"timeout": timeout}

    def trust(self, file: str, event: str, position: tuple[int, int], handler: Json) -> tuple[str, str]:
        from guardrun.drivers.codex.launch import snake_case, trust_hash  # A hook has no need of them.

        return f"{file}:{snake_case(event)}:{position[0]}:{position[1]}", trust_hash(event, handler)

    def switched_off(self, settings: Json) -> str | None:
        return "features.hooks = false" if obj(settings.get("features")).get("hooks") is False else None


class _Codex(Dialect):
    harness = "codex"
    sites = (_HooksFile(),)
    advice_events = ("SessionStart", "PreToolUse", "PostToolUse")

    def recognises(self, payload: Json) -> bool:
        return "/rollout-" in text(payload.get("transcript_path"))

    def read(self, payload: Json, notes: Json, transcript: Transcript) -> list[Event]:
        agent = text(payload.get("agent_id"))
        match payload.get("hook_event_name"):
            case "UserPromptSubmit" if not agent:
                notes["answered"] = False
                return [Prompted(text(payload.get("prompt")))]
            case "PreModelRequest" if payload.get("kind") == "sampling" and count(payload.get("attempt_number")) <= 1:
                # Before the turn's first answer, the transcript's limits may be days old.
                limits = _limits(transcript) if notes.get("answered") else []
                notes["answered"] = True
                return [*_failed_patches(notes, agent, transcript), *limits, StepStarted(agent)]
            case "PreToolUse":
                return _asked(payload, notes, agent)
            case "PostToolUse":
                return [_result(payload, notes, agent, transcript)]
            case "PostCompact":
                return [Compacted(agent)]
            case "SubagentStart" if agent:
                return [SubagentStarted(agent)]
            case "SubagentStop" if agent:
                return [SubagentEnded(agent)]
            case "Stop":
                return [*_limits(transcript), Closing(text(payload.get("last_assistant_message")))]
        return []

    def refused(self, call_id: str, notes: Json) -> None:
        notes.get("patches", {}).pop(call_id, None)

    def _refusal(self, event: str, reason: str) -> Json:
        if event != self.call_event:
            return super()._refusal(event, reason)
        # In code mode a refusal is an exception that the model's script may swallow, so it goes in as context too.
        return hook_output(event, deny=reason, context=reason)


def _asked(payload: Json, notes: Json, agent: str) -> list[Event]:
    call = tool_call(payload.get("tool_use_id"), payload.get("tool_name"), payload.get("tool_input"), agent)
    if call.kind is not Kind.EDIT:
        return [call]
    patches: dict[str, Json] = notes.setdefault("patches", {})
    by_shell = payload.get("tool_name") != call.tool
    if not by_shell:
        for patch in patches.values():
            if patch["agent"] == agent and patch["id"] is None:  # A patch sent through the shell asks twice.
                patch["id"] = call.id
                return []
    remember(patches, call.id, {"agent": agent, "id": None if by_shell else call.id})
    return [call]


def _result(payload: Json, notes: Json, agent: str, transcript: Transcript) -> ToolResult:
    call_id, response = text(payload.get("tool_use_id")), payload.get("tool_response")
    output = response if isinstance(response, str) else prose(obj(response).get("content")) or str(response)
    for first_id, patch in notes.get("patches", {}).items():
        if call_id in (first_id, patch["id"]):
            del notes["patches"][first_id]
            return ToolResult(first_id, output, True, agent)
    if payload.get("tool_name") != "Bash":
        return ToolResult(call_id, output, not obj(response).get("isError"), agent)
    items = (obj(obj(record.get("payload")).get("item")) for record in transcript(call_id))
    item = next((item for item in items if item.get("id") == call_id and "exit_code" in item), None)
    return ToolResult(call_id, output, None if item is None else item["exit_code"] == 0, agent)


def _failed_patches(notes: Json, agent: str, transcript: Transcript) -> list[Event]:
    """A failed result for each of the agent's open patches.

    A patch that does not apply fires no hook, so one that is still open at the next request has failed.
    """
    failed = [call_id for call_id, patch in notes.get("patches", {}).items() if patch["agent"] == agent]
    if not failed:
        return []
    notes["patches"] = {call_id: patch for call_id, patch in notes["patches"].items() if call_id not in failed}
    told = prose(obj(next(transcript('_call_output"'), {}).get("payload")).get("output"))[-2000:]
    return [ToolResult(call_id, told, False, agent) for call_id in failed]


def _limits(transcript: Transcript) -> list[Event]:
    return rate_limits(obj(next(transcript('"type":"token_count"'), {}).get("payload")))


DIALECT = _Codex()
