"""OpenAI's Responses API, with Codex's tools.

Codex offers tools in one of two shapes, chosen by the model's name: directly, or as JavaScript functions behind one
`exec` tool. A step is rendered in whichever shape the request offers.
"""

from __future__ import annotations

import json
import shlex
import time
from collections.abc import Iterator

from guardrun.drivers.common.shapes import Json, obj, objs
from guardrun.drivers.scripting.api import SUMMARY, named_event, new_id
from guardrun.drivers.scripting.script import (
    Ask,
    Call,
    Edit,
    HttpError,
    Read,
    Shell,
    Step,
    Subagent,
    Tokens,
    Tool,
    Write,
)


class OpenAiResponses:
    def generates(self, path: str) -> bool:
        return path.endswith("/responses")

    def conversation(self, body: Json) -> list[Json]:
        return [item for item in objs(body.get("input")) if "tools" not in item]

    def prompts(self, body: Json) -> list[object]:
        return [item.get("content") for item in self.conversation(body) if item.get("role") != "assistant"]

    def side_answer(self, path: str, body: Json) -> str | None:
        metadata = json.loads(obj(body.get("client_metadata")).get("x-codex-turn-metadata", "{}"))
        return None if metadata.get("request_kind", "turn") == "turn" else SUMMARY

    def countable(self, tokens: Tokens) -> Tokens:
        return tokens._replace(cache_write_tokens=0)

    def respond(self, step: Step, path: str, body: Json) -> Iterator[str]:
        return map(named_event, _events(step, _offered_tools(body)))

    def fail(self, error: HttpError) -> tuple[dict[str, str], Json]:
        detail: Json = {"type": "scripted", "message": error.message}
        if error.quota_spent:
            detail |= {"type": "usage_limit_reached", "resets_at": int(time.time()) + error.resets_in}
        return {}, {"error": detail}


def _offered_tools(body: Json) -> dict[str, str | None]:
    """Each tool's namespace, by its name. Newer models get their tools inside input items."""
    offered: dict[str, str | None] = {}
    for holder in [body, *objs(body.get("input"))]:
        for spec in objs(holder.get("tools")):
            if spec["type"] == "namespace":
                offered |= {tool["name"]: spec["name"] for tool in spec["tools"]}
            else:
                offered[spec.get("name") or spec["type"]] = None
    return offered


def _native(call: Call) -> list[Tool]:
    match call:
        case Shell(command):
            return [Tool("exec_command", {"cmd": command})]
        case Read(path):  # Codex has no tool for reading.
            return [Tool("exec_command", {"cmd": f"cat {shlex.quote(path)}"})]
        case Write(path, text):
            return [_patch(f"*** Add File: {path}\n{_marked('+', text)}")]
        case Edit(path, old, new):
            return [_patch(f"*** Update File: {path}\n@@\n{_marked('-', old)}{_marked('+', new)}")]
        case Ask():
            return [Tool("request_user_input", {"questions": [{**call.form, "id": "question"}]})]
        case Subagent(name, _, background):  # Every Codex subagent runs in the background until it is waited for.
            spawn = Tool("spawn_agent", {"task_name": name, "message": call.prompt, "fork_turns": "none"})
            return [spawn] if background else [spawn, Tool("wait_agent", {"timeout_ms": 120_000})]
        case Tool():
            return [call]


def _patch(change: str) -> Tool:
    return Tool("apply_patch", f"*** Begin Patch\n{change}*** End Patch\n")


def _marked(sign: str, text: str) -> str:
    return "".join(f"{sign}{line}\n" for line in text.splitlines())


def _call_item(tool: Tool, offered: dict[str, str | None]) -> Json:
    if tool.name not in offered and "exec" in offered:
        tool = Tool("exec", f"text(await tools.{tool.name}({json.dumps(tool.arguments)}));")
    item = {"call_id": new_id("call"), "name": tool.name}
    if namespace := offered.get(tool.name):
        item["namespace"] = namespace
    if isinstance(tool.arguments, str):
        return {"type": "custom_tool_call", "id": new_id("ctc"), **item, "input": tool.arguments}
    return {"type": "function_call", "id": new_id("fc"), **item, "arguments": json.dumps(tool.arguments)}


def _events(step: Step, offered: dict[str, str | None]) -> Iterator[Json]:
    response_id = new_id("resp")
    yield {"type": "response.created", "response": {"id": response_id}}
    if step.think:
        reasoning = {"type": "reasoning", "id": new_id("rs")}
        yield {"type": "response.output_item.added", "item": {**reasoning, "summary": []}}
        for piece in step.think:
            yield {"type": "response.reasoning_summary_text.delta", "summary_index": 0, "delta": piece}
        yield _done({**reasoning, "summary": [{"type": "summary_text", "text": "".join(step.think)}]})
    if step.say:
        message = {"type": "message", "id": new_id("msg"), "role": "assistant"}
        yield {"type": "response.output_item.added", "item": {**message, "content": []}}
        for piece in step.say:
            yield {"type": "response.output_text.delta", "delta": piece}
        yield _done({**message, "content": [{"type": "output_text", "text": "".join(step.say)}]})
    for call in step.calls:
        for tool in _native(call):
            yield _done(_call_item(tool, offered))
    yield {"type": "response.completed", "response": {"id": response_id, "usage": _usage(step.tokens)}}


def _done(item: Json) -> Json:
    return {"type": "response.output_item.done", "item": item}


def _usage(tokens: Tokens) -> Json:
    whole_input = tokens.input_tokens + tokens.cache_read_tokens
    return {
        "input_tokens": whole_input,
        "input_tokens_details": {"cached_tokens": tokens.cache_read_tokens},
        "output_tokens": tokens.output_tokens,
        "total_tokens": whole_input + tokens.output_tokens,
    }
