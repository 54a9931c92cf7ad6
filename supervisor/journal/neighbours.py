"""Other runs in the same files, and whose work a change is. Runs know of each other through the state folder."""

from __future__ import annotations

import contextlib
import math
import os
from pathlib import Path
from typing import NamedTuple

from guardrun.drivers.common.shapes import Json, remember
from guardrun.supervisor.journal import history, shelf

_CLOCK_SLACK = 20_000_000  # Nanoseconds by which a file's time can lag behind the clock.
_NONE, _POSSIBLE, _NAMED = 0, 1, 2  # How strong a run's claim to a change is.
_MARKS = "neighbours"


class _Span(NamedTuple):
    start: int
    end: float
    writes: list[str]  # Absolute.
    acts: bool  # It may write files that it does not name.


class CallSpans:
    """When a run's latest calls ran, and what they could write."""

    def __init__(self) -> None:
        self._spans: dict[str, _Span] = {}

    def add(self, record: Json) -> None:
        match record:
            case {"type": "call" | "verify", "id": name, "at": at, "writes": writes, "acts": acts} if writes or acts:
                remember(self._spans, name, _Span(at, math.inf, writes, acts))
            case {"type": "result", "id": name, "at": at} if name in self._spans:
                self._spans[name] = self._spans[name]._replace(end=at)
            case {"type": "end", "at": at}:
                self._spans = {name: span._replace(end=min(span.end, at)) for name, span in self._spans.items()}

    def claim(self, path: str, earliest: int, latest: int) -> int:
        """The strength of this run's claim to a change of the path between these times."""
        spans = [span for span in self._spans.values() if span.start - _CLOCK_SLACK <= latest and earliest <= span.end]
        if any(_overlap(path, written) for span in spans for written in span.writes):
            return _NAMED
        return _POSSIBLE if any(span.acts for span in spans) else _NONE


class Neighbours:
    def __init__(self, folder: Path, root: Path) -> None:
        self._folder = folder
        self.own = CallSpans()
        self._others: dict[str, tuple[CallSpans, int]] = {}  # By run, with how much of its journal has been read.
        (folder / _MARKS).mkdir(0o700, exist_ok=True)
        shelf.announce(folder, root)
        for other, other_root in shelf.live_in(folder.parent):
            if other != folder and _overlap(str(root), other_root):
                with contextlib.suppress(OSError):
                    (folder / _MARKS / other.name).touch(0o600)
                    (other / _MARKS / folder.name).touch(0o600)

    @property
    def run_ids(self) -> list[str]:
        return sorted(self._others)

    def catch_up(self) -> None:
        with contextlib.suppress(OSError):
            for run_id in os.listdir(self._folder / _MARKS):
                spans, offset = self._others.setdefault(run_id, (CallSpans(), 0))
                with open(self._folder.with_name(run_id) / history.FILE, "rb") as file:
                    file.seek(offset)
                    data = file.read().rpartition(b"\n")[0]
                for record in history.records_in(data):
                    spans.add(record)
                self._others[run_id] = spans, offset + len(data)

    def is_foreign(self, path: str, earliest: int, latest: int) -> bool:
        """Whether another run's claim is as good as this one's. In doubt a run claims only what its calls named."""
        theirs = max((spans.claim(path, earliest, latest) for spans, _ in self._others.values()), default=_NONE)
        if theirs == _NONE:
            return False
        ours = self.own.claim(path, earliest, latest)
        return ours != _NAMED and theirs >= ours


def _overlap(one: str, other: str) -> bool:
    return f"{one}/".startswith(f"{other}/") or f"{other}/".startswith(f"{one}/")
