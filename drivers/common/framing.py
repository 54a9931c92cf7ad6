"""Bytes to frames: bounded, linear and tolerant. Every line gives exactly one frame, unless it is blank."""

from __future__ import annotations

import json
import math

import orjson

from guardrun.drivers.base import UNREADABLE
from guardrun.drivers.common.shapes import Json, obj

MAX_LINE = 32 * 2**20
MAX_DEPTH = 100
HEAD = 2000  # Enough of an unreadable line to find the request that it held.


class Lines:
    """Splits on LF alone. Of a line past the limit it keeps one byte more than the limit, which marks it."""

    def __init__(self, limit: int = MAX_LINE) -> None:
        self._limit = limit
        self._partial = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        lines = chunk.split(b"\n")
        rest = lines.pop()
        if lines and self._partial:
            self._keep(lines[0])
            lines[0] = bytes(self._partial)
            self._partial.clear()
        self._keep(rest)
        return lines

    def finish(self) -> list[bytes]:
        """The last line, if it had no newline."""
        return self.feed(b"\n") if self._partial else []

    def _keep(self, part: bytes) -> None:
        self._partial += part[: self._limit + 1 - len(self._partial)]


class Framer:
    def __init__(self, limit: int = MAX_LINE) -> None:
        self._limit = limit
        self._lines = Lines(limit)

    def feed(self, chunk: bytes) -> list[Json]:
        return self._frames(self._lines.feed(chunk))

    def finish(self) -> list[Json]:
        return self._frames(self._lines.finish())

    def _frames(self, lines: list[bytes]) -> list[Json]:
        return [parse(line, self._limit) for line in lines if line and not line.isspace()]


def parse(line: bytes, limit: int = MAX_LINE) -> Json:
    if len(line) > limit:
        return _unreadable("too long", line)
    try:
        value = orjson.loads(line)
    except orjson.JSONDecodeError:
        # orjson refuses invalid UTF-8, a BOM, NaN and half an emoji. All of those are worth repairing.
        try:
            value = repaired(json.loads(line.decode("utf-8-sig", "replace"), strict=False))
        except (ValueError, RecursionError):
            return _unreadable("not JSON", line)
    return value if isinstance(value, dict) else _unreadable("not an object", line)


def repaired(value: object, depth: int = 0) -> object:
    """A copy that any JSON writer accepts, and that reads back equal."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if isinstance(value, dict | list | tuple) and depth >= MAX_DEPTH:
        return "[guard clipped deep nesting]"
    if isinstance(value, dict):
        return {repaired(key): repaired(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [repaired(item, depth + 1) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return None if isinstance(value, int) and abs(value) >= 2**63 else value


def encode(frame: object) -> bytes:
    try:
        return orjson.dumps(frame)
    except orjson.JSONEncodeError:
        return orjson.dumps(repaired(frame))


def _unreadable(why: str, line: bytes) -> Json:
    head = line[:HEAD].decode("utf-8", "replace")
    if len(line) > HEAD:
        # The cut could fall inside a secret, which would then escape redaction.
        head = head[: max(head.rfind(mark) for mark in ' ,"') + 1]
    return {UNREADABLE: why, "head": head}


def embedded(value: object) -> Json:
    """An object, which may have been written as a string of JSON."""
    if not isinstance(value, str):
        return obj(value)
    parsed = parse(value.encode(errors="replace")) if value.lstrip().startswith("{") else {}
    return {} if UNREADABLE in parsed else parsed
