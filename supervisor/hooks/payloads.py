"""What a hook reads: its payload, and the end of the session's transcript."""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Iterator

from guardrun.drivers.common.shapes import Json, obj
from guardrun.reports.redaction.redactor import Redactor

_PLAIN_BYTES = 2**20
_TAIL_BYTES = 2**19


def parsed(raw: bytes) -> Json:
    """A payload that cannot be read comes back as the framer describes it, with no event name."""
    with contextlib.suppress(ValueError, RecursionError):
        if _is_plain(raw) and isinstance(payload := json.loads(raw), dict):
            return payload
    from guardrun.drivers.common.framing import parse  # orjson is slow to import, so only odd payloads pay for it.

    return parse(raw)


def redacted(raw: bytes, payload: Json, redactor: Redactor) -> Json:
    source = raw.decode(errors="replace")
    if _is_plain(raw) and redactor.redact(source) == source:
        return payload
    from guardrun.reports.redaction.scrubbing import Scrubber

    return Scrubber(redactor).scrub(payload)[0]


def latest_records(pattern: str, needle: str, redactor: Redactor) -> Iterator[Json]:
    """From the end of the file that a glob names, newest first. A file that cannot be read has none."""
    import glob

    lines: list[bytes] = []
    for path in filter(os.path.isfile, glob.glob(pattern)[:1]):
        with contextlib.suppress(OSError), open(path, "rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
            lines = file.read(_TAIL_BYTES).split(b"\n")
    for line in reversed(lines):
        if needle.encode() in line:
            try:
                record = obj(json.loads(line))
            except (ValueError, RecursionError):
                continue
            yield redacted(line, record, redactor)


def _is_plain(raw: bytes) -> bool:
    """Small, and without a surrogate, which could be half a character."""
    return len(raw) <= _PLAIN_BYTES and not (b"\\u" in raw and re.search(rb"\\u[dD][89a-fA-F]", raw))
