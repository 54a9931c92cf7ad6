"""The JSON objects in a file: one a line, or indented, or in an array. Plain or gzipped, in UTF-8 or UTF-16."""

from __future__ import annotations

import codecs
import gzip
import itertools
import json
import re
import zlib
from collections.abc import Callable, Iterator
from io import BufferedIOBase
from pathlib import Path

import orjson

from guardrun.drivers.base import UNREADABLE
from guardrun.drivers.common.framing import MAX_LINE, Framer, parse, repaired
from guardrun.drivers.common.shapes import Json
from guardrun.reports.endings import UsageError

_CHUNK = 2**16
_MAX_DOCUMENT = 2**28  # A document has to be held whole, as lines do not.
_OPENING = re.compile(rb"(?m)^(?:\xef\xbb\xbf)?[ \t]*(?=(?:\[\s*)?\{)")
_CALL = re.compile(r"""(?i)["'](?:\w*call|tool_?use|tool_?(?:calls|name)|call_?id)["']""")
_CONTINUATION = re.compile(r"\r?\n(?=[ \t\]}])")
_BLANKS = re.compile(r"\s*")


class RecordSource:
    def __init__(self, path: Path, wait: Callable[[], bool] | None = None) -> None:
        """At the end of the file, `wait` says whether to look for more."""
        self.path = path
        self.unreadable_lines = 0
        self.damaged_calls = 0  # Those of them that seem to have held a call.
        self.damage = ""  # Why what began as a document is none.
        self._wait = wait

    def records(self) -> Iterator[Json]:
        chunks, head = self._chunks(), bytearray()
        start = _document_start(head, chunks)
        if start is not None:
            while len(head) <= _MAX_DOCUMENT and (chunk := next(chunks, None)) is not None:
                head += chunk
            if len(head) > _MAX_DOCUMENT:
                self.damage = f"it is one JSON document of over {_MAX_DOCUMENT >> 20} MiB"
            else:
                yield from self._documents(head, start)
        framer = Framer()
        for chunk in itertools.chain([bytes(head)], chunks, [b"\n"]):
            for record in framer.feed(chunk):
                if UNREADABLE in record:
                    self.unreadable_lines += 1
                    self.damaged_calls += bool(_CALL.search(str(record.get("head"))))
                else:
                    yield record

    def _documents(self, content: bytearray, start: int) -> Iterator[Json]:
        """Takes the documents out of `content`, and leaves the rest to be read as lines."""
        try:
            values = [orjson.loads(memoryview(content)[start:])]
            rest = ""
        except orjson.JSONDecodeError:
            values, rest = self._tolerantly(content[start:].decode(errors="replace"), content.count(b"\n", 0, start))
        content[:] = content[:start].removeprefix(codecs.BOM_UTF8) + rest.encode()
        for value in values:
            for record in value if isinstance(value, list) else [value]:
                if isinstance(record, dict):
                    yield record
                else:
                    self.unreadable_lines += 1

    def _tolerantly(self, content: str, lines_before: int) -> tuple[list[object], str]:
        """Several values in a row, as `jq .` writes them, with what only a lenient parser takes. And what is left."""
        decoder, values, at = json.JSONDecoder(strict=False), [], 0
        try:
            while at < len(content):
                value, end = decoder.raw_decode(content, at)
                values.append(repaired(value))
                at = blanks.end() if (blanks := _BLANKS.match(content, end)) else end
        except json.JSONDecodeError as error:
            self.damage = f"its JSON is cut short or damaged at line {lines_before + error.lineno}"
        except (ValueError, RecursionError):
            self.damage = "its JSON is nested too deeply, or has an endless number"
        # With each value on a line of its own, a damaged one does not take those after it along.
        return values, _CONTINUATION.sub(" ", content[at:])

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


def _document_start(head: bytearray, chunks: Iterator[bytes]) -> int | None:
    """Reads into `head` up to the end of the first line of JSON. Where that begins, unless the file is of lines."""
    opening = None
    for chunk in chunks:
        head += chunk
        opening = opening or _OPENING.search(bytes(head))
        has_line = opening and head.find(b"\n", max(opening.end(), len(head) - len(chunk))) >= 0
        if has_line or len(head) > (_MAX_DOCUMENT if opening else _CHUNK):
            break
    if opening is None:
        return None
    line, _, rest = head[opening.end() :].partition(b"\n")
    if UNREADABLE not in parse(bytes(line)):
        return None
    is_damaged_line = line.startswith(b"{") and rest.startswith(b'{"') and len(line) <= MAX_LINE
    return None if is_damaged_line else opening.end()


def _as_utf8(source: BufferedIOBase) -> Iterator[bytes]:
    first = source.read1(_CHUNK)
    chunks = itertools.chain([first], iter(lambda: source.read1(_CHUNK), b""))
    if first[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):  # What PowerShell's `>` writes.
        return (text.encode() for text in codecs.iterdecode(chunks, "utf-16", "replace"))
    if first.startswith(b"\x28\xb5\x2f\xfd"):
        raise OSError(0, "it is compressed with zstd, and `zstd -d` unpacks it")
    return chunks
