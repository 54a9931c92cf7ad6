"""Keeping up with a session that is written anew each time, and not added to."""

from __future__ import annotations

from pathlib import Path

from guardrun.drivers.common.formats import Format
from guardrun.drivers.common.shapes import Json
from guardrun.reports.endings import UsageError
from guardrun.reports.log.recording import Recording
from guardrun.reports.log.stored import modified_at
from guardrun.reports.log.tail import Tail


class Rereading(Tail):
    def __init__(self, path: Path, known: Format) -> None:
        super().__init__(path)
        self._known = known
        self._modified: float | None = None

    def read(self) -> list[Json]:
        """All of its records, if it has changed."""
        try:
            modified = modified_at(self.path)
            records = [] if modified == self._modified else list(Recording(self.path, known=self._known).records)
        except (OSError, UsageError):
            return []
        if records:  # There are none in a file that is half written.
            self._modified, self.generation = modified, self.generation + 1
        return records
