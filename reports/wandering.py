"""The stretches in which an agent wandered, as `report.json` lists them and as a person reads of them."""

from collections.abc import Sequence
from dataclasses import dataclass

from guardrun.drivers.common.shapes import Json, count, number, objs, text
from guardrun.reports.plain import counted, one_line


@dataclass(frozen=True)
class Wandering:
    first_call: int
    last_call: int
    agent: str | None
    detectors: list[str]
    steers: int
    unheeded: bool  # It was steered again and again, and went on.
    tokens: int | None  # Those that the whole run used meanwhile.
    token_share: float | None

    def __str__(self) -> str:
        share = "" if self.token_share is None else f", {self.token_share:.0%} of the tokens"
        outcome = " with no effect" if self.unheeded else ""
        steered = f"{counted(self.steers, 'steer')}{outcome}"
        detectors = one_line(", ".join(self.detectors))
        return f"calls #{self.first_call} to #{self.last_call} ({detectors}){share}, {steered}"


def stretches_in(report: Json) -> list[Wandering]:
    return [
        Wandering(
            count(each.get("first_call")),
            count(each.get("last_call")),
            text(each.get("agent")) or None,
            [text(name) for name in names] if isinstance(names := each.get("detectors"), list) else [],
            count(each.get("steers")),
            each.get("unheeded") is True,
            None if each.get("tokens") is None else count(each["tokens"]),
            number(each.get("token_share")),
        )
        for each in objs(report.get("wandering"))
    ]


def described(stretches: Sequence[Wandering]) -> str:
    """The worst, and how many more there are."""
    others = f"; and {len(stretches) - 1:,} more" if len(stretches) > 1 else ""
    return f"{worst(stretches) or ''}{others}"


def worst(stretches: Sequence[Wandering]) -> Wandering | None:
    return max(stretches, key=lambda each: (each.unheeded, each.last_call - each.first_call), default=None)
