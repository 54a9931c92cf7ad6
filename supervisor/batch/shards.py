"""`--shard I/N`: the part of a batch that one machine takes. It depends on nothing but the order of the tasks."""

from __future__ import annotations

import re
from typing import NamedTuple

from guardrun.reports.endings import UsageError


class Shard(NamedTuple):
    number: int = 1
    of: int = 1

    @classmethod
    def parse(cls, spelled: str) -> Shard:
        found = re.fullmatch(r"\s*([0-9]{1,4})\s*/\s*([0-9]{1,4})\s*", spelled)
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise UsageError(f"--shard must be I/N, with I from 1 to N, such as 1/3, not {spelled!r:.40}.")
        return cls(int(found[1]), int(found[2]))

    def __str__(self) -> str:
        return f"{self.number}/{self.of}"

    def places(self, tasks: int) -> range:
        """Dealt in turn, so that a task added at the end moves no other."""
        return range(self.number - 1, tasks, self.of)

    def part(self, total: float, tasks: int) -> float:
        """Its part of a total, by its part of the tasks."""
        return total * len(self.places(tasks)) / tasks
