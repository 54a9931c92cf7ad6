"""Writing `events.jsonl`. A full disk or a spent size budget costs records, and never the run."""

from __future__ import annotations

import fcntl
import os
from collections import deque
from pathlib import Path

from guardrun.drivers.common.framing import encode
from guardrun.drivers.common.shapes import Json
from guardrun.drivers.events import Decision, Fact
from guardrun.reports.log.records import decision_record, fact_record

FORMAT, VERSION = "guard-events", 1
MAX_BYTES = 256 * 2**20  # Past this, frames and facts are left out. Decisions and the ending are still written.


class EventLog:
    """Takes only what has been scrubbed. One thread may add records while another flushes."""

    def __init__(self, path: Path, header: Json, max_bytes: int = MAX_BYTES) -> None:
        self.gap: str | None = None  # Why records are missing, if any are.
        self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o600)
        fcntl.flock(self._file, fcntl.LOCK_EX)
        self._room = max_bytes
        self._lines = deque([encode({"type": "header", "format": FORMAT, "version": VERSION, **header}) + b"\n"])
        self.flush()

    def frame(self, now: float, direction: str, channel: str, encoded: bytes) -> None:
        """`out` is from the agent and `in` is to it."""
        start = encode({"t": now, "type": "frame", "dir": direction, "channel": channel})
        self._bulk(now, b'%s,"frame":%s}\n' % (start[:-1], encoded))

    def fact(self, now: float, fact: Fact) -> None:
        self._bulk(now, encode({"t": now, "type": "fact", **fact_record(fact)}) + b"\n")

    def decision(self, now: float, decision: Decision) -> None:
        self.mark(now, "decision", **decision_record(decision))

    def mark(self, now: float, kind: str, **fields: object) -> None:
        self._lines.append(encode({"t": now, "type": kind, **fields}) + b"\n")

    def flush(self) -> None:
        data = memoryview(b"".join([self._lines.popleft() for _ in range(len(self._lines))]))
        try:
            while data:
                data = data[os.write(self._file, data) :]
        except OSError as error:
            self.gap = f"it could not be written ({error.strerror})"
            self._lines.appendleft(b"\n")  # Ends the cut line, should room come back.

    def give_up_room(self, size: int) -> None:
        """Cut off the log's end, so that a full disk can still take the report."""
        os.ftruncate(self._file, max(os.fstat(self._file).st_size - size, 0))

    def close(self) -> None:
        self.flush()
        os.close(self._file)

    def _bulk(self, now: float, line: bytes) -> None:
        if self._room < 0:
            return
        self._room -= len(line)
        if self._room >= 0:
            self._lines.append(line)
        else:
            self.gap = "it reached its size limit"
            self.mark(now, "note", text="The log is full. From here it holds only decisions and the ending.")
