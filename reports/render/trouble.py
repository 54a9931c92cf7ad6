"""Finding the place in a timeline where things went wrong."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from guardrun.drivers.common.shapes import Json
from guardrun.drivers.events import Action, Decision
from guardrun.reports.plain import clock, one_line
from guardrun.reports.render.timeline import Row
from guardrun.reports.wandering import Wandering, worst

_EPISODE_GAP = 12  # Calls between two interventions of one episode, at most.


class Trouble(NamedTuple):
    row: Row
    why: str
    stretch: Wandering | None = None  # If it is the start of one.

    def __str__(self) -> str:
        row = self.row
        place = " at ".join(filter(None, [row.number, "" if row.time is None else clock(row.time)]))
        what = f"{one_line(row.tool, 40)} `{one_line(row.text, 80)}`" if row.tool else one_line(row.text, 160)
        return ", ".join(filter(None, [place, what, self.why]))


def trouble_in(rows: Sequence[Row], report: Json, stretches: Sequence[Wandering] = ()) -> Trouble | None:
    """`rows` are in the order of time. A run that went well, or whose rows show no cause, has none."""
    calls = [row for row in rows if row.kind == "call"]
    marks = [(row, decision) for row in rows for decision in row.decisions]
    failed = report.get("status") == "died" or bool(report.get("exit_code"))
    wandered = _wandering(stretches, calls)
    if stops := _marked(marks, Action.STOP):
        stop = marks[stops[-1]][1]
        if ended := _wandering([each for each in stretches if stop.detector in each.detectors][-1:], calls):
            return ended
        return _episode(marks[: stops[-1] + 1], calls)
    if failed and (cause := _cause(rows, calls, report)):
        return cause
    if (blocks := _marked(marks, Action.BLOCK)) and not any(each.unheeded for each in stretches):
        return _episode(marks[: blocks[-1] + 1], calls)
    if wandered:
        return wandered
    last_failure = next((row for row in reversed(calls[-3:]) if row.status == "failed"), None)
    return Trouble(last_failure, "the last call that failed") if failed and last_failure else None


def _marked(marks: Sequence[tuple[Row, Decision]], action: Action) -> list[int]:
    return [index for index, (_, decision) in enumerate(marks) if decision.action is action]


def _wandering(stretches: Sequence[Wandering], calls: Sequence[Row]) -> Trouble | None:
    stretch = worst([each for each in stretches if each.first_call < len(calls)])
    return Trouble(calls[stretch.first_call], f"where it began to wander: {stretch}", stretch) if stretch else None


def _cause(rows: Sequence[Row], calls: Sequence[Row], report: Json) -> Trouble | None:
    match report.get("end_reason"):
        case "no_work" if refused := next((row for row in calls if row.status == "refused"), None):
            return Trouble(refused, "the first call that was refused")
        case "timeout" | "stalled" | "max_memory" | "interrupted" | None if calls and calls[-1].status is None:
            return Trouble(calls[-1], "which never returned")
    faults = []
    for row in reversed(rows):
        if row.kind == "call":
            break
        if row.status == "failed":
            faults.append(row)
    return Trouble(faults[-1], "") if faults else None


def _episode(marks: Sequence[tuple[Row, Decision]], calls: Sequence[Row]) -> Trouble:
    """From the last of these marks, back through its detector's warnings to where the same calls began."""
    row, last = marks[-1]
    episode, first = [row], last
    for row, decision in reversed(marks[:-1]):
        if (first.call_index or 0) - (decision.call_index or 0) > _EPISODE_GAP:
            break
        if decision.detector == last.detector:
            episode.append(row)
            first = decision
    start = episode[-1]
    why = f"where guard {'first stepped' if first.enforced else 'would first have stepped'} in ({first.detector})"
    if start.call_index is None:
        return Trouble(start, why)
    involved = {row.identity for row in calls[start.call_index : (last.call_index or 0) + 1]}
    index = start.call_index
    while index and calls[index - 1].identity in involved:
        index -= 1
    if index == start.call_index:
        return Trouble(start, why)
    times = sum(row.identity == calls[index].identity for row in calls[index : (last.call_index or 0) + 1])
    return Trouble(calls[index], f"the first of {times:,} identical calls" if times > 1 else "where the cycle begins")
