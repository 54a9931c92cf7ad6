"""Copilot CLI's tools, and what their results mean."""

from __future__ import annotations

import re

from guardrun.drivers.common.shapes import Json, obj, text
from guardrun.drivers.events import Kind, ToolCall, ToolResult

_NAMES = {
    Kind.SHELL: "bash",
    Kind.READ: "view lsp fetch_copilot_cli_documentation",
    Kind.SEARCH: "grep rg glob",
    Kind.EDIT: "create edit apply_patch",
    Kind.WEB: "web_fetch web_search",
    Kind.WAIT: "read_bash list_bash read_agent",
    Kind.SUBAGENT: "task",
    Kind.PLAN: "sql skill report_intent update_todo store_memory vote_memory exit_plan_mode task_complete"
    " stop_bash list_agents write_agent",
    Kind.QUESTION: "ask_user",
}
KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
_EXITED = r"\n?<shellId: \S+ completed with exit code (-?\d+)>\Z"  # The id differs on every call.


def tool_call(call_id: object, name: object, args: object, agent: str) -> ToolCall:
    spelled = {"input": args} if isinstance(args, str) else obj(args)  # A patch comes bare.
    return ToolCall(text(call_id), text(name), KINDS.get(text(name), Kind.OTHER), spelled, agent)


def tool_result(call: ToolCall, data: Json) -> ToolResult:
    """A call's result, from the `data` of its `tool.execution_complete` event."""
    if data.get("success") is not True:
        error = obj(data.get("error"))
        refused = error.get("code") in ("denied", "rejected")
        return ToolResult(call.id, text(error.get("message")), False, call.agent, refused=refused)
    return result_of(call, text(obj(data.get("result")).get("content")))


def result_of(call: ToolCall, output: str) -> ToolResult:
    """The result of a call that ran, from what the model is told. Only that says how a command exited."""
    if call.kind not in (Kind.SHELL, Kind.WAIT):
        return ToolResult(call.id, output, True, call.agent)
    if exited := re.search(_EXITED, output):
        return ToolResult(call.id, output[: exited.start()], exited[1] == "0", call.agent)
    return ToolResult(call.id, output, True, call.agent, background=call.kind is Kind.SHELL)
