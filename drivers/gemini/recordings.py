"""Gemini CLI's own recordings: the transcripts in its `chats` folders."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from guardrun.drivers.common.shapes import Json, objs, prose, seconds, text
from guardrun.drivers.events import MAIN, Event, Prompted, SessionStarted, StepStarted, Text
from guardrun.drivers.gemini.launch import home
from guardrun.drivers.gemini.transcript import GeminiTranscript


def recognises(record: Json) -> bool:
    return "sessionId" in record and "projectHash" in record


def sessions(project: Path | None, env: Mapping[str, str]) -> Iterator[Path]:
    for marker in Path(home(env), ".gemini", "tmp").glob("*/.project_root"):
        with contextlib.suppress(OSError):
            if project is None or marker.read_bytes().strip() == bytes(project):
                yield from marker.parent.glob("chats/*.jsonl")


def request_id(record: Json) -> str:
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
            events += self._transcript.read(record)
        # A message keeps its first time when it is written again, but its calls have the time that they ended.
        latest = [record, *objs(record.get("toolCalls"))][-1]
        return seconds(latest.get("timestamp")), events
