"""One total for the runs of a batch. Each appends what it spends to one file, and reads there what the others did.

No run waits for the batch's own process to learn whether it may go on, and what was spent outlives a kill of them all.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from dataclasses import asdict

from guardrun.drivers.common.shapes import Json, count, number, obj
from guardrun.reports.endings import Ending, EndReason
from guardrun.reports.render.summary import TOKEN_FIELDS
from guardrun.reports.report import TokenUsage

SPENT, GIVE_WAY = "spent", "give_way"
COST, TOKENS = EndReason.MAX_COST.value, EndReason.MAX_TOKENS.value
TOTAL_FLAGS = {COST: "--max-total-cost", TOKENS: "--max-total-tokens"}
Amounts = dict[str, float]  # By COST and TOKENS, which are also the names of a run's own caps and their endings.
_CHUNK = 2**16


def amounts_in(usage: Json) -> Amounts:
    return {COST: number(usage.get("cost_usd")) or 0, TOKENS: sum(count(usage.get(name)) for name in TOKEN_FIELDS)}


class Ledger:
    """Lines of JSON in a file that is open for appending, and that several processes share."""

    def __init__(self, descriptor: int, offset: int = 0) -> None:
        self.descriptor, self.offset = descriptor, offset

    def append(self, kind: str, **fields: object) -> None:
        # It starts a line too, in case a full disk or a power cut left half of one.
        line = f"\n{json.dumps({'type': kind, **fields}, separators=(',', ':'))}\n".encode()
        if os.write(self.descriptor, line) < len(line):
            raise OSError(0, "the disk is full")

    def news(self) -> Iterator[Json]:
        """The whole lines that have not been read yet."""
        while (end := (data := os.pread(self.descriptor, _CHUNK, self.offset)).rfind(b"\n") + 1) or len(data) == _CHUNK:
            self.offset += end or _CHUNK
            for line in filter(None, data[:end].split(b"\n")):
                try:
                    yield obj(json.loads(line))
                except (ValueError, RecursionError):
                    continue


class SharedTotal:
    """A run's view of the total. `left` is what there was at the ledger's offset."""

    def __init__(self, ledger: Ledger, run: str, left: Amounts) -> None:
        self._ledger, self._run, self._left = ledger, run, dict(left)
        self._recorded: Json = {}
        self._ending: Ending | None = None

    def record(self, usage: TokenUsage) -> None:
        """Takes the run's whole use so far."""
        known = {name: value for name, value in asdict(usage).items() if value and name != "cost_estimated"}
        gain = {name: more for name, value in known.items() if (more := value - self._recorded.get(name, 0)) > 0}
        try:
            if gain:
                self._ledger.append(SPENT, run=self._run, **gain)
            self._recorded |= known
        except OSError as error:
            if self._left:
                detail = f"The batch's total cannot be held, because its ledger cannot be written: {error.strerror}."
                self._ending = Ending(EndReason.GUARD_ERROR, detail)

    def spent(self) -> Ending | None:
        """Why this run may spend no more, if it may not."""
        for line in self._ledger.news() if self._left else ():
            if line.get("type") == SPENT:
                gain = amounts_in(line)
                self._left = {name: left - gain[name] for name, left in self._left.items()}
            elif line.get("type") == GIVE_WAY and line.get("run") == self._run:
                detail = f"What is left of the batch's total is reserved for other tasks ({TOTAL_FLAGS[line['of']]})."
                self._ending = Ending(EndReason(line["of"]), detail)
        for name, left in self._left.items():
            if is_used_up(left):
                return Ending(EndReason(name), f"The batch's total is spent ({TOTAL_FLAGS[name]}).")
        return self._ending


def is_used_up(left: float) -> bool:
    return left < 1e-9  # Sums of dollars are not exact.
