"""Making a long timeline readable: subagents nested, rows filtered and repeats folded."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from guardrun.drivers.events import MAIN
from guardrun.reports.render.timeline import Row

_LONGEST_CYCLE = 6


class Filter(NamedTuple):
    tools: Sequence[str] = ()  # Globs, in any case.
    agents: Sequence[str] = ()  # `main`, or part of a subagent's id.
    interventions: bool = False

    def passes(self, row: Row) -> bool:
        if self.tools and not (row.tool and any(fnmatchcase(row.tool.lower(), glob.lower()) for glob in self.tools)):
            return False
        if self.agents and not any(
            row.agent == MAIN if name.lower() == "main" else name.lower() in row.agent.lower() for name in self.agents
        ):
            return False
        return not self.interventions or bool(row.decisions) or row.kind == "user"


class Fold(NamedTuple):
    rows: list[Row]
    shown: int  # How many of them make the first round.
    times: int = 1

    @property
    def calls(self) -> list[Row]:
        return [row for row in self.rows if row.kind == "call"]


def nested(rows: Sequence[Row]) -> list[Row]:
    """Each subagent's rows together, under its start, however they were interleaved."""
    homes: dict[str, tuple[int, ...]] = {MAIN: ()}
    places = []
    for index, row in enumerate(rows):
        if row.agent not in homes:
            homes[row.agent] = (*homes.get(row.parent, ()), index)
        places.append((*homes[row.agent], index))
    return [rows[place[-1]] for place in sorted(places)]


def folded(rows: Sequence[Row]) -> list[Fold]:
    moves = _moves(rows)
    signatures = [_signature(move[-1]) for move in moves]
    folds, start = [], 0
    while start < len(moves):
        cycles = ((length, _rounds(signatures, start, length)) for length in range(1, _LONGEST_CYCLE + 1))
        length, times = max(cycles, key=lambda cycle: cycle[0] * cycle[1] if cycle[1] > 1 else 0)
        if times > 1:
            members = [row for move in moves[start : start + length * times] for row in move]
            folds.append(Fold(members, sum(map(len, moves[start : start + length])), times))
        else:
            folds += unfolded(moves[start])
        start += length * times
    return folds


def unfolded(rows: Sequence[Row]) -> list[Fold]:
    return [Fold([row], 1) for row in rows]


def _moves(rows: Sequence[Row]) -> list[list[Row]]:
    """A call goes with the words that led up to it, since a looping agent varies those."""
    moves: list[list[Row]] = []
    for row in rows:
        last = moves[-1][-1] if moves else None
        if last and last.kind in ("say", "think") and last.agent == row.agent and row.kind != last.kind:
            moves[-1].append(row)
        else:
            moves.append([row])
    return moves


def _signature(row: Row) -> Hashable:
    decisions = tuple((decision.action, decision.detector, decision.enforced) for decision in row.decisions)
    words = re.sub(r"\d+", "", row.text) if row.kind == "note" else row.text  # Retries count their attempts.
    return row.kind, row.agent, words, row.identity, row.status, decisions


def _rounds(signatures: Sequence[Hashable], start: int, length: int) -> int:
    end = start + length
    while end < len(signatures) and signatures[end] == signatures[end - length]:
        end += 1
    return (end - start) // length
