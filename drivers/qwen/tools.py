"""Qwen Code's tools, and what their results mean."""

from __future__ import annotations

import re

from guardrun.drivers.common.shapes import obj, text
from guardrun.drivers.events import Kind, ToolCall, ToolResult

_NAMES = {
    Kind.SHELL: "run_shell_command monitor",
    Kind.READ: "read_file read_mcp_resource zoom_image lsp",
    Kind.SEARCH: "grep_search glob list_directory",
    Kind.EDIT: "write_file edit notebook_edit",
    Kind.WEB: "web_fetch web_search",
    Kind.SUBAGENT: "agent",
    Kind.PLAN: "todo_write save_memory skill enter_plan_mode exit_plan_mode tool_search get_goal update_goal"
    " propose_goal list_agents send_message task_stop task_create task_update task_list report_findings"
    " record_artifact record_source cron_list cron_delete",
    Kind.QUESTION: "ask_user_question",
}
KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
# The process group differs on every call, so it would hide a repeat.
_SHELL_REPORT = (
    r"(?s)Command: .*?\nDirectory: [^\n]*\nOutput: (.*)\nError: .*?\nExit Code: (\S+)\nSignal: \S+\nProcess Group PGID:"
)


def tool_call(call_id: object, name: object, args: object, agent: str) -> ToolCall:
    return ToolCall(text(call_id), text(name), KINDS.get(text(name), Kind.OTHER), obj(args), agent)


def result_of(call: ToolCall, output: str, *, failed: bool) -> ToolResult:
    """A call's result, from what the model is told."""
    if call.kind is Kind.SHELL and (report := re.match(_SHELL_REPORT, output)):
        return ToolResult(call.id, "" if report[1] == "(empty)" else report[1], report[2] == "0", call.agent)
    return ToolResult(call.id, output, not failed, call.agent)
