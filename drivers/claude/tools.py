"""Claude Code's tools."""

from __future__ import annotations

from guardrun.drivers.common.shapes import obj, text
from guardrun.drivers.events import Kind, ToolCall

_NAMES = {
    Kind.SHELL: "Bash PowerShell Monitor",
    Kind.READ: "Read NotebookRead ListMcpResourcesTool ReadMcpResourceTool LSP",
    Kind.SEARCH: "Grep Glob LS",
    Kind.EDIT: "Write Edit MultiEdit NotebookEdit",
    Kind.WEB: "WebFetch WebSearch",
    Kind.WAIT: "ScheduleWakeup TaskOutput BashOutput",
    Kind.SUBAGENT: "Agent Task Workflow",
    Kind.PLAN: (
        "TodoWrite TaskCreate TaskUpdate TaskList TaskGet TaskStop KillShell Skill ToolSearch SendMessage ListAgents"
        " EnterPlanMode ExitPlanMode ReportFindings StructuredOutput CronList"
    ),
    Kind.QUESTION: "AskUserQuestion",
}
KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
_DEFERRING = ("ScheduleWakeup", "CronCreate")


def tool_call(call_id: object, name: object, args: object, agent: str) -> ToolCall:
    return ToolCall(
        text(call_id), text(name), KINDS.get(text(name), Kind.OTHER), obj(args), agent, defers=name in _DEFERRING
    )
