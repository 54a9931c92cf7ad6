"""Opening any recording, and reading it as entries. A file of lines takes constant memory."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from guardrun.drivers.common.formats import Format
from guardrun.drivers.common.refusals import by_its_mark
from guardrun.drivers.common.seen import Seen
from guardrun.drivers.common.shapes import Json, count, obj, seconds, text
from guardrun.drivers.events import ToolResult
from guardrun.drivers.registry import FORMATS
from guardrun.reports.atif import reading as atif
from guardrun.reports.endings import UsageError
from guardrun.reports.folders import EVENTS
from guardrun.reports.log import writer as log_writer
from guardrun.reports.log.coverage import Coverage, PassedOver
from guardrun.reports.log.delegations import Delegations
from guardrun.reports.log.reader import Entry, LogReader
from guardrun.reports.log.source import RecordSource
from guardrun.reports.log.stored import database_session, is_in_database, modified_at
from guardrun.reports.redaction.redactor import Redactor
from guardrun.reports.redaction.scrubbing import Scrubber
from guardrun.reports.redaction.variables import secrets_in

_LOOK_AHEAD = 200  # Records that may come before the first one that shows the format.
_MAX_LISTED = 100


def recording_scrubber() -> Scrubber:
    return Scrubber(Redactor(secrets_in(os.environ), salt=b"recording"))


class Translator:
    """Turns the records of an agent's own recording into entries, with secrets taken out."""

    def __init__(self, known: Format) -> None:
        self.time: float | None = None  # Of the latest record that had one, as the recording gives it.
        self.start: float | None = None  # Of the first.
        self.coverage = Coverage()
        self.delegations = Delegations()
        self._seen = Seen()
        self._reader = known.reader()
        self._scrubber = recording_scrubber()

    def read(self, record: Json) -> list[Entry]:
        record, encoded = self._scrubber.scrub(record)
        is_named = "uuid" in record or ("id" in record and "timestamp" in record)
        if is_named and not self._seen.add(encoded):  # An agent may write its history out again, as on a resume.
            return []
        time, events = self._reader.read(record)
        self.coverage.note(record, events)
        events = [by_its_mark(event) if isinstance(event, ToolResult) else event for event in events]
        for event in events:
            self.delegations.note(event)
        if time is None:
            return [Entry(None, event) for event in events]
        self.time, self.start = time, time if self.start is None else self.start
        return [Entry(max(time - self.start, 0.0), event) for event in events]


class Recording:
    """Can be read once, so that a pipe works too. What was not read is known only afterwards."""

    def __init__(self, path: Path, wait: Callable[[], bool] | None = None, known: Format | None = None) -> None:
        """At the end of the file, `wait` says whether to look for more. A `known` format is not checked."""
        self.path = path / EVENTS if os.path.isdir(path) else path
        self.header: Json = {}  # Of the run, where guard made it.
        self.known = known  # None for guard's own log.
        self._sources = [RecordSource(self.path, wait)]
        self._lacking: list[str] = []
        self._passed_over_before = PassedOver()  # When guard wrote it from another recording.
        self._log = LogReader()
        self._log_coverage = Coverage()
        if is_in_database(self.path):
            session = database_session(self.path)
            self.path, self.known, records = session.path, session.format, session.records()
        else:
            records = self._sources[0].records()
        if self.known is None:
            records = self._identified(records)
        if self.known in atif.FORMATS:
            records = self._of_one_run(records)
        unpack = self.known.unpack if self.known else None
        self.records = (part for record in records for part in unpack(record, self)) if unpack else records
        self._translator = Translator(self.known) if self.known else None

    @property
    def format(self) -> str:
        return self.known.name if self.known else "guard"

    @property
    def workspace(self) -> str:
        """Only guard's own runs name theirs. Any other recording is taken to be of the current folder."""
        return text(self.header.get("workspace")) or os.path.realpath(".")

    @property
    def start(self) -> float | None:
        """What the entries' times count from, by the recording's own clock."""
        return seconds(self.header.get("started_at")) or (self._translator.start if self._translator else None)

    @property
    def time(self) -> float | None:
        """Of the latest record that had one, by an agent's own clock."""
        return self._translator.time if self._translator else None

    @property
    def has_decisions(self) -> bool:
        return self.known is None

    @property
    def marks_closing(self) -> bool:
        return self.known is None or self.known.marks_closing

    @property
    def unreadable_lines(self) -> int:
        return sum(source.unreadable_lines for source in self._sources) + self._log.unreadable

    @property
    def passed_over(self) -> PassedOver:
        coverage = self._translator.coverage if self._translator else self._log_coverage
        damaged_calls = sum(source.damaged_calls for source in self._sources)
        subagents = self._translator.delegations.not_shown if self._translator else 0
        own = coverage.passed_over(damaged_calls)._replace(files=tuple(self._lacking), subagents=subagents)
        return own.plus(self._passed_over_before)

    def entries(self) -> Iterator[Entry]:
        for record in self.records:
            yield from self.entries_in(record)

    def entries_in(self, record: Json) -> list[Entry]:
        return self._translator.read(record) if self._translator else self._logged(record)

    def linked(self, path: Path) -> Iterator[Json]:
        if any(os.path.realpath(path) == os.path.realpath(source.path) for source in self._sources):
            return
        self._sources.append(source := RecordSource(path))
        is_empty = True
        with contextlib.suppress(UsageError):
            for record in source.records() if os.path.isfile(path) else ():
                is_empty = False
                yield record
        if is_empty:
            self.lacks(str(path))

    def lacks(self, name: str) -> None:
        if len(self._lacking) < _MAX_LISTED:
            self._lacking.append(recording_scrubber().redactor.redact(name)[:500])

    def _logged(self, record: Json) -> list[Entry]:
        entries = self._log.read(record)
        if record.get("dir") == "out":  # A live run hears of one thing on several channels, so copies are the rule.
            self._log_coverage.note(obj(record.get("frame")), [entry.item for entry in entries], excused=True)
        return entries

    def _of_one_run(self, records: Iterator[Json]) -> Iterator[Json]:
        """Judged as one, several runs would seem to repeat each other."""
        trajectories = 0
        for record in records:
            trajectories += atif.recognises(record)
            if trajectories > 1:
                raise UsageError(f"{self.path} holds several trajectories. Give each a file of its own.")
            yield record

    def _identified(self, records: Iterator[Json]) -> Iterator[Json]:
        first = []
        for record in itertools.islice(records, _LOOK_AHEAD):
            first.append(record)
            if self._identify(record):
                return itertools.chain(first, records)
        if damage := self._sources[0].damage:
            raise UsageError(f"cannot read {self.path}: {damage}.")
        names = ", ".join(sorted({"guard", *(known.name for known in (*FORMATS, *atif.FORMATS))}))
        what = "in no format that guard knows" if first or self.unreadable_lines else "empty"
        raise UsageError(f"{self.path} is {what}. It reads JSON and JSON Lines, in these formats: {names}.")

    def _identify(self, record: Json) -> bool:
        if record.get("format") == log_writer.FORMAT:
            if count(record.get("version")) > log_writer.VERSION:
                raise UsageError(f"{self.path} was written by a newer guard. Upgrade guard to read it.")
            self.header = record
            return True
        if version := atif.unknown_version(record):
            raise UsageError(f"{self.path} is in {version}, and guard reads ATIF-v1. Export it as that.")
        # Later agents copied the records of earlier ones, so the last is asked first.
        self.known = next((known for known in reversed((*FORMATS, *atif.FORMATS)) if known.recognises(record)), None)
        self.header = atif.run_header(record)
        self._passed_over_before = PassedOver.of(atif.passed_over_in_source(record))
        return self.known is not None


def latest_session(project: Path, env: Mapping[str, str]) -> Path | None:
    """The transcript that any agent wrote last for this project."""
    found = (path for known in FORMATS if known.sessions for path in known.sessions(project, env))
    return max(found, key=modified_at, default=None)
