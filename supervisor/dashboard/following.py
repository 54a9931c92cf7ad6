"""Keeping up with one session's log. Only the latest rows of its timeline are kept."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from guardrun.drivers.common.shapes import Json, text
from guardrun.drivers.events import Action, Decision, Event
from guardrun.reports.log.reader import Entry, LogReader
from guardrun.reports.log.recording import Translator
from guardrun.reports.log.rereading import Rereading
from guardrun.reports.log.tail import Tail
from guardrun.reports.render.summary import label, said
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.discovery.transcripts import TranscriptFile
from guardrun.supervisor.health.monitor import HealthScorer
from guardrun.supervisor.judge.access.rules.rule import ALERT
from guardrun.supervisor.recorded.stats.spending import Spending
from guardrun.supervisor.recorded.timelines import timeline_of
from guardrun.supervisor.supervision import Supervision

KEPT_ROWS = 200
_KEPT_NEWS = 20


class News(NamedTuple):
    at: float
    what: str
    message: str


class RunLog:
    """A supervised run's `events.jsonl`, which holds its decisions."""

    def __init__(self, path: Path, tail: Tail | None = None) -> None:
        self.tail = tail or Tail(path)
        self.version = 0
        self._start()

    def advance(self) -> None:
        generation, records = self.tail.generation, self.tail.read()
        if generation != self.tail.generation:
            self._start()
        for record in records:
            for entry in self._entries(record):
                self.timeline.add(entry)
        if records:
            self.version += 1
            del self.timeline.rows[:-KEPT_ROWS], self.timeline.tokens[:-1], self.timeline.context[:-1]

    def _start(self) -> None:
        self.timeline = timeline_of()
        self._log = LogReader()

    def _entries(self, record: Json) -> Iterable[Entry]:
        if record.get("type") == "header":
            self.timeline.workspace = text(record.get("workspace"))
        return self._log.read(record)


class JudgedTranscript(RunLog):
    """An agent's own transcript, judged here as `guard check` would."""

    def __init__(self, transcript: TranscriptFile, workspace: str, settings: Settings) -> None:
        self._transcript, self._workspace = transcript, workspace
        self._settings = settings._replace(approve="all").as_in_a_run()
        path, known = transcript.path, transcript.format
        super().__init__(path, Rereading(path, known) if known.database or path.suffix == ".json" else None)

    def _start(self) -> None:
        self.timeline = timeline_of(workspace=self._workspace)
        self.spending = Spending(self._settings.prices)
        self.news: deque[News] = deque(maxlen=_KEPT_NEWS)
        self._translator = Translator(self._transcript.format)
        self.monitor = HealthScorer(self._settings, self._workspace)
        self._supervision = Supervision(self._settings, self._workspace, sinks=[self.monitor])

    def _entries(self, record: Json) -> Iterable[Entry]:
        for entry in self._translator.read(record):
            yield entry
            if isinstance(event := entry.item, Event):
                yield from (Entry(entry.time, decision) for decision in self._decide(event, entry.time))

    def _decide(self, event: Event, now: float | None) -> list[Decision]:
        judgement = self._supervision.feed(event, now)
        decisions = [each._replace(enforced=False) for each in judgement.decisions]  # The dashboard only watches.
        self.spending.hear(event)
        at = self._translator.time or self._transcript.modified
        for hit in judgement.hits:
            if hit.severity == ALERT:
                self.news.append(News(at, f"alert ({hit.rule})", f"{hit.reason} {hit.subject}"))
        for decision in decisions:
            if decision.action in (Action.BLOCK, Action.STOP):
                self.news.append(News(at, label(decision), said(decision)))
        return decisions
