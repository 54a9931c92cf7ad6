"""Gemini CLI's own recordings: the transcripts in its `chats` folders, as lines or, in older releases, one document."""

from __future__ import annotations

import contextlib
import hashlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from guardrun.drivers.common.formats import Format, Origin, Tools
from guardrun.drivers.common.shapes import Json, objs, prose, seconds, text
from guardrun.drivers.events import MAIN, Event, Prompted, SessionStarted, StepStarted, Text, ToolCall, ToolResult
from guardrun.drivers.gemini.launch import home
from guardrun.drivers.gemini.tools import result_of
from guardrun.drivers.gemini.transcript import GeminiTranscript

# How older releases told the model of a command. The process ids differ on every call, so they would hide a repeat.
_OLD_REPORT = re.compile(
    r"(?s)Command: .*?\nDirectory: [^\n]*\n(?:Output|Stdout): (.*)\nError: [^\n]*\nExit Code: (\S+)\nSignal: "
)


def recognises(record: Json) -> bool:
    return "sessionId" in record and "projectHash" in record


def sessions(project: Path | None, env: Mapping[str, str]) -> Iterator[Path]:
    for chats in Path(home(env), ".gemini", "tmp").glob("*/chats"):
        with contextlib.suppress(OSError):
            if project is None or _is_of(project, chats.parent):
                yield from chats.glob("*.jsonl")
                # Resuming an old session writes it out again as lines.
                yield from (path for path in chats.glob("*.json") if not path.with_suffix(".jsonl").exists())


def _is_of(project: Path, folder: Path) -> bool:
    """Older releases name the folder after a digest of the project's path."""
    is_named = folder.name == hashlib.sha256(bytes(project)).hexdigest()
    return is_named or (folder / ".project_root").read_bytes().strip() == bytes(project)


def unpack(record: Json, _: Origin) -> Iterator[Json]:
    messages = objs(record.get("messages"))
    yield {name: value for name, value in record.items() if name != "messages"} if messages else record
    yield from messages


def _told(call: ToolCall, output: str) -> ToolResult:
    """Only a command's text says how it went."""
    result = _as_today(result_of(call, output, failed=False))
    return result._replace(ok=None) if result.output == output and result.ok else result


def _as_today(result: ToolResult) -> ToolResult:
    if report := _OLD_REPORT.match(result.output):
        return result._replace(
            output="" if report[1] == "(empty)" else report[1], ok=report[2] == "0", background=False
        )
    return result


def request_id(record: Json, _: str) -> str:
    return text(record.get("id"))


class GeminiReader:
    def __init__(self) -> None:
        self._transcript = GeminiTranscript(MAIN)

    def read(self, record: Json) -> tuple[float | None, list[Event]]:
        if recognises(record):
            return seconds(record.get("startTime")), [SessionStarted(text(record["sessionId"]))]
        is_new, said = self._transcript.is_new(text(record.get("id"))), prose(record.get("content"))
        events: list[Event] = []
        if record.get("type") == "user" and is_new and said and not said.startswith("<session_context>"):
            events.append(Prompted(said))
        if record.get("type") == "gemini":
            if is_new:
                thoughts = [Text(text(each.get("description")), thinking=True) for each in objs(record.get("thoughts"))]
                events += [StepStarted(), *thoughts]
                if said:
                    events.append(Text(said))
            events += [
                _as_today(each) if isinstance(each, ToolResult) else each for each in self._transcript.read(record)
            ]
        # A message keeps its first time when it is written again, but its calls have the time that they ended.
        latest = [record, *objs(record.get("toolCalls"))][-1]
        return seconds(latest.get("timestamp")), events


FORMAT = Format(
    "gemini",
    recognises,
    GeminiReader,
    sessions,
    harness="gemini",
    subagents="{}/*.jsonl",
    request_id=request_id,
    unpack=unpack,
    tools=Tools(result=_told),
)
