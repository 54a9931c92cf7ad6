"""Context health, as it shows in what the main agent says."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator
from statistics import median_low
from typing import NamedTuple

from guardrun.supervisor.health.score import Loss, ramp
from guardrun.supervisor.health.weights import CONTEXT_HEALTH
from guardrun.supervisor.judge.digests import Memory, digests

_READ = 4000  # Characters of each answer.
_RECENT = 8
_SHORT = 300  # Characters. Growing up to this is nothing.
_HEDGES = re.compile(
    r"\b(?:maybe|perhaps|possibly|not sure|unsure|i guess|might be|could be|i apologi[sz]e|apologies|sorry|"
    r"my mistake|let me try again|hopefully)\b"
)


class _Answer(NamedTuple):
    length: int
    hedges: bool
    sentences: int
    repeated: int


class Answers:
    def __init__(self) -> None:
        self._text, self._length = "", 0
        self._first: list[int] = []
        self._recent: deque[_Answer] = deque(maxlen=_RECENT)
        self._sentences = Memory(1024)
        self._losses: list[Loss] = []

    def say(self, fragment: str) -> None:
        self._text += fragment[: _READ - len(self._text)]
        self._length += len(fragment)

    def finish(self) -> None:
        if said := self._text.strip().lower():
            pieces = [piece.strip() for piece in re.split(r"[.!?](?:\s|$)|\n", said) if len(piece) >= 25]
            repeated = len(pieces) - self._sentences.learn(digests(pieces))
            self._recent.append(_Answer(self._length, bool(_HEDGES.search(said)), len(pieces), repeated))
            if len(self._first) < _RECENT:
                self._first.append(self._length)
            self._losses = list(self._weighed()) if len(self._recent) == _RECENT else []
        self._text, self._length = "", 0

    def losses(self) -> list[Loss]:
        return self._losses

    def _weighed(self) -> Iterator[Loss]:
        growth = median_low(each.length for each in self._recent) / max(median_low(self._first), _SHORT)
        if level := ramp(growth, 2, 5):
            yield Loss("growing_answers", CONTEXT_HEALTH, 15 * level, f"Answers are {growth:.1f} times as long now.")
        if level := ramp(hedging := sum(each.hedges for each in self._recent), 3, 7):
            evidence = f"{hedging} of the last {_RECENT} answers hedge or apologise."
            yield Loss("hedging", CONTEXT_HEALTH, 15 * level, evidence)
        share = sum(each.repeated for each in self._recent) / max(sum(each.sentences for each in self._recent), _RECENT)
        if level := ramp(share, 0.3, 0.8):
            evidence = f"{share:.0%} of recent sentences had been said before."
            yield Loss("repeated_sentences", CONTEXT_HEALTH, 25 * level, evidence)
