"""OpenAI's chat completions API, with the tools of both Kimi programs, told apart by what a request offers."""

from __future__ import annotations

import json
from collections.abc import Iterator

from guardrun.drivers.common.shapes import Json, objs
from guardrun.drivers.scripting.api import SUMMARY, data_event, new_id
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


class OpenAiChat:
    def generates(self, path: str) -> bool:
        return path.endswith("/chat/completions")

    def conversation(self, body: Json) -> list[Json]:
        return [message for message in objs(body.get("messages")) if message["role"] != "system"]

    def prompts(self, body: Json) -> list[object]:
        return [message["content"] for message in self.conversation(body) if message["role"] == "user"]

    def side_answer(self, path: str, body: Json) -> str | None:
        # kimi-cli compacts without tools. Kimi Code keeps the tools and appends an instruction.
        compacting = "about to run out of context" in json.dumps(self.conversation(body)[-1:])
        return SUMMARY if compacting or not body.get("tools") else None

    def countable(self, tokens: Tokens) -> Tokens:
        return tokens._replace(cache_write_tokens=0)

    def respond(self, step: Step, path: str, body: Json) -> Iterator[str]:
        head = {"id": new_id("chatcmpl"), "object": "chat.completion.chunk", "created": 0, "model": body["model"]}
        kimi_cli = any(tool["function"]["name"] == "ReadFile" for tool in objs(body.get("tools")))
        for delta in _deltas(step, kimi_cli):
            yield data_event({**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]})
        reason = "tool_calls" if step.calls else "stop"
        yield data_event({**head, "choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
        yield data_event({**head, "choices": [], "usage": _usage(step.tokens)}) + "data: [DONE]\n\n"

    def fail(self, error: HttpError) -> tuple[dict[str, str], Json]:
        detail = {"type": "scripted", "message": error.message}
        if error.quota_spent:
            detail = {"type": "exceeded_current_quota_error", "message": "You have reached your usage limit."}
        return {}, {"error": detail}


def _native(call: Call, kimi_cli: bool) -> Tool:
    match call:
        case Shell(command):
            return Tool("Shell" if kimi_cli else "Bash", {"command": command})
        case Read(path):
            return Tool("ReadFile" if kimi_cli else "Read", {"path": path})
        case Write(path, text):
            return Tool("WriteFile" if kimi_cli else "Write", {"path": path, "content": text})
        case Edit(path, old, new):
            if kimi_cli:
                return Tool("StrReplaceFile", {"path": path, "edit": {"old": old, "new": new}})
            return Tool("Edit", {"path": path, "old_string": old, "new_string": new})
        case Ask():
            return Tool("AskUserQuestion", {"questions": [call.form]})
        case Subagent(name, _, background):
            task = {"description": name, "prompt": call.prompt, "subagent_type": "coder"}
            return Tool("Agent", {**task, "run_in_background": background})
        case Tool():
            return call


def _deltas(step: Step, kimi_cli: bool) -> Iterator[Json]:
    yield {"role": "assistant"}
    yield from ({"reasoning_content": piece} for piece in step.think)
    yield from ({"content": piece} for piece in step.say)
    for index, call in enumerate(step.calls):
        tool = _native(call, kimi_cli)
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
