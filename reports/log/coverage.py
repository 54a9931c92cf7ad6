"""Noticing what a reader passed over. Agents change their formats, and a reader cannot know what it does not know.

So each record's shape is compared with the events that were made of it. A reader has to do nothing for this. It may
answer `Alive` for a record that it knows to say nothing new, which is believed unless it reads no such thing at all.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from guardrun.drivers.common.seen import Seen
from guardrun.drivers.common.shapes import Json, count, text
from guardrun.drivers.events import Alive, Kind, ToolCall, ToolResult, Usage, Waiting
from guardrun.reports.log.lookalikes import SIDES, CallLike, Lookalikes
from guardrun.reports.plain import counted, one_line

_MAX_OPEN = 2**12  # Of what a later record may still account for.


class PassedOver(NamedTuple):
    calls: int = 0  # Of which the call or the result was not read.
    usage: int = 0  # Records.
    files: tuple[str, ...] = ()  # That the recording refers to.
    subagents: int = 0  # That were started, and whose work is recorded somewhere else.

    @classmethod
    def of(cls, stored: Json) -> PassedOver:
        files = stored["files"] if isinstance(stored.get("files"), list) else ()
        return cls(count(stored.get("calls")), count(stored.get("usage")), tuple(map(text, files)))

    def plus(self, other: PassedOver) -> PassedOver:
        files, subagents = (*self.files, *other.files), self.subagents + other.subagents
        return PassedOver(self.calls + other.calls, self.usage + other.usage, files, subagents)

    def as_json(self) -> Json:
        return {"calls": self.calls, "usage": self.usage, "files": list(self.files), "subagents": self.subagents}


def warning_of(passed_over: Json) -> str:
    """A sentence for the user, from what `as_json` gave. Empty if everything was read."""
    counts = ((passed_over["calls"], "tool call"), (passed_over["usage"], "token count"))
    said = []
    if shapes := " and ".join(counted(number, noun) for number, noun in counts if number):
        said.append(f"Passed over what looks like {shapes}, in a form that this guard cannot read.")
    if files := passed_over["files"]:
        said.append(f"Could not read {counted(len(files), 'linked part')}: {one_line(', '.join(files), 200)}.")
    if subagents := passed_over["subagents"]:
        said.append(f"The work of {counted(subagents, 'subagent')} is not in this recording, and was not judged.")
    return " ".join([*said, "The figures are incomplete."]) if said else ""


class _Debts:
    """What was seen and not yet accounted for. Each goes by one or more keys, and any of them settles it."""

    def __init__(self) -> None:
        self.settled = Seen()
        self._open: dict[tuple[Hashable, ...], None] = {}
        self.lost = 0

    def owe(self, keys: tuple[Hashable, ...]) -> None:
        if not keys:
            self.lost += 1
        elif not self.is_settled(keys):
            self._open[keys] = None
        if len(self._open) > _MAX_OPEN:
            self.lost, self._open = self.count(), {}

    def is_settled(self, keys: tuple[Hashable, ...]) -> bool:
        return any(key in self.settled for key in keys)

    def unsettled(self) -> set[Hashable]:
        return {keys[0] for keys in self._open if not self.is_settled(keys)}

    def count(self) -> int:
        return self.lost + len(self.unsettled())


class Coverage:
    def __init__(self) -> None:
        self._calls, self._results, self._usage = _Debts(), _Debts(), _Debts()
        self._named = Seen()  # Calls that were read, with or without their arguments.
        self._bare = Seen()
        self._calls_read = 0
        self._sides_shown: Counter[str] = Counter()
        self._sides_read: set[str] = set()
        self._excused_calls, self._excused_usage = _Debts(), _Debts()

    def note(self, record: Json, events: Sequence[object], *, excused: bool = False) -> None:
        """Take in a record and all that was made of it. One that is `excused` counts as an `Alive` one does."""
        made = {type(event) for event in events}
        has_usage = Usage in made and self._note_sides(events)
        if excused and self._calls_read and self._sides_read:
            return
        has_tools = ToolCall in made or ToolResult in made
        calls = [event for event in events if isinstance(event, ToolCall)] if has_tools else []
        self._calls_read += len(calls)
        if has_tools and not excused:
            self._note_events(calls, [event for event in events if isinstance(event, ToolResult)])
        found = Lookalikes(record, skip_results=has_tools)
        if excused or Alive in made or Waiting in made:
            self._excuse(found)
            return
        if found.calls or found.results:
            self._note_calls(found, calls)
        if found.usages:
            self._note_usage(found.usages, is_read=has_usage)
            for side in found.sides:
                self._sides_shown[side] += 1

    def passed_over(self, damaged_calls: int = 0) -> PassedOver:
        """Damaged lines are counted elsewhere. Those that held calls matter here only if they outnumber the rest."""
        unanswered = {call_id for call_id in self._results.unsettled() if call_id in self._named}
        calls = self._calls.lost + len(self._calls.unsettled() | unanswered)
        if not self._calls_read:
            calls = max(calls, self._excused_calls.count(), self._results.count())
        if damaged_calls > self._calls_read:
            calls = max(calls, damaged_calls)
        if not self._sides_read:
            return PassedOver(calls, max(self._usage.count(), self._excused_usage.count()))
        # A reader may find one count of a pair, and miss the other every time.
        halves = (self._sides_shown[side] for side in SIDES if side not in self._sides_read)
        return PassedOver(calls, max([self._usage.count(), *halves]))

    def _note_sides(self, events: Sequence[object]) -> bool:
        """Whether any tokens were read."""
        sides = set()
        for usage in (event for event in events if isinstance(event, Usage)):
            counts = (usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens, usage.output_tokens)
            sides |= {side for side, tokens in zip(SIDES, counts, strict=True) if tokens}
        self._sides_read |= sides
        return bool(sides)

    def _excuse(self, found: Lookalikes) -> None:
        for call in found.calls:
            self._excused_calls.owe(call.ids)
            if not any(call_id in self._named for call_id in call.ids):
                self._settle(call)
        for call_id in found.results:
            self._results.settled.add(call_id)
        if found.usages:
            self._excused_usage.owe(tuple(found.usages))
            self._note_usage(found.usages, is_read=True)

    def _note_events(self, calls: list[ToolCall], results: list[ToolResult]) -> None:
        """Some events show by themselves that something is missing."""
        for call in calls:
            self._named.add(call.id)
            if not call.tool:
                self._calls.owe(())
            if call.args or not call.tool:
                self._calls.settled.add(call.id)
            elif call.kind in (Kind.SHELL, Kind.EDIT, Kind.SUBAGENT):  # With no arguments it can only fail.
                self._results.owe((call.id,))
                self._bare.add(call.id)
        for result in results:
            if result.ok is False or result.id not in self._bare:
                self._results.settled.add(result.id)
            if result.id not in self._named:
                self._calls.owe((result.id,))

    def _note_calls(self, found: Lookalikes, calls: list[ToolCall]) -> None:
        """A reader makes up an id where a record has none, and then only the number of calls can be compared."""
        ids = {call_id for each in found.calls for call_id in each.ids}
        spare = [call for call in calls if call.id not in ids]
        for each in found.calls:
            if any(call_id in self._named for call_id in each.ids):
                is_read = not each.has_arguments
            else:
                is_read = bool(spare) and (bool(spare.pop().args) or not each.has_arguments)
            if is_read or self._calls.is_settled(each.ids):
                self._settle(each)
            else:
                self._calls.owe(each.ids)
        for call_id in found.results:
            self._results.owe((call_id,))

    def _settle(self, call: CallLike) -> None:
        for call_id in call.ids:
            self._named.add(call_id)
            self._calls.settled.add(call_id)

    def _note_usage(self, sizes: list[int], *, is_read: bool) -> None:
        """A record that repeats one count is a copy, and any other count in it is a total."""
        if is_read or self._usage.is_settled(tuple(sizes)):
            for size in sizes:
                self._usage.settled.add(size)
        else:
            self._usage.owe(tuple(sizes))
