"""Calls as Codex's model writes them, and results as it is told them. Each release has had its own spelling."""

from __future__ import annotations

import json
import re
import shlex

from guardrun.drivers.codex.tools import tool_call
from guardrun.drivers.common.framing import embedded
from guardrun.drivers.common.shapes import Json, obj, prose, text
from guardrun.drivers.events import Kind, ToolCall, ToolResult

SCRIPT = "exec"  # The one tool of code mode: JavaScript that calls the others.
POLLS = ("write_stdin", "wait")
_SHELLS = ("exec_command", "shell", "shell_command", "container.exec", "local_shell", "unified_exec")
# The lines before the output. Their ids and times differ on every call, so they would hide a repeat.
_HEAD = re.compile(
    r"(?:(?:Chunk ID|Wall time|Exit code|Process (?:exited|running)|Original token count|Total output lines"
    r"|Script (?:completed|failed|running|terminated))[^\n]*\n)+Output:\n?"
)
_FAILURE = re.compile(
    r"(?i)error:|script error|apply_patch (?:verification )?failed|[\w ]{0,20}(?:failed|rejected|aborted|blocked)\b"
    r"|unsupported (?:custom tool )?call|execution error|command timed out|invalid patch"
)
_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`(?:[^`\\]|\\.)*`"""


def written(payload: Json, call_id: str) -> ToolCall:
    """A call of the Responses API, under the name and with the arguments that the model gave."""
    kind, action = text(payload.get("type")), obj(payload.get("action"))
    name = text(payload.get("name")) or kind.removesuffix("_call")
    namespace = text(payload.get("namespace"))
    if namespace.startswith("mcp__"):
        name = f"{namespace.removesuffix('__')}__{name.lstrip('_')}"
    elif namespace in ("collaboration", "clock", "web"):  # As its hooks spell these.
        name = namespace + name
    given = payload.get("arguments", payload.get("input"))
    args = action or embedded(given) or ({"input": given} if text(given).strip() not in ("", "{}") else {})
    return respelled(ToolCall(call_id, name, Kind.OTHER, args))


def respelled(call: ToolCall) -> ToolCall:
    """The call as a live run sees it, where every shell is `Bash`."""
    name, args = call.tool, dict(call.args)
    if name == SCRIPT:
        name, args = _only_call_in(text(args.get("input"))) or (name, args)
    if name in _SHELLS:
        name, args = _shell(args)
    elif name == "apply_patch":
        args = {"command": args["input"]} if "input" in args else args
    elif name == "web_search_call":
        name = "web_search"
    known = tool_call(call.id, name, args, call.agent)
    return known._replace(kind=Kind.WAIT) if name in POLLS else known


def _shell(args: Json) -> tuple[str, Json]:
    command = args.get("cmd", args.get("command", args.get("input")))
    if isinstance(command, list) and len(command) == 2 and command[0] in ("apply_patch", "applypatch"):
        return "apply_patch", {"command": text(command[1])}
    if not command:
        return "Bash", args
    folder = text(args.get("workdir") or args.get("working_directory"))
    script = unwrapped(command) if isinstance(command, list) else text(command)
    return "Bash", {"command": script} | ({"workdir": folder} if folder else {})


def unwrapped(command: object) -> str:
    """The model's command, without the `bash -lc` that is put round it."""
    try:
        words = [text(word) for word in command] if isinstance(command, list) else shlex.split(text(command))
    except ValueError:
        return text(command)
    return words[2] if len(words) == 3 and words[1] in ("-lc", "-c") else text(command) or shlex.join(words)


def _only_call_in(script: str) -> tuple[str, Json] | None:
    """What a script does, if it is one call that can be read without running it."""
    names = re.findall(r"\btools\.(\w+)\(", script)
    if len(names) != 1:
        return None
    if names == ["apply_patch"]:
        return "apply_patch", {"command": patch_in(script)}
    if names == ["exec_command"] and (found := re.search(rf"""(?s)\bcmd["']?\s*:\s*({_STRING})\s*[,}}]""", script)):
        return "exec_command", {"cmd": _literal(found[1])}
    return None if names[0] in _SHELLS else (names[0], {"input": script})


def patch_in(script: str) -> str:
    strings = (found[0] for found in re.finditer(f"(?s){_STRING}", script))
    return next((_literal(each) for each in strings if "*** Begin Patch" in each), script.replace("\\n", "\n"))


def _literal(source: str) -> str:
    try:
        return text(json.loads(source))
    except ValueError:
        return re.sub(r"(?s)\\(.)", lambda escape: {"n": "\n", "t": "\t"}.get(escape[1], escape[1]), source[1:-1])


def told(output: object) -> str:
    return prose(output.get("content")) if isinstance(output, dict) else prose(output)


def result_of(call: ToolCall, output: str) -> ToolResult:
    head, body = _parts(output)
    report = embedded(body) if call.kind in (Kind.SHELL, Kind.EDIT, Kind.WAIT) else {}
    stated = re.search(r"(?:Exit code:|exited with code) (-?\d+)", head)
    code: object = int(stated[1][:12]) if stated else None
    if "output" in report and (not head or head.startswith("Script")):
        body, code = text(report["output"]), (obj(report.get("metadata")) or report).get("exit_code")
    if isinstance(code, int):
        return ToolResult(call.id, body, code == 0, call.agent)
    if process_in(output):
        return ToolResult(call.id, body, None, call.agent, background=True)
    if head.startswith("Script failed") or (not head and _FAILURE.match(body)):
        refused = bool(re.match(r"(?:Script error:\s*)?[\w ]{0,20}(?:blocked by \w+ hook|rejected)", body))
        return ToolResult(call.id, body, False, call.agent, refused=refused)
    return ToolResult(call.id, body, None if call.kind is Kind.SHELL else True, call.agent)


def process_in(output: str) -> str:
    """The id by which the model can poll a command that is still running."""
    head, body = _parts(output)
    if found := re.search(r"running with (?:session|cell) ID (\S+)", head):
        return found[1]
    report = embedded(body) if head.startswith("Script") else {}
    return str(report["session_id"]) if "session_id" in report and "exit_code" not in report else ""


def _parts(output: str) -> tuple[str, str]:
    head = _HEAD.match(output)
    if head is None:
        return "", output
    body = output[head.end() :]
    return head[0], body.removeprefix("\n") if head[0].startswith("Script") else body
