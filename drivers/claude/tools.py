"""Claude Code's tools."""

from __future__ import annotations

import posixpath

from guardrun.drivers.common.shapes import obj, text
from guardrun.drivers.events import Kind, ToolCall

_NAMES = {
    Kind.SHELL: "Bash PowerShell Monitor",
    Kind.READ: "Read NotebookRead ListMcpResourcesTool ReadMcpResourceTool ReadMcpResourceDir LSP",
    Kind.SEARCH: "Grep Glob LS",
    Kind.EDIT: "Write Edit MultiEdit NotebookEdit",
    Kind.WEB: "WebFetch WebSearch",
    Kind.WAIT: "ScheduleWakeup TaskOutput BashOutput",
    Kind.SUBAGENT: "Agent Task Workflow",
    Kind.PLAN: (
        "TodoWrite TaskCreate TaskUpdate TaskList TaskGet TaskStop KillShell Skill ToolSearch SendMessage ListAgents"
        " EnterPlanMode ExitPlanMode ReportFindings StructuredOutput CronList CronCreate CronDelete"
        " RefreshMcpTools DeferredToolPlaceholder"
    ),
    Kind.QUESTION: "AskUserQuestion",
    Kind.OTHER: "EnterWorktree ExitWorktree",  # They make and remove branches, and take the work out of the workspace.
}
KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
DEFERRING = ("ScheduleWakeup", "CronCreate")


def tool_call(call_id: object, name: object, args: object, agent: str) -> ToolCall:
    return ToolCall(
        text(call_id), text(name), KINDS.get(text(name), Kind.OTHER), obj(args), agent, defers=name in DEFERRING
    )


def made_in(folder: str, call: ToolCall, workspace: str) -> ToolCall:
    """The call with the folder that its paths start from. Claude Code's shell keeps its folder between calls."""
    if not folder or not workspace or folder == workspace:
        return call
    if call.kind is Kind.SHELL:
        return call._replace(args={**call.args, "cwd": folder.removeprefix(f"{workspace}/")})
    paths = {key: text(call.args.get(key)) for key in ("file_path", "notebook_path", "path")}
    moved = {key: posixpath.join(folder, path) for key, path in paths.items() if path and not path.startswith("~")}
    return call._replace(args={**call.args, **moved})
