"""Anthropic's Messages API, with Claude Code's tools."""

from __future__ import annotations

import json
from collections.abc import Iterator

from guardrun.drivers.common.shapes import Json, objs, prose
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

ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class AnthropicMessages:
    def generates(self, path: str) -> bool:
        return path.endswith("/v1/messages")

    def conversation(self, body: Json) -> list[Json]:
        return objs(body.get("messages"))

    def prompts(self, body: Json) -> list[object]:
        return [prose(message["content"]) for message in self.conversation(body) if message["role"] == "user"]

    def side_answer(self, path: str, body: Json) -> str | None:
        # Side requests offer no tools, except compaction, which is known by its instruction.
        compacting = "Respond with TEXT ONLY" in json.dumps(self.conversation(body)[-2:])
        return SUMMARY if compacting or not body.get("tools") else None

    def countable(self, tokens: Tokens) -> Tokens:
        return tokens

    def respond(self, step: Step, path: str, body: Json) -> Json | Iterator[str]:
        message = _message(step, body["model"])
        return map(named_event, _events(message, step)) if body.get("stream") else message

    def fail(self, error: HttpError) -> tuple[dict[str, str], Json]:
        detail = {"type": ERROR_TYPES.get(error.status, "api_error"), "message": error.message}
        if error.quota_spent:
            detail["message"] = "You have reached your specified API usage limits."
        return {"retry-after": "3600"} if error.quota_spent else {}, {"type": "error", "error": detail}


def _native(call: Call) -> Tool:
    match call:
        case Shell(command):
            return Tool("Bash", {"command": command})
        case Read(path):
            return Tool("Read", {"file_path": path})
        case Write(path, text):
            return Tool("Write", {"file_path": path, "content": text})
        case Edit(path, old, new):
            return Tool("Edit", {"file_path": path, "old_string": old, "new_string": new})
        case Ask():
            return Tool("AskUserQuestion", {"questions": [{**call.form, "multiSelect": False}]})
        case Subagent(name, _, background):
            task = {"description": name, "prompt": call.prompt, "subagent_type": "general-purpose"}
            return Tool("Agent", {**task, "run_in_background": background})
        case Tool():
            return call


def _message(step: Step, model: str) -> Json:
    content: list[Json] = []
    if step.think:
        content.append({"type": "thinking", "thinking": "".join(step.think), "signature": "c2ln"})
    if step.say:
        content.append({"type": "text", "text": "".join(step.say)})
    for tool in map(_native, step.calls):
        content.append({"type": "tool_use", "id": new_id("toolu"), "name": tool.name, "input": tool.arguments})
    return {
        "id": new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": content,
        "stop_reason": "tool_use" if step.calls else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": step.tokens.input_tokens,
            "output_tokens": step.tokens.output_tokens,
            "cache_read_input_tokens": step.tokens.cache_read_tokens,
            "cache_creation_input_tokens": step.tokens.cache_write_tokens,
        },
    }


def _events(message: Json, step: Step) -> Iterator[Json]:
    # As in the real API, the true output count arrives only in message_delta.
    so_far = {**message["usage"], "output_tokens": min(step.tokens.output_tokens, 1)}
    opening: Json = {**message, "content": [], "stop_reason": None, "usage": so_far}
    yield {"type": "message_start", "message": opening}
    for index, block in enumerate(message["content"]):
        empty, deltas = _in_pieces(block, step)
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": message["usage"]}
    yield {"type": "message_stop"}


def _in_pieces(block: Json, step: Step) -> tuple[Json, list[Json]]:
    if block["type"] == "tool_use":
        return {**block, "input": {}}, [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
    if block["type"] == "text":
        return {**block, "text": ""}, [{"type": "text_delta", "text": piece} for piece in step.say]
    thoughts = [{"type": "thinking_delta", "thinking": piece} for piece in step.think]
    signature = {"type": "signature_delta", "signature": block["signature"]}
    return {**block, "thinking": "", "signature": ""}, [*thoughts, signature]
