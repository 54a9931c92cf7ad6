"""The calls in a rollout, each once.

Every release records what the model wrote and what it was told. Later ones also record an item for each command or
patch that ran, which alone shows what a script of code mode did.
"""

from __future__ import annotations

from typing import NamedTuple

from guardrun.drivers.codex import model_calls, records
from guardrun.drivers.codex.model_calls import POLLS, SCRIPT
from guardrun.drivers.codex.tools import tool_call
from guardrun.drivers.common.seen import Seen
from guardrun.drivers.common.shapes import Json, obj, objs, remember, text
from guardrun.drivers.events import MAIN, Alive, Event, Kind, ToolCall, ToolResult

_KEPT_OUTPUT = 2**20
# The events that items took the place of.
ENDINGS = {"exec_command_end": "CommandExecution", "patch_apply_end": "FileChange", "mcp_tool_call_end": "McpToolCall"}


class _Script(NamedTuple):
    call: ToolCall
    source: str
    items_before: int
    patches_before: int


class RolloutCalls:
    def __init__(self) -> None:
        self.has_items = False
        self._seen = Seen()
        self._open: dict[str, ToolCall] = {}
        self._scripts: dict[str, _Script] = {}
        self._running: dict[str, ToolResult] = {}  # By process: what a command has printed so far.
        self._items = self._patches = self._unnamed = 0

    def written(self, payload: Json) -> list[Event]:
        self._unnamed += 1
        call_id = text(payload.get("call_id") or payload.get("id")) or f"call-{self._unnamed}"
        call = model_calls.written(payload, call_id)
        is_hosted = payload.get("type") in ("web_search_call", "image_generation_call")  # The provider runs these.
        is_item = ("item", call_id) in self._seen or (self.has_items and call.tool == "web_search")
        if is_item or not self._seen.add((call_id, call.tool, repr(call.args))):
            return [Alive()]
        self._seen.add(call_id)
        if self.has_items and (waiting := records.polling(payload, MAIN)):
            return waiting
        if payload.get("name") == SCRIPT:
            remember(self._scripts, call_id, _Script(call, text(payload.get("input")), self._items, self._patches))
            return [Alive()]
        if is_hosted:
            return [call, ToolResult(call_id, "", payload.get("status") != "failed")]
        remember(self._open, call_id, call)
        return [call]

    def told(self, payload: Json) -> list[Event]:
        call_id, output = text(payload.get("call_id")), model_calls.told(payload.get("output"))
        if script := self._scripts.pop(call_id, None):
            return self._script_ended(script, output)
        if call := self._open.get(call_id):
            return self._returned(call, output)
        return [Alive()] if call_id in self._seen else []

    def completed(self, item: Json) -> list[Event]:
        events = tool_use(item)
        if events is None:
            return []
        call, result = events
        self._items += 1
        self._patches += call.kind is Kind.EDIT
        if earlier := self._open.get(call.id) or self._twin_of(call):
            del self._open[earlier.id]
            self._running = {process: each for process, each in self._running.items() if each.id != earlier.id}
            return [result._replace(id=earlier.id), Alive()]
        if not self._seen.add(call.id) and call.id:
            return [Alive()]
        self._seen.add(("item", call.id))  # Should the model's own call come after it.
        return [call, result]

    def ended(self, kind: str, event: Json) -> list[Event]:
        """It is news only for a call that the model did not write itself, such as a script's."""
        if text(event.get("call_id")) in self._seen:
            return [Alive()]
        outcome = obj(event.get("result"))
        has_failed = event.get("success") is False or "Err" in outcome or obj(outcome.get("Ok")).get("isError")
        item = {"type": ENDINGS[kind], "id": event.get("call_id"), "status": "failed" if has_failed else "completed"}
        return self.completed(event | obj(event.get("invocation")) | item | {"result": outcome.get("Ok")})

    def turn_ended(self) -> list[Event]:
        """What still runs was left in the background."""
        left, self._running = self._running, {}
        return [result for result in left.values() if self._open.pop(result.id, None)]

    def _twin_of(self, item: ToolCall) -> ToolCall | None:
        alike = (call for call in self._open.values() if call.tool == item.tool)
        command = item.args.get("command")
        return next((call for call in alike if call.kind is Kind.EDIT or call.args.get("command") == command), None)

    def _returned(self, call: ToolCall, output: str) -> list[Event]:
        result = model_calls.result_of(call, output)
        if result.background and call.kind is Kind.SHELL:  # How it ends is the result that counts.
            remember(self._running, model_calls.process_in(output), result)
            return [Alive()]
        del self._open[call.id]
        process = str(call.args.get("session_id", call.args.get("cell_id")))
        if call.tool not in POLLS or (so_far := self._running.get(process)) is None:
            return [result]
        so_far = self._running[process] = so_far._replace(output=(so_far.output + result.output)[-_KEPT_OUTPUT:])
        poll = result._replace(ok=True, background=False)
        if result.background:
            return [poll]
        del self._running[process]
        self._open.pop(so_far.id, None)
        return [poll, so_far._replace(ok=result.ok, background=False)]

    def _script_ended(self, script: _Script, output: str) -> list[Event]:
        """A call that was refused, or a patch that did not apply, leaves no item."""
        call = script.call
        if self.has_items and model_calls.process_in(output):
            return [Alive()]
        if self.has_items and "tools.apply_patch(" in script.source and self._patches == script.patches_before:
            call = tool_call(call.id, "apply_patch", {"command": model_calls.patch_in(script.source)}, MAIN)
            return [call, model_calls.result_of(call, output)._replace(ok=False)]
        # Before there were items, only some of a script's calls left an event.
        expected = 1 if self.has_items else max(script.source.count("tools."), 1)
        if self._items - script.items_before >= expected:
            return [Alive()]
        remember(self._open, call.id, call)
        return [call, *self._returned(call, output)]


def tool_use(item: Json) -> tuple[ToolCall, ToolResult] | None:
    """An item of a rollout, or of `codex exec --json`."""
    match text(item.get("type") or item.get("item_type")).replace("_", "").lower():
        case "commandexecution":
            name, args = "Bash", {"command": model_calls.unwrapped(item.get("command"))}
        case "filechange":
            name, args = "apply_patch", _patch(item.get("changes"))
        case "mcptoolcall":
            name, args = f"mcp__{text(item.get('server'))}__{text(item.get('tool'))}", obj(item.get("arguments"))
        case "websearch":
            name, args = "web_search", {"query": text(item.get("query"))}
        case "collabtoolcall":
            name, args = f"collaboration{text(item.get('tool'))}", {"prompt": text(item.get("prompt"))}
        case _:
            return None
    call = tool_call(item.get("id"), name, args, MAIN)
    return call, ToolResult(call.id, records.output_of(item), records.succeeded(item) if "status" in item else None)


def _patch(changes: object) -> Json:
    if not isinstance(changes, dict):  # The stream names the files and leaves out what changed.
        return {"changes": objs(changes)}
    parts = [
        f"*** {text(obj(change).get('type')).capitalize()} File: {path}\n"
        + text(obj(change).get("unified_diff") or obj(change).get("content"))
        for path, change in changes.items()
    ]
    return {"command": "\n".join(["*** Begin Patch", *parts, "*** End Patch"])}
