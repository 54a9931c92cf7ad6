"""Opening any recording, plain or gzipped, and reading it as entries in constant memory."""

from __future__ import annotations

import codecs
import gzip
import itertools
import os
import zlib
from collections.abc import Callable, Iterator, Mapping
from io import BufferedIOBase
from pathlib import Path

from guardrun.drivers.base import UNREADABLE
from guardrun.drivers.common.formats import Format
from guardrun.drivers.common.framing import Framer
from guardrun.drivers.common.refusals import by_its_mark
from guardrun.drivers.common.shapes import Json, count, text
from guardrun.drivers.events import ToolResult
from guardrun.drivers.registry import FORMATS
from guardrun.reports.endings import UsageError
from guardrun.reports.folders import EVENTS
from guardrun.reports.log import writer as log_writer
from guardrun.reports.log.reader import Entry, LogReader
from guardrun.reports.redaction.redactor import Redactor
from guardrun.reports.redaction.scrubbing import Scrubber
from guardrun.reports.redaction.variables import secrets_in

_LOOK_AHEAD = 200  # Records that may come before the first one that shows the format.
_CHUNK = 2**16


class Translator:
    """Turns the records of an agent's own recording into entries, with secrets taken out."""

    def __init__(self, known: Format) -> None:
        self.time: float | None = None  # Of the latest record that had one, as the recording gives it.
        self._start: float | None = None
        self._reader = known.reader()
        self._scrubber = Scrubber(Redactor(secrets_in(os.environ), salt=b"recording"))

    def read(self, record: Json) -> list[Entry]:
        time, events = self._reader.read(self._scrubber.scrub(record)[0])
        events = [by_its_mark(event) if isinstance(event, ToolResult) else event for event in events]
        if time is None:
            return [Entry(None, event) for event in events]
        self.time, self._start = time, time if self._start is None else self._start
        return [Entry(max(time - self._start, 0.0), event) for event in events]


class Recording:
    """Can be read once, so that a pipe works too."""

    def __init__(self, path: Path, wait: Callable[[], bool] | None = None, known: Format | None = None) -> None:
        """At the end of the file, `wait` says whether to look for more. A `known` format is not checked."""
        self._wait = wait
        self.path = path / EVENTS if path.is_dir() else path
        self.unreadable_lines = 0
        self.header: Json = {}  # Only guard's own logs have one.
        self._format = known
        self.records = self._records()
        if known is None:
            self._look_ahead()

    def _look_ahead(self) -> None:
        records, first = self.records, []
        for record in itertools.islice(records, _LOOK_AHEAD):
            first.append(record)
            if self._identify(record):
                break
        else:
            names = ", ".join(["guard", *(known.name for known in FORMATS)])
            what = "in no format that guard knows" if first or self.unreadable_lines else "empty"
            raise UsageError(f"{self.path} is {what}. It reads one JSON object a line, in these formats: {names}.")
        self.records = itertools.chain(first, records)

    @property
    def format(self) -> str:
        return self._format.name if self._format else "guard"

    @property
    def workspace(self) -> str:
        """Only guard's own logs name theirs. Any other recording is taken to be of the current folder."""
        return text(self.header.get("workspace")) or os.path.realpath(".")

    def entries(self) -> Iterator[Entry]:
        if self._format is None:
            log = LogReader()
            for record in self.records:
                yield from log.read(record)
            self.unreadable_lines += log.unreadable
            return
        translator = Translator(self._format)
        for record in self.records:
            yield from translator.read(record)

    def _identify(self, record: Json) -> bool:
        if record.get("format") == log_writer.FORMAT:
            if count(record.get("version")) > log_writer.VERSION:
                raise UsageError(f"{self.path} was written by a newer guard. Upgrade guard to read it.")
            self.header = record
            return True
        self._format = next((known for known in FORMATS if known.recognises(record)), None)
        return self._format is not None

    def _records(self) -> Iterator[Json]:
        framer = Framer()
        for chunk in itertools.chain(self._chunks(), [b"\n"]):
            for record in framer.feed(chunk):
                if UNREADABLE in record:
                    self.unreadable_lines += 1
                else:
                    yield record

    def _chunks(self) -> Iterator[bytes]:
        try:
            with open(self.path, "rb") as file:
                yield from _as_utf8(gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file)
                while self._wait and self._wait():
                    yield from iter(lambda: file.read1(_CHUNK), b"")
        except (EOFError, zlib.error, gzip.BadGzipFile):
            self.unreadable_lines += 1  # A cut archive still gives everything before the cut.
        except OSError as error:
            raise UsageError(f"cannot read {self.path}: {error.strerror}. Check the path.") from None


def _as_utf8(source: BufferedIOBase) -> Iterator[bytes]:
    first = source.read1(_CHUNK)
    chunks = itertools.chain([first], iter(lambda: source.read1(_CHUNK), b""))
    if first[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):  # What PowerShell's `>` writes.
        return (text.encode() for text in codecs.iterdecode(chunks, "utf-16", "replace"))
    return chunks


def latest_session(project: Path, env: Mapping[str, str]) -> Path | None:
    """The transcript that any agent wrote last for this project."""
    found = (path for known in FORMATS if known.sessions for path in known.sessions(project, env))
    return max(found, key=lambda path: path.stat().st_mtime, default=None)
