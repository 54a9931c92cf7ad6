"""OpenAI's chat completions API, which several agents speak. Each adds its own tools."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator

from guardrun.drivers.common.shapes import Json, objs
from guardrun.drivers.scripting.api import SUMMARY, data_event, new_id
from guardrun.drivers.scripting.script import (
    Call,
    HttpError,
    Step,
    Tokens,
    Tool,
    strings_in,
)


class ChatCompletions:
    def generates(self, path: str) -> bool:
        return path.endswith("/chat/completions")

    def conversation(self, body: Json) -> list[Json]:
        return [message for message in objs(body.get("messages")) if message["role"] != "system"]

    def prompts(self, body: Json) -> list[object]:
        return [message["content"] for message in self.conversation(body) if message["role"] == "user"]

    def side_answer(self, path: str, body: Json) -> str | None:
        return None if body.get("tools") else SUMMARY

    def native(self, call: Call, body: Json) -> Tool:
        """A call in the spelling of the agent that made this request."""
        raise NotImplementedError

    def tools(self, step: Step, body: Json) -> list[Tool]:
        return [self.native(call, body) for call in step.calls]

    def countable(self, tokens: Tokens) -> Tokens:
        return tokens._replace(cache_write_tokens=0)

    def respond(self, step: Step, path: str, body: Json) -> Iterator[str]:
        head = {"id": new_id("chatcmpl"), "object": "chat.completion.chunk", "created": 0, "model": body["model"]}
        for delta in _deltas(step, self.tools(step, body)):
            yield data_event({**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]})
        reason = "tool_calls" if step.calls else "stop"
        yield data_event({**head, "choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
        yield data_event({**head, "choices": [], "usage": _usage(step.tokens)}) + "data: [DONE]\n\n"

    def fail(self, error: HttpError) -> tuple[dict[str, str], Json]:
        detail = {"type": "scripted", "message": error.message}
        if error.quota_spent:
            detail = {"type": "exceeded_current_quota_error", "message": "You have reached your usage limit."}
        return {}, {"error": detail}


def absolute(path: str, pattern: str, body: Json) -> str:
    """For tools that take no relative path. The pattern captures the working folder from what the model is told."""
    found = (re.search(pattern, string) for string in strings_in(body.get("messages")))
    return os.path.normpath(os.path.join(next(filter(None, found))[1], path))


def _deltas(step: Step, tools: list[Tool]) -> Iterator[Json]:
    yield {"role": "assistant"}
    yield from ({"reasoning_content": piece} for piece in step.think)
    yield from ({"content": piece} for piece in step.say)
    for index, tool in enumerate(tools):
        arguments = json.dumps(tool.arguments)
        half = len(arguments) // 2  # two fragments, so that clients must reassemble them
        opening = {"name": tool.name, "arguments": arguments[:half]}
        yield {"tool_calls": [{"index": index, "id": new_id("call"), "type": "function", "function": opening}]}
        yield {"tool_calls": [{"index": index, "function": {"arguments": arguments[half:]}}]}


def _usage(tokens: Tokens) -> Json:
    whole_input = tokens.input_tokens + tokens.cache_read_tokens
    return {
        "prompt_tokens": whole_input,
        "prompt_tokens_details": {"cached_tokens": tokens.cache_read_tokens},
        "completion_tokens": tokens.output_tokens,
        "total_tokens": whole_input + tokens.output_tokens,
    }
