"""Every model request in some transcripts, once, with what it was spent on."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from guardrun.drivers.common.formats import Bill, Format
from guardrun.drivers.events import Cost, Event, SessionStarted, StepStarted, ToolCall, Usage
from guardrun.reports.log.coverage import PassedOver
from guardrun.reports.log.recording import Recording
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.discovery.transcripts import TranscriptFile
from guardrun.supervisor.recorded.stats.burn import StepActivity
from guardrun.supervisor.supervision import Supervision


@dataclass(slots=True)
class ModelRequest:
    harness: str
    time: float
    usage: Usage
    step: StepActivity
    usd: float | None = None  # By the agent's own account.
    share_usd: float | None = None  # Its share, by tokens, of what the agent says that its session cost.


class Requests:
    """Resuming or forking a session copies its records, so one request may be in several files, or twice in one."""

    def __init__(self, burn: Settings | None = None) -> None:
        """With `burn`, the transcripts are judged by those settings too."""
        self.unreadable_lines = 0
        self.passed_over: dict[str, PassedOver] = {}  # By file, of those that were not read whole.
        self.sessions = 0
        self._burn = burn
        self._found: dict[object, ModelRequest] = {}

    def __iter__(self) -> Iterator[ModelRequest]:
        return iter(self._found.values())

    def read(self, transcript: TranscriptFile) -> None:
        self.sessions += 1
        own: dict[object, ModelRequest] = {}
        bills: dict[str, Bill] = {}
        for path in transcript.files():
            recording = Recording(path, known=transcript.format)
            for key, request in self._in_file(transcript.format, recording, transcript.modified, bills):
                earlier = self._found.get(key)
                if earlier is None or sum(request.usage[:4]) > sum(earlier.usage[:4]):
                    self._found[key] = request
                own[key] = self._found[key]
            self.unreadable_lines += recording.unreadable_lines
            passed_over = recording.passed_over._replace(subagents=0)  # Their files are read in their turn.
            if any(passed_over):
                self.passed_over[str(path)] = passed_over
        _share_out(bills, list(own.values()))

    def _in_file(
        self, known: Format, recording: Recording, modified: float, bills: dict[str, Bill]
    ) -> list[tuple[object, ModelRequest]]:
        """Adds to `bills` those that it finds."""
        supervision = Supervision(self._burn._replace(approve="all"), "") if self._burn else None
        copies: list[tuple[object, ModelRequest]] = []
        growing: dict[object, ModelRequest] = {}
        step, model, session_id = StepActivity(), None, ""
        for record in recording.records:
            named = known.request_id(record, session_id) if known.request_id else ""
            bills.update(known.bills(record))
            for time, event, _ in recording.entries_in(record):
                if not isinstance(event, Event):
                    continue
                judgement = supervision.feed(event, time) if supervision else None
                match event:
                    case SessionStarted():
                        model, session_id = event.model, event.session_id
                    case StepStarted():
                        step = StepActivity()
                        growing.pop(named, None)
                    case ToolCall() if judgement and judgement.analysis:
                        step.note(judgement.analysis, judgement.findings)
                    case Usage() if named and named in growing:
                        growing[named].usage = _plus(growing[named].usage, event)
                    case Usage():
                        model = event.model or model
                        request = ModelRequest(
                            known.harness, recording.time or modified, event._replace(model=model), step
                        )
                        # With no id, a copy is known by its time and its counts.
                        key = named or ((recording.time, event) if time is not None else (recording.path, len(copies)))
                        copies.append(((known.name, key), request))
                        growing[named] = request
                    case Cost() if copies:
                        copies[-1][1].usd = event.usd
        return copies


def _share_out(bills: Mapping[str, Bill], requests: list[ModelRequest]) -> None:
    """A bill for fewer tokens than the session has used is an old one, and does not tell what the rest cost."""
    for model, bill in bills.items():
        billed = [request for request in requests if request.usage.model == model]
        if bill.usd > 0 and 0 < sum(sum(request.usage[:4]) for request in billed) <= bill.tokens:
            for request in billed:
                request.share_usd = bill.usd * sum(request.usage[:4]) / bill.tokens


def _plus(usage: Usage, more: Usage) -> Usage:
    fresh, output, read, written = (left + right for left, right in zip(usage[:4], more[:4], strict=True))
    return Usage(fresh, output, read, written, usage.model, usage.hour_cache_tokens + more.hour_cache_tokens)
