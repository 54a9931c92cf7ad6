"""The transcripts that agents keep in this user's home."""

from __future__ import annotations

import contextlib
import glob
import itertools
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from guardrun.drivers.common.formats import Format
from guardrun.drivers.common.shapes import Json
from guardrun.drivers.events import SessionStarted
from guardrun.drivers.registry import FORMATS
from guardrun.reports.endings import UsageError
from guardrun.reports.log.recording import Recording
from guardrun.reports.log.stored import modified_at

_OPENING = 30  # Records, among which a session's id and first time are.


class TranscriptFile(NamedTuple):
    format: Format
    path: Path
    session_id: str
    began: float | None
    modified: float

    def files(self) -> list[Path]:
        """The session's own file, and then its subagents'."""
        pattern = self.format.subagents.format(glob.escape(self.session_id.replace("/", "")) or "-")
        found = sorted(path.resolve() for path in self.path.parent.glob(pattern)) if pattern else []
        return list(dict.fromkeys([self.path.resolve(), *found]))


def transcripts(
    project: Path | None, env: Mapping[str, str], *, harness: str = "", since: float = 0
) -> Iterator[TranscriptFile]:
    """The transcripts of one project or of all, and only those written to since a time."""
    for known in FORMATS:
        if known.sessions and harness in ("", known.harness):
            for path in known.sessions(project, env):
                with contextlib.suppress(OSError, UsageError):  # The agent may be cleaning up.
                    if (path.is_file() or known.database) and (modified := modified_at(path)) >= since:
                        yield _opened(known, path, modified)


def _opening(known: Format, path: Path) -> Iterator[Json]:
    with contextlib.suppress(UsageError):  # It is still a session, and whoever reads it says what is wrong.
        yield from itertools.islice(Recording(path, known=known).records, _OPENING)


def _opened(known: Format, path: Path, modified: float) -> TranscriptFile:
    reader, began = known.reader(), None
    session_id = "" if known.named_by is None else path.parents[known.named_by].name
    for record in _opening(known, path):
        time, events = reader.read(record)
        began = began or time
        session_id = session_id or next((each.session_id for each in events if isinstance(each, SessionStarted)), "")
        if began and session_id:
            break
    # A forked session starts with its parent's records, and only its file has its own id.
    is_named = len(path.stem) == 36 and path.stem.count("-") == 4
    return TranscriptFile(known, path, path.stem if is_named else session_id[:200] or path.stem, began, modified)
