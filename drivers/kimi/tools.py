"""The tools of both Kimi programs."""

from __future__ import annotations

from guardrun.drivers.events import Kind, ToolCall, Usage
from guardrun.drivers.shapes import Json, count, obj, text

_NAMES = {
    Kind.SHELL: "Shell Bash",
    Kind.READ: "ReadFile ReadMediaFile Read",
    Kind.SEARCH: "Glob Grep",
    Kind.EDIT: "WriteFile StrReplaceFile Write Edit",
    Kind.WEB: "FetchURL SearchWeb WebSearch",
    Kind.WAIT: "TaskOutput WaitFor",
    Kind.SUBAGENT: "Agent AgentSwarm",
    Kind.PLAN: "SetTodoList TodoList TaskList TaskStop Think Skill EnterPlanMode ExitPlanMode CronList",
    Kind.QUESTION: "AskUserQuestion",
}
KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}


def tool_call(call_id: object, name: object, args: object, agent: str) -> ToolCall:
    return ToolCall(text(call_id), text(name), KINDS.get(text(name), Kind.OTHER), obj(args), agent)


def wire_usage(tokens: Json) -> Usage:
    fields = ("input_other", "output", "input_cache_read", "input_cache_creation")
    fresh, output, read, written = (count(tokens.get(field)) for field in fields)
    return Usage(fresh, output, read, written)
