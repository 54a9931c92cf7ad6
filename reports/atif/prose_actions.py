"""The calls of an agent that has no tool calls, or whose trajectory keeps the model's answers as they came."""

from __future__ import annotations

import re

from guardrun.drivers.common.framing import embedded
from guardrun.drivers.common.shapes import Json, obj, objs, prose, text

_FENCED = re.compile(r"(?s)```(?:bash|sh|\w+_bash_command)\n(.*?)\n```")
# Each ends at the end of the text too, as a stop sequence takes the last closing tag off.
_KEYSTROKES = re.compile(r"(?s)<keystrokes\b[^<>]*>(.*?)(?:</keystrokes>|\Z)")
_PARAMETER = re.compile(r"(?s)<parameter=(\w+)>\n?(.*?)\n?(?:</parameter>|\Z)")


def with_its_action(step: Json) -> Json:
    """A message that the environment answers is a call."""
    results = objs(obj(step.get("observation")).get("results"))
    is_answered = any("content" in each and not each.get("source_call_id") for each in results)
    if step.get("source") != "agent" or not is_answered:
        return step
    name, arguments = _action_in(prose(step.get("message")))
    return step | {"tool_calls": [{"function_name": name, "arguments": arguments}]}


def _action_in(said: str) -> tuple[str, Json]:
    if function := re.search(r"<function=([\w.-]+)>", said):
        return function[1], dict(_PARAMETER.findall(said, function.end()))
    commands = objs(embedded(said[said.find("{") : said.rfind("}") + 1]).get("commands"))
    if typed := [text(command.get("keystrokes")) for command in commands] or _KEYSTROKES.findall(said):
        return "action", {"keystrokes": "".join(typed)}
    if scripts := _FENCED.findall(said):
        return "action", {"command": "\n".join(scripts)}
    return "action", {"message": said}
