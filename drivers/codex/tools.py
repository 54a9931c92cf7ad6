"""Codex's tools, by the names that its hooks use. It has no tool to read or search: those are shell commands."""

from __future__ import annotations

import re

from guardrun.drivers.common.shapes import obj, text
from guardrun.drivers.events import Kind, ToolCall

_NAMES = {
    Kind.SHELL: "Bash",
    Kind.EDIT: "apply_patch",
    Kind.READ: "view_image list_mcp_resources list_mcp_resource_templates read_mcp_resource",
    Kind.WEB: "web_search webrun",
    Kind.WAIT: "collaborationwait_agent wait_agent clocksleep",
    Kind.SUBAGENT: "collaborationspawn_agent spawn_agent",
    Kind.PLAN: (
        "update_plan create_goal get_goal update_goal tool_search clockcurr_time list_agent_models"
        " send_message_to_user_async send_user_message_async collaborationfollowup_task collaborationinterrupt_agent"
        " collaborationlist_agents collaborationsend_message"
    ),
    Kind.QUESTION: "request_user_input request_user_input_async request_permissions",
}
KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
_PATCH_IN_SHELL = r"(?s)\s*apply_patch\s*<<\s*(['\"]?)(\w+)\1\n(\*\*\* Begin Patch\n.*\n\*\*\* End Patch)\n\2\s*"


def tool_call(call_id: object, name: object, args: object, agent: str) -> ToolCall:
    tool, arguments = text(name), obj(args)
    patch = re.fullmatch(_PATCH_IN_SHELL, text(arguments.get("command"))) if tool == "Bash" else None
    if patch and f"\n{patch[2]}\n" not in patch[3]:  # Codex applies this itself, and starts no shell.
        tool, arguments = "apply_patch", {"command": patch[3]}
    other = Kind.PLAN if tool.startswith("collaboration") else Kind.OTHER
    return ToolCall(text(call_id), tool, KINDS.get(tool, other), arguments, agent)
