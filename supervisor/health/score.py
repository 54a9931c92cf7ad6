"""From named losses to a score. The points of the findings always add up to what the score lacks of 100."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from guardrun.drivers.common.shapes import Json
from guardrun.supervisor.health.weights import AREAS, BEHAVIOUR, PARTS

STATUSES = {"healthy": 80, "degraded": 60, "warning": 40, "critical": 0}  # Each from this score up.


class Loss(NamedTuple):
    name: str
    pool: str  # An area of behaviour, or one of the other parts. Each has 100 points to lose.
    points: float
    evidence: str


def status_of(score: int) -> str:
    return next(status for status, least in STATUSES.items() if score >= least)


def ramp(value: float, fine: float, worst: float) -> float:
    """0 at `fine` and 1 at `worst`, whichever is the larger."""
    return min(max((value - fine) / (worst - fine), 0.0), 1.0)


def scored(losses: Sequence[Loss], weights: Mapping[str, int], loop: Loss | None = None) -> Json:
    """The score lacks at least the points of `loop`, whatever the blend says."""
    parts, areas = _shares(PARTS, weights), _shares(AREAS, weights)
    kept = dict.fromkeys(PARTS, 100.0)
    lost: list[tuple[Loss, float]] = []
    for loss in losses:
        in_pool = sum(other.points for other in losses if other.pool == loss.pool)
        of_part = loss.points * 100 / max(in_pool, 100) * areas.get(loss.pool, 1)
        kept[_part(loss)] -= of_part
        lost.append((loss, of_part * parts[_part(loss)]))
    if loop and (beyond := loop.points - sum(points for _, points in lost)) > 0:
        lost.append((loop, beyond))
    whole = _rounded([points for _, points in lost])
    findings = [
        {"name": loss.name, "part": _part(loss), "points": points, "evidence": loss.evidence}
        for points, (loss, _) in sorted(zip(whole, lost, strict=True), key=lambda pair: -pair[0])
        if points
    ]
    score = 100 - sum(whole)
    return {
        "score": score,
        "status": status_of(score),
        "parts": {part: round(points) for part, points in kept.items()},
        "findings": findings,
    }


def _part(loss: Loss) -> str:
    return BEHAVIOUR if loss.pool in AREAS else loss.pool


def _shares(defaults: Mapping[str, int], weights: Mapping[str, int]) -> dict[str, float]:
    chosen = {name: weights.get(name, default) for name, default in defaults.items()}
    return {name: weight / (sum(chosen.values()) or 1) for name, weight in chosen.items()}


def _rounded(values: Sequence[float]) -> list[int]:
    """Whole numbers with the same sum, by largest remainder."""
    whole = [math.floor(value) for value in values]
    by_remainder = sorted(range(len(values)), key=lambda at: whole[at] - values[at])
    for at in by_remainder[: round(sum(values)) - sum(whole)]:
        whole[at] += 1
    return whole
