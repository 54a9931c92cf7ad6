"""Qwen Code's tools, and what their results mean."""

from __future__ import annotations

import re

from guardrun.drivers.common.shapes import Json, obj, text
from guardrun.drivers.events import MAIN, Kind, ToolCall, ToolResult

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
    Kind.OTHER: "tool_call",  # Its way to the tools that it has not loaded. Hooks are given the tool behind it.
}
KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
_UNSEEN = ("workflow", "create_sub_session", "team_create")  # They start agents that the protocol does not show.
_REFUSAL = (
    r"denied by permission rules|is denied|is disabled|requires permission|Permission denied by hook|[Pp]lan mode"
)
# The process group differs on every call, so it would hide a repeat.
_SHELL_REPORT = (
    r"(?s)Command: .*?\nDirectory: [^\n]*\nOutput: (.*)\nError: .*?\nExit Code: (\S+)\nSignal: \S+\nProcess Group PGID:"
)


def tool_call(call_id: object, name: object, args: object, agent: str) -> ToolCall:
    kind, given = KINDS.get(text(name), Kind.OTHER), obj(args)
    is_detached = kind is Kind.SUBAGENT and agent == MAIN and _goes_to_background(given)  # guard cannot count it there.
    return ToolCall(text(call_id), text(name), kind, given, agent, is_detached or name in _UNSEEN)


def _goes_to_background(delegation: Json) -> bool:
    """A subagent does unless it is told otherwise, and a fork does even then."""
    return delegation.get("run_in_background") is not False or text(delegation.get("subagent_type")).lower() == "fork"


def is_refusal(output: str) -> bool:
    """Whether this is what a call gets that its settings keep from running."""
    return bool(re.search(_REFUSAL, output[:300]))


def result_of(call: ToolCall, output: str, *, failed: bool) -> ToolResult:
    """A call's result, from what the model is told."""
    if call.kind is Kind.SHELL and (report := re.match(_SHELL_REPORT, output)):
        return ToolResult(call.id, "" if report[1] == "(empty)" else report[1], report[2] == "0", call.agent)
    background = call.kind is Kind.SHELL and not failed and (call.tool == "monitor" or call.args.get("is_background"))
    return ToolResult(call.id, output, not failed, call.agent, bool(background))
