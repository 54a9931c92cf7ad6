"""Gemini's generateContent API, with Gemini CLI's tools."""

from __future__ import annotations

import json
from collections.abc import Iterator

from guardrun.drivers.common.shapes import Json, obj, objs, prose
from guardrun.drivers.scripting.api import data_event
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

STREAMING = ":streamGenerateContent"
STATUSES = {400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 403: "PERMISSION_DENIED", 429: "RESOURCE_EXHAUSTED"}
DAILY_QUOTA = {
    "@type": "type.googleapis.com/google.rpc.QuotaFailure",
    "violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}],
}
BLANKS = {"number": 0, "integer": 1, "boolean": False}


class GeminiContent:
    def generates(self, path: str) -> bool:
        return path.endswith((STREAMING, ":generateContent"))

    def conversation(self, body: Json) -> list[Json]:
        return objs(body.get("contents"))

    def prompts(self, body: Json) -> list[object]:
        return [prose(content.get("parts")) for content in self.conversation(body) if content["role"] == "user"]

    def side_answer(self, path: str, body: Json) -> str | None:
        if path.endswith(STREAMING):
            return None
        if schema := obj(body.get("generationConfig")).get("responseJsonSchema"):  # routing, or the loop review
            return json.dumps({key: _blank(spec) for key, spec in schema.get("properties", {}).items()})
        return "<state_snapshot>The work so far, in brief.</state_snapshot>"

    def countable(self, tokens: Tokens) -> Tokens:
        return tokens._replace(cache_write_tokens=0)

    def respond(self, step: Step, path: str, body: Json) -> Json | Iterator[str]:
        thoughts: list[Json] = [{"text": piece, "thought": True} for piece in step.think]
        words: list[Json] = [{"text": piece} for piece in step.say]
        tools = [_native(call) for call in step.calls]
        if not tools and "complete_task" in json.dumps(body.get("tools")):  # the only way for a subagent to end
            tools = [Tool("complete_task", {"result": {"response": "".join(step.say)}})]
        calls = [{"functionCall": {"name": t.name, "args": t.arguments}, "thoughtSignature": "c2ln"} for t in tools]
        if not path.endswith(STREAMING):
            return _last_chunk(words, step.tokens)
        *leading, last = [[part] for part in thoughts + words] + ([calls] if calls else [])
        return map(data_event, [*map(_chunk, leading), _last_chunk(last, step.tokens)])

    def fail(self, error: HttpError) -> tuple[dict[str, str], Json]:
        status = STATUSES.get(error.status, "INTERNAL")
        detail = {"code": error.status, "message": error.message, "status": status}
        return {}, {"error": {**detail, "details": [DAILY_QUOTA]} if error.quota_spent else detail}


def _blank(spec: Json) -> object:
    return spec["enum"][0] if "enum" in spec else BLANKS.get(spec.get("type", "").lower(), "n/a")


def _native(call: Call) -> Tool:
    match call:
        case Shell(command):
            return Tool("run_shell_command", {"command": command})
        case Read(path):
            return Tool("read_file", {"file_path": path})
        case Write(path, text):
            return Tool("write_file", {"file_path": path, "content": text})
        case Edit(path, old, new):
            return Tool("replace", {"file_path": path, "old_string": old, "new_string": new, "instruction": "Edit."})
        case Ask():
            return Tool("ask_user", {"questions": [{**call.form, "type": "choice"}]})
        case Subagent():  # Gemini CLI has none in the background.
            return Tool("invoke_agent", {"agent_name": "generalist", "prompt": call.prompt})
        case Tool():
            return call


def _chunk(parts: list[Json], **ending: str) -> Json:
    return {"candidates": [{"content": {"role": "model", "parts": parts}, "index": 0, **ending}]}


def _last_chunk(parts: list[Json], tokens: Tokens) -> Json:
    whole_input = tokens.input_tokens + tokens.cache_read_tokens
    usage = {
        "promptTokenCount": whole_input,
        "cachedContentTokenCount": tokens.cache_read_tokens,
        "candidatesTokenCount": tokens.output_tokens,
        "totalTokenCount": whole_input + tokens.output_tokens,
    }
    return {**_chunk(parts, finishReason="STOP"), "usageMetadata": usage}
