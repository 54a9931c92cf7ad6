"""The installed hooks of both Kimi programs. They name no agent, show no request, and add nothing to the context."""

from __future__ import annotations

import re
from collections.abc import Mapping

from guardrun.drivers.common.attribution import CallAttribution
from guardrun.drivers.common.dialect import HOOK_TIMEOUT, Dialect, Site, Transcript
from guardrun.drivers.common.shapes import Json, obj, prose, text
from guardrun.drivers.events import Closing, Compacted, Event, Kind, Prompted, StepStarted, ToolResult
from guardrun.drivers.kimi.tools import KINDS, tool_call

_SHARED_EVENTS = (
    *("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure"),
    *("SubagentStart", "SubagentStop", "PostCompact", "Stop", "StopFailure", "SessionEnd"),
)
_CUT_AT = 2000  # Characters of a result that a hook is given.
_BRIEFS_KEPT = 32
_QUOTED = r"""(?:'((?:[^'\\]|\\.)*)'?|"((?:[^"\\]|\\.)*)"?)"""
_PYTHON_REPR = rf"is_error=(True|False) output={_QUOTED}(?: message={_QUOTED})?"


class _Config(Site):
    """A Kimi program's `config.toml`.

    One unknown event name stops kimi-cli from starting, and makes Kimi Code drop every hook.
    """

    file_name = "config.toml"
    has_project_hooks = False

    def handler(self, event: str, command: str) -> Json:
        return {"event": event, "command": command, "timeout": HOOK_TIMEOUT}


class _CodeConfig(_Config):
    program = "kimi-code"
    events = dict.fromkeys(_SHARED_EVENTS, ()) | {"Interrupt": (2, 1)}
    home_variable, home_folder = "KIMI_CODE_HOME", ".kimi-code"


class _WireConfig(_Config):
    program = "kimi-wire"
    events = dict.fromkeys(_SHARED_EVENTS, (1, 28))
    home_variable, home_folder = "KIMI_SHARE_DIR", ".kimi"


class _Kimi(Dialect):
    harness = "kimi"
    sites = (_CodeConfig(), _WireConfig())
    names_subagents = sees_subagent_requests = False

    def recognises(self, payload: Json) -> bool:
        return "client_type" in payload or not {"transcript_path", "tool_use_id"} & payload.keys()

    def transcript_glob(self, payload: Json, env: Mapping[str, str]) -> str:
        site, inside = (self.sites[0], "agents/main/") if "client_type" in payload else (self.sites[1], "")
        return f"{site.home(env).replace('[', '[[]')}/sessions/*/{text(payload.get('session_id'))}/{inside}wire.jsonl"

    def read(self, payload: Json, notes: Json, transcript: Transcript) -> list[Event]:
        crew = CallAttribution(notes)
        # The subagents that have stopped and not yet left. Other hooks, late or a sibling's, can come in between.
        notes["stopping"] = int(notes.get("stopping", 0)) if crew.subagents else 0
        match payload.get("hook_event_name"):
            case "UserPromptSubmit":
                return _prompted(prose(payload.get("prompt")), notes, crew)
            case "PreToolUse":
                return _asked(payload, notes, crew)
            case "PostToolUse" | "PostToolUseFailure":
                notes["in_step"] = False
                return [_result(payload)]
            case "SubagentStart":
                notes["started"], notes["in_step"] = notes.get("started", 0) + 1, False
                return crew.join(f"subagent-{notes['started']}")
            case "SubagentStop" if crew.subagents:
                notes["stopping"] = max(notes["stopping"] - 1, 0)
                notes["background"] = notes.get("background") and len(crew.subagents) > 1
                return crew.leave(crew.subagents[0])
            case "PostCompact":
                return [Compacted(agent) for agent in crew.subagents] or [Compacted()]
            case "Stop" if crew.subagents:
                notes["stopping"] += 1
            case "Stop":
                return [StepStarted(), Closing(_last_words(transcript))]
        return []

    def refused(self, call_id: str, notes: Json) -> None:
        notes["in_step"] = False

    def answer(self, event: str, *, deny: str | None, advice: str, notice: str, halt: bool) -> Json:
        # Anything else would be dropped, or after a prompt be shown to the model as it is.
        reason = {"permissionDecision": "deny", "permissionDecisionReason": deny}
        return {"hookSpecificOutput": {"hookEventName": event, **reason}} if deny else {}

    def shell_exchange(self, call_id: str, command: str, output: str) -> tuple[Json, Json]:
        call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_call_id": call_id}
        return call, call | {"tool_output": output}


def _prompted(prompt: str, notes: Json, crew: CallAttribution) -> list[Event]:
    if crew.subagents and any(brief in prompt for brief in notes.get("briefs", ())):
        return []  # A subagent's task comes through the same hook as the user's.
    if notes["stopping"] and not notes.get("background"):
        notes["stopping"] -= 1
        return []  # Kimi itself asks a subagent for a longer summary.
    notes["in_step"] = False
    if notes.get("background"):
        return [Prompted(prompt)]
    return [*crew.disband(), Prompted(prompt)]


def _asked(payload: Json, notes: Json, crew: CallAttribution) -> list[Event]:
    call = tool_call(payload.get("tool_call_id"), payload.get("tool_name"), payload.get("tool_input"), "")
    if call.kind is Kind.SUBAGENT:
        notes["background"] = notes.get("background") or bool(call.args.get("run_in_background"))
        if brief := text(call.args.get("prompt")).strip()[-80:]:
            notes["briefs"] = [*notes.get("briefs", [])[-_BRIEFS_KEPT:], brief]
    call = crew.attributed(call, main_works=bool(notes.get("background")))
    # Calls with no result between them came from one request.
    in_step, notes["in_step"] = notes.get("in_step"), True
    return [call] if in_step else [StepStarted(call.agent), call]


def _result(payload: Json) -> ToolResult:
    call_id, error = text(payload.get("tool_call_id")), payload.get("error")
    ok = payload.get("hook_event_name") == "PostToolUse"
    output = text(payload.get("tool_output")) or text(obj(error).get("message")) or text(error)
    # What a command printed past the cut is unknown, so two such results may differ.
    is_cut = len(output) >= _CUT_AT and KINDS.get(text(payload.get("tool_name"))) is not Kind.READ
    if found := re.match(_PYTHON_REPR, output) if output.startswith("is_error=") else None:
        ok = found[1] == "False"
        output, message = _unescaped(found[2] or found[3] or ""), _unescaped(found[4] or found[5] or "")
        output = output if ok and output else f"{output}\n{message}".strip()
    background = bool(obj(payload.get("tool_input")).get("run_in_background"))
    return ToolResult(call_id, output, ok, background=background, digest=call_id if is_cut else None)


def _unescaped(literal: str) -> str:
    return literal.encode("latin-1", "backslashreplace").decode("unicode_escape", "replace")


def _last_words(transcript: Transcript) -> str:
    """The agent's closing message, which the Stop hook does not carry."""
    words: list[str] = []
    for record in transcript('"type"'):
        event = obj(record.get("event") or record.get("message"))
        if event.get("type") in ("step.begin", "StepBegin"):
            break
        if event.get("type") in ("content.part", "ContentPart"):
            words.append(text(obj(event.get("part") or event.get("payload")).get("text")))
    return "".join(reversed(words))


DIALECT = _Kimi()
