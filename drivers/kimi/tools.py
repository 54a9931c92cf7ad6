"""The tools of both Kimi programs."""

from __future__ import annotations

import posixpath
import re

from guardrun.drivers.common.shapes import Json, count, obj, prose, text
from guardrun.drivers.events import ContextFill, Kind, ToolCall, ToolResult, Usage

_NAMES = {
    Kind.SHELL: "Shell Bash",
    Kind.READ: "ReadFile ReadMediaFile Read",
    Kind.SEARCH: "Glob Grep",
    Kind.EDIT: "WriteFile StrReplaceFile Write Edit",
    Kind.WEB: "FetchURL SearchWeb WebSearch",
    Kind.WAIT: "TaskOutput WaitFor",
    Kind.SUBAGENT: "Agent AgentSwarm",
    Kind.PLAN: (
        "SetTodoList TodoList TaskList TaskStop Think Skill EnterPlanMode ExitPlanMode CronList CronCreate CronDelete"
        " CreateGoal GetGoal UpdateGoal SetGoalBudget NotifyUser select_tools"
    ),
    Kind.QUESTION: "AskUserQuestion",
}
KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
_DEFERRING = ("CronCreate",)
SWITCHED_OFF = (*_DEFERRING, "CreateGoal")  # Each would start further turns, and a run ends with its own.
_PLAN_FILE = r".*/sessions/[^/]+/[^/]+/agents/[^/]+/plans/[^/]+\.md"
_REFUSED = r'Tool "[^"]+" (is disabled by the active tool policy|was denied by permission rule|was not run because)'


def tool_call(call_id: object, name: object, args: object, agent: str) -> ToolCall:
    return ToolCall(
        text(call_id), text(name), KINDS.get(text(name), Kind.OTHER), obj(args), agent, defers=name in _DEFERRING
    )


def wire_usage(tokens: Json) -> Usage:
    fields = ("input_other", "output", "input_cache_read", "input_cache_creation")
    fresh, output, read, written = (count(tokens.get(field)) for field in fields)
    return Usage(fresh, output, read, written)


def code_usage(tokens: Json) -> Usage:
    fields = ("inputOther", "output", "inputCacheRead", "inputCacheCreation")
    fresh, output, read, written = (count(tokens.get(field)) for field in fields)
    return Usage(fresh, output, read, written)


def without_reminder(output: str) -> str:
    """The output without the reminder that both programs append from a call's third repeat, which would hide it."""
    if output.endswith("</system-reminder>"):
        return output.rpartition("<system-reminder>")[0].removesuffix("\n\n")
    return output


def code_result(call: ToolCall, result: Json) -> ToolResult:
    """A call's result, from Kimi Code's `output` and `isError`."""
    output = without_reminder(prose(result.get("output")))
    # A command also moves to the background when it times out.
    background = call.kind is Kind.SHELL and re.search(r"(?m)^task_id: \S+\npid: \d+$", output) is not None
    failed = bool(result.get("isError"))
    refused = failed and call.tool not in SWITCHED_OFF and re.match(_REFUSED, output) is not None
    return ToolResult(call.id, output, not failed, call.agent, background, refused)


def as_planning(call: ToolCall) -> ToolCall:
    """For a call that no hook was asked about: in plan mode, Kimi Code lets a write of its plan go by them all."""
    is_plan = call.kind is Kind.EDIT and re.fullmatch(_PLAN_FILE, posixpath.normpath(text(call.args.get("path"))))
    return call._replace(kind=Kind.PLAN) if is_plan else call


def context_fill(size: int, window: int, agent: str) -> ContextFill:
    """How full the context is. Both programs compact at 85% of the window, or with 50,000 tokens left."""
    compacts_at = min(int(window * 0.85), window - 50_000)
    return ContextFill(size, compacts_at if compacts_at > 0 else None, agent)
