"""Pairing calls with results. Codex's hooks have no exit code and miss failed patches; its transcript has both."""

from __future__ import annotations

from guardrun.drivers.codex.records import output_of, succeeded
from guardrun.drivers.codex.refusals import NEEDS_APPROVAL, is_stopped_by_sandbox, refusals_in
from guardrun.drivers.common.shapes import Json, obj, prose, remember, text
from guardrun.drivers.events import Event, Kind, ToolCall, ToolResult


class CodexCalls:
    def __init__(self) -> None:
        self._open: dict[str, ToolCall] = {}
        self._aliases: dict[str, str] = {}
        self._outputs: dict[str, str] = {}  # Of shell calls whose exit code has not reached the transcript yet.
        self._last_output: dict[str, str] = {}  # By agent: what its model was last told.
        self._recent: dict[str, None] = {}  # The calls that were asked about since their agent's last request.

    def asked(self, call: ToolCall, native_name: str) -> list[Event]:
        if native_name == "apply_patch":
            # A patch sent through the shell asks twice, under two ids.
            patch = text(call.args.get("command")).strip()
            for earlier in self._open.values():
                if self._aliases.get(earlier.id) == earlier.id and earlier.args.get("command") == patch:
                    del self._aliases[earlier.id]
                    remember(self._aliases, call.id, earlier.id)
                    return []
        elif call.kind is Kind.EDIT:
            remember(self._aliases, call.id, call.id)
        remember(self._open, call.id, call)
        remember(self._recent, call.id, None)
        return [call]

    def returned(self, payload: Json) -> list[Event]:
        call_id, response = text(payload.get("tool_use_id")), payload.get("tool_response")
        call = self._open.get(self._aliases.get(call_id, call_id))
        if call is None:
            return []
        output = response if isinstance(response, str) else str(response)
        if call.kind is Kind.SHELL:
            remember(self._outputs, call.id, output)
            return []
        return self._close(call, output, ok=not (isinstance(response, dict) and response.get("isError")))

    def completed(self, item: Json) -> list[Event]:
        item_id = text(item.get("id"))
        call = self._open.get(self._aliases.get(item_id, item_id))
        if call is None:
            return []
        if (error := text(obj(item.get("error")).get("message"))).startswith(NEEDS_APPROVAL):
            return self._close(call, error, ok=False, refused=True)
        if item.get("type") not in ("CommandExecution", "FileChange"):
            return []
        return self._close(call, output_of(item), ok=succeeded(item))

    def told(self, response_item: Json, agent: str) -> list[Event]:
        """Close the calls that never started, which only what the model is told gives away."""
        told = prose(response_item.get("output"))
        remember(self._last_output, agent, told[-2000:])
        events: list[Event] = []
        for reason in refusals_in(told):
            if call := self._refused_call(text(response_item.get("call_id")), reason, agent):
                events += self._close(call, reason, ok=False, refused=True)
        return events

    def _refused_call(self, call_id: str, reason: str, agent: str) -> ToolCall | None:
        """The calls of a script have ids of their own. A refusal ends the script, so it is likely of the last."""
        recent = [self._open[each] for each in self._recent if each in self._open and each not in self._outputs]
        calls = [call for call in recent if call.agent == agent]
        named = [call for call in calls if call.id == call_id]
        quoted = [call for call in calls if (command := text(call.args.get("command"))) and command in reason]
        return next(reversed(named or quoted or calls), None)

    def settle(self, agent: str) -> list[Event]:
        """Close the agent's open calls.

        The agent has moved on, so what is still open has failed, unless it is a command that still runs.
        """
        events: list[Event] = []
        for call in [call for call in self._open.values() if call.agent == agent]:
            self._recent.pop(call.id, None)
            if call.id in self._outputs:
                refused = is_stopped_by_sandbox(self._outputs[call.id], self._last_output.get(agent, ""))
                events += self._close(call, self._outputs[call.id], ok=False if refused else None, refused=refused)
            elif call.kind is not Kind.SHELL:
                events += self._close(call, self._last_output.get(agent, ""), ok=False)
        return events

    def _close(self, call: ToolCall, output: str, *, ok: bool | None, refused: bool = False) -> list[Event]:
        del self._open[call.id]
        self._recent.pop(call.id, None)
        self._outputs.pop(call.id, None)
        return [ToolResult(call.id, output, ok, call.agent, refused=refused)]
