"""Pairing calls with results. Codex's hooks have no exit code and miss failed patches; its transcript has both."""

from __future__ import annotations

from guardrun.drivers.codex.records import output_of, succeeded
from guardrun.drivers.common.shapes import Json, prose, remember, text
from guardrun.drivers.events import Event, Kind, ToolCall, ToolResult


class CodexCalls:
    def __init__(self) -> None:
        self._open: dict[str, ToolCall] = {}
        self._aliases: dict[str, str] = {}
        self._outputs: dict[str, str] = {}  # Of shell calls whose exit code has not reached the transcript yet.
        self._last_output: dict[str, str] = {}  # By agent: what its model was last told.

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
        if call is None or item.get("type") not in ("CommandExecution", "FileChange"):
            return []
        return self._close(call, output_of(item), ok=succeeded(item))

    def told(self, response_item: Json, agent: str) -> None:
        remember(self._last_output, agent, prose(response_item.get("output"))[-2000:])

    def settle(self, agent: str) -> list[Event]:
        """Close the agent's open calls.

        The agent has moved on, so what is still open has failed, unless it is a command that still runs.
        """
        events: list[Event] = []
        for call in [call for call in self._open.values() if call.agent == agent]:
            if call.id in self._outputs:
                events += self._close(call, self._outputs[call.id], ok=None)
            elif call.kind is not Kind.SHELL:
                events += self._close(call, self._last_output.get(agent, ""), ok=False)
        return events

    def _close(self, call: ToolCall, output: str, *, ok: bool | None) -> list[Event]:
        del self._open[call.id]
        self._outputs.pop(call.id, None)
        return [ToolResult(call.id, output, ok, call.agent)]
