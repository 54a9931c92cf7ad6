"""What the scripted model must know about one provider's HTTP API."""

from __future__ import annotations

import json
import uuid
from collections.abc import Iterator
from typing import Protocol

from guardrun.drivers.common.shapes import Json
from guardrun.drivers.scripting.script import HttpError, Step, Tokens

SUMMARY = "<summary>The work so far, in brief.</summary>"


class Api(Protocol):
    def generates(self, path: str) -> bool:
        """Whether a POST to this path asks the model for an answer."""

    def conversation(self, body: Json) -> list[Json]:
        """The request's messages, without the system prompt and the tools."""

    def prompts(self, body: Json) -> list[object]:
        """What was said to the model, without tool results: a subagent's task is among it."""

    def side_answer(self, path: str, body: Json) -> str | None:
        """The answer to a request that is no step (a title, routing, compaction), or None for a step."""

    def countable(self, tokens: Tokens) -> Tokens:
        """The part of `tokens` that this API can report."""

    def respond(self, step: Step, path: str, body: Json) -> Json | Iterator[str]:
        """A JSON body, or server-sent events."""

    def fail(self, error: HttpError) -> tuple[dict[str, str], Json]:
        """The headers and body of an error."""


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:16]}"


def data_event(data: Json) -> str:
    return f"data: {json.dumps(data)}\n\n"


def named_event(data: Json) -> str:
    return f"event: {data['type']}\n{data_event(data)}"
