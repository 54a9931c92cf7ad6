"""Gemini CLI's installed hooks. They carry no call id and name no agent."""

from __future__ import annotations

import os
from collections.abc import Mapping

from guardrun.drivers.common.attribution import CallAttribution, fingerprint
from guardrun.drivers.common.dialect import HOOK_TIMEOUT, Dialect, Site, Transcript
from guardrun.drivers.common.shapes import Json, obj, remember, text
from guardrun.drivers.events import Closing, Event, Kind, Prompted, StepStarted
from guardrun.drivers.gemini.tools import tool_call, tool_result

_EVENTS = ("SessionStart", "BeforeAgent", "BeforeModel", "BeforeTool", "AfterTool", "AfterAgent", "SessionEnd")


class _GeminiSettings(Site):
    program = "gemini"
    events = dict.fromkeys(_EVENTS, ())
    home_variable, home_folder, file_name = "GEMINI_CLI_HOME", ".gemini", "settings.json"
    allows_comments = True
    mcp_name = "settings.json"
    project_note = "Gemini CLI reads a project's hooks only once you have told it to trust the folder."

    def home(self, env: Mapping[str, str]) -> str:
        moved = env.get(self.home_variable)  # It stands for the user's home, not for the folder in it.
        return os.path.join(moved, self.home_folder) if moved else super().home(env)

    def handler(self, event: str, command: str) -> Json:
        return {"type": "command", "name": "guard", "command": command, "timeout": HOOK_TIMEOUT * 1000}

    def switched_off(self, settings: Json) -> str | None:
        config = obj(settings.get("hooksConfig"))
        if isinstance(disabled := config.get("disabled"), list) and "guard" in disabled:
            return "hooksConfig.disabled"
        return "hooksConfig.enabled = false" if config.get("enabled") is False else None


class _Gemini(Dialect):
    harness = "gemini"
    sites = (_GeminiSettings(),)
    prompt_event, call_event, result_event, closing_event = "BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent"
    advice_events = ("AfterTool",)
    names_subagents = False

    def recognises(self, payload: Json) -> bool:
        return "timestamp" in payload or text(payload.get("hook_event_name")).startswith(("Before", "After"))

    def read(self, payload: Json, notes: Json, transcript: Transcript) -> list[Event]:
        crew = CallAttribution(notes)
        unanswered: dict[str, str] = notes.setdefault("unanswered", {})  # The fingerprint of each call, by its id.
        call = tool_call("", payload.get("tool_name"), payload.get("tool_input"), "")
        match payload.get("hook_event_name"):
            case "BeforeAgent":
                unanswered.clear()
                return [*crew.disband(), Prompted(text(payload.get("prompt")))]
            case "BeforeModel":
                return [StepStarted(next(iter(crew.subagents), ""))]
            case "BeforeTool":
                notes["calls"] = notes.get("calls", 0) + 1
                call = crew.attributed(call._replace(id=f"call-{notes['calls']}"))
                remember(unanswered, call.id, fingerprint(call))
                return [call, *crew.join(call.id)] if call.kind is Kind.SUBAGENT else [call]
            case "AfterTool":
                # The latest: an equal call before it may be one that the user declined, which is never answered.
                wanted = fingerprint(call)
                call_id = next((key for key, found in reversed(unanswered.items()) if found == wanted), "")
                unanswered.pop(call_id, None)
                return [*crew.leave(call_id), tool_result(call._replace(id=call_id), obj(payload.get("tool_response")))]
            case "AfterAgent":
                return [Closing(_latest(text(payload.get("prompt_response")), notes))]
        return []

    def refused(self, call_id: str, notes: Json) -> None:
        notes["unanswered"].pop(call_id, None)

    def answer(self, event: str, *, deny: str | None, advice: str, notice: str, halt: bool) -> Json:
        ending = {"continue": False, "stopReason": deny} if halt else {}
        return super().answer(event, deny=deny, advice=advice, notice=notice, halt=halt) | ending

    def _refusal(self, event: str, reason: str) -> Json:
        return {"decision": "deny", "reason": reason}

    def shell_exchange(self, call_id: str, command: str, output: str) -> tuple[Json, Json]:
        call = {"tool_name": "run_shell_command", "tool_input": {"command": command}}
        return call, call | {"tool_response": {"llmContent": f"Output: {output}"}}


def _latest(response: str, notes: Json) -> str:
    """The newest answer in a response. After a refused answer, the response still begins with that answer."""
    length, tail = notes.get("said", (0, ""))
    notes["said"] = len(response), response[-100:]
    return response[length:] if len(response) > length and response[:length].endswith(tail) else response


DIALECT = _Gemini()
