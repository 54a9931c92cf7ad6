"""Gemini CLI's tools, and what their results mean."""

from __future__ import annotations

import re

from guardrun.drivers.common.shapes import Json, obj, prose, text
from guardrun.drivers.events import Kind, ToolCall, ToolResult

_NAMES = {
    Kind.SHELL: "run_shell_command",
    Kind.READ: "read_file read_many_files read_mcp_resource list_mcp_resources get_internal_docs",
    Kind.SEARCH: "grep_search search_file_content glob list_directory",
    Kind.EDIT: "write_file replace",
    Kind.WEB: "web_fetch google_web_search",
    Kind.WAIT: "read_background_output list_background_processes",
    Kind.SUBAGENT: "invoke_agent",
    Kind.PLAN: (
        "write_todos update_topic enter_plan_mode exit_plan_mode activate_skill complete_task tracker_add_dependency"
        " tracker_create_task tracker_get_task tracker_list_tasks tracker_update_task tracker_visualize"
    ),
    Kind.QUESTION: "ask_user",
}
KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
_WRAPPED = r"(?s)<untrusted_context>\n(.*)\n</untrusted_context>(?:\s*<hook_context>.*)?"
_TRAILERS = ("Process Group PGID", "Background PIDs", "Signal", "Exit Code")  # From the last line upwards.
# It has each of these tools unless its settings exclude it.
_USUAL = "run_shell_command|read_file|write_file|replace|glob|grep_search|list_directory|web_fetch|google_web_search"
_REFUSED = (
    rf'Tool execution (blocked|denied|for )|Tool "({_USUAL})" not found'
    r"|File path .* is ignored by configured ignore patterns"
)


def tool_call(call_id: object, name: object, args: object, agent: str) -> ToolCall:
    return ToolCall(text(call_id), text(name), KINDS.get(text(name), Kind.OTHER), obj(args), agent)


def tool_result(call: ToolCall, response: Json) -> ToolResult:
    """A call's result, from the `tool_response` of an AfterTool hook."""
    content, error = response.get("llmContent"), response.get("error")
    output = prose([content] if isinstance(content, dict) else content) or text(obj(error).get("message"))
    return result_of(call, output, failed=bool(error))


def result_of(call: ToolCall, output: str, *, failed: bool) -> ToolResult:
    """A call's result, from what the model is told.

    A command that exits with an error has not `failed`: only its text says so.
    """
    if wrapped := re.fullmatch(_WRAPPED, output):
        output = wrapped[1]
    if call.kind is not Kind.SHELL or not output.startswith("Output: "):
        background = call.kind is Kind.SHELL and not failed and "background" in output[:200]
        cancelled = call.kind is Kind.SHELL and output.startswith("Command was ")
        refused = failed and re.match(_REFUSED, output) is not None
        return ToolResult(call.id, output, not (failed or cancelled), call.agent, background, refused)
    output, trailers = output.removeprefix("Output: "), set()
    for name in _TRAILERS:  # The process ids differ on every call, so they would hide a repeat.
        rest, _, last = output.rpartition("\n")
        if last.startswith(f"{name}: "):
            output = rest
            trailers.add(name)
    ok = not (failed or trailers & {"Exit Code", "Signal"})
    return ToolResult(call.id, "" if output == "(empty)" else output, ok, call.agent)
