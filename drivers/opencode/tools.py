"""opencode's tools, and what their results mean."""

from __future__ import annotations

from guardrun.drivers.common.shapes import Json, obj, prose, text
from guardrun.drivers.events import Kind, ToolCall, ToolResult

_NAMES = {
    Kind.SHELL: "bash",
    Kind.READ: "read lsp list_mcp_resources list_mcp_resource_templates read_mcp_resource",
    Kind.SEARCH: "glob grep list",
    Kind.EDIT: "write edit apply_patch",
    Kind.WEB: "webfetch websearch",
    Kind.SUBAGENT: "task",
    Kind.PLAN: "todowrite skill plan_enter plan_exit invalid",  # `invalid` stands in for a call that it cannot parse.
    Kind.QUESTION: "question",
}
KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
REJECTED = "The user rejected permission"
_REFUSALS = ("The user has specified a rule which prevents", REJECTED)


def tool_call(call_id: object, name: object, args: object, agent: str) -> ToolCall:
    kind = KINDS.get(text(name), Kind.OTHER)
    escapes = kind is Kind.SUBAGENT and bool(obj(args).get("background"))  # The protocol's turn would not wait for it.
    return ToolCall(text(call_id), text(name), kind, obj(args), agent, escapes)


def tool_result(call: ToolCall, state: Json) -> ToolResult:
    """A call's result, from the `state` of its part: an `error`, or else `output` and `metadata`."""
    if "error" in state:
        error = text(state["error"])
        return ToolResult(call.id, error, False, call.agent, refused=error.startswith(_REFUSALS))
    if "content" in state:  # An MCP tool's.
        return ToolResult(call.id, prose(state["content"]), not state.get("isError"), call.agent)
    ok = obj(state.get("metadata")).get("exit", 0) == 0 if call.kind is Kind.SHELL else call.tool != "invalid"
    return ToolResult(call.id, text(state.get("output")), ok, call.agent)
