"""What a call in a trajectory is for, and how it went. ATIF has a field for neither."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache

from guardrun.drivers.common.formats import Tools
from guardrun.drivers.common.framing import embedded
from guardrun.drivers.common.shapes import Json, obj, text
from guardrun.drivers.events import Kind, ToolCall, ToolResult
from guardrun.drivers.registry import SPECS

_PATHS = {"path", "filepath", "file", "filename", "absolutepath", "targetfile", "notebookpath", "paths"}
_CONTENTS = {
    *("content", "contents", "filetext", "newstring", "newstr", "newtext", "newsource"),
    *("edits", "diff", "codeedit", "replacement"),
}
_SCRIPTS = ("command", "cmd", "keystrokes", "commands")
# A tool that does several things to a file says which in `command`.
_VERBS = {"view": Kind.READ, "read": Kind.READ} | dict.fromkeys(
    ("create", "write", "str_replace", "insert", "undo_edit"), Kind.EDIT
)
_EXIT_CODE = re.compile(
    r"\A<returncode>(-?\d+)<|\AExit code:? (-?\d+)\b|^\[exit_code\] (-?\d+)$"
    r"|^\[(?:The command completed|Command finished) with exit code (-?\d+)\.?\]$",
    re.MULTILINE,
)
_ERROR_FLAGS = ("is_error", "isError", "tool_result_is_error")


class AgentTools:
    """The tools of the agent that a trajectory names: by its own table if guard has one, and else by their shape."""

    def __init__(self, kinds: Mapping[str, Kind], reading: Tools) -> None:
        self._kinds, self._reading = kinds, reading

    def call(self, call: ToolCall) -> ToolCall:
        call = self._reading.call(call) if self._reading.call else call
        kind = self._kinds.get(call.tool, call.kind)
        if kind is not Kind.OTHER or call.tool.startswith("mcp__"):
            return call._replace(kind=kind)
        return _by_shape(call)

    def result(self, call: ToolCall, output: str, extras: list[Json]) -> ToolResult:
        read = self._reading.result
        result = read(call, output) if read else ToolResult(call.id, output, None, call.agent)
        stated = next((ok for ok in map(_stated_in, extras) if ok is not None), None)
        if stated is None and result.ok is None and call.kind is Kind.SHELL:
            stated = _printed_in(output)
        return result if stated is None or result.ok is False else result._replace(ok=stated)


@lru_cache(maxsize=64)
def tools_of(agent_name: str) -> AgentTools:
    words = re.findall(r"[a-z]+", agent_name.lower())
    spec = next((SPECS[word] for word in words if word in SPECS), None)
    if spec is None:
        return AgentTools({}, Tools())
    return AgentTools(spec.tool_kinds(), next((known.tools for known in spec.formats()), Tools()))


def _by_shape(call: ToolCall) -> ToolCall:
    keys = {re.sub(r"[-_]", "", key).lower() for key, value in call.args.items() if value is not None}
    if keys & _PATHS and (kind := _VERBS.get(text(call.args.get("command")))):
        return call._replace(kind=kind)
    name = next((name for name in _SCRIPTS if isinstance(call.args.get(name), str | list)), None)
    if name is None:
        return call._replace(kind=_kind_of(keys, call))
    script = call.args[name]
    if name == "commands" and isinstance(script, list):
        script = "\n".join(map(text, script))
    if isinstance(script, str) and not script.strip():  # It only looks at the terminal again.
        return call._replace(kind=Kind.WAIT)
    if name in ("command", "cmd"):
        return call._replace(kind=Kind.SHELL)
    return call._replace(kind=Kind.SHELL, args={"command": script.removesuffix("\n") if text(script) else script})


def _kind_of(keys: set[str], call: ToolCall) -> Kind:
    if (keys & _PATHS and keys & _CONTENTS) or any(
        text(each).startswith("*** Begin Patch") for each in call.args.values()
    ):
        return Kind.EDIT
    if keys & {"pattern", "regex", "glob", "globpattern"} or (keys & _PATHS and "query" in keys):
        return Kind.SEARCH
    if keys & {"todos", "plan", "tasklist"} or keys == {"thought"}:
        return Kind.PLAN
    if "prompt" in keys and keys & {"subagenttype", "agenttype", "agentname"}:
        return Kind.SUBAGENT
    # A path or an address alone may as well be something to delete, or to post to.
    words = set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", call.tool).lower()))
    if keys & _PATHS and words & {"read", "view", "open", "cat", "show"}:
        return Kind.READ
    if keys & _PATHS and words & {"list", "ls", "find", "search"}:
        return Kind.SEARCH
    if keys & {"url", "urls", "query"} and words & {"web", "fetch"}:
        return Kind.WEB
    return Kind.OTHER


def _stated_in(extra: Json) -> bool | None:
    for fields in (extra, obj(extra.get("metadata")), obj(extra.get("tool_metadata"))):
        for name in ("exit_code", "exitCode", "returncode"):
            if isinstance(code := fields.get(name), int):
                return code == 0
        for name in _ERROR_FLAGS:
            if isinstance(failed := fields.get(name), bool):
                return not failed
    return None


def _printed_in(output: str) -> bool | None:
    if found := _EXIT_CODE.search(output):
        return "".join(found.groups("")) == "0"
    return _stated_in(embedded(output))
