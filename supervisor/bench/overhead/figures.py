"""What every row of the overhead benchmark is given, and what it gives back."""

from __future__ import annotations

import operator
import random
import statistics
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

_HOLDS = {"at most": operator.le, "under": operator.lt, "at least": operator.ge}


class Skipped(Exception):
    """A row cannot be measured. The message says what it needs, and how to get it."""


class Setup(NamedTuple):
    scratch: Path  # Empty, and deleted after the row.
    peers: Path | None
    corpus: Path | None
    quick: bool

    def size(self, full: int, quick: int) -> int:
        return quick if self.quick else full

    def peer(self, relative: str, name: str) -> Path:
        if self.peers is None:
            raise Skipped(f"it needs {name}. Name the folder that holds the peers with --peers.")
        if not (path := self.peers / relative).exists():
            raise Skipped(f"it needs {name}, and there is no {path}.")
        return path


class Figure(NamedTuple):
    work: str
    unit: str
    guard: float
    bound: Literal["at most", "under", "at least"]
    target: float  # For the ratio, or for guard's own figure if nothing is beside it.
    beside: str | None = None
    other: float | None = None

    @property
    def ratio(self) -> float | None:
        return None if self.other is None else self.guard / self.other

    @property
    def is_met(self) -> bool:
        return bool(_HOLDS[self.bound](self.guard if self.ratio is None else self.ratio, self.target))


def medians(cases: Mapping[str, Callable[[], float]], rounds: int, *, warm_up: int = 1) -> dict[str, float]:
    """The median of each case.

    Each round takes every case once, in a new order, so that a machine's slow spells fall on all alike.
    """
    samples: dict[str, list[float]] = {name: [] for name in cases}
    for _ in range(warm_up + rounds):
        for name in random.sample(list(cases), len(cases)):
            samples[name].append(cases[name]())
    return {name: statistics.median(taken[warm_up:]) for name, taken in samples.items()}
