"""The geometry of the post-mortem's chart, in percent of each panel, so that it fits any width."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from guardrun.drivers.events import Action
from guardrun.reports.plain import clock, short_count
from guardrun.reports.render import summary
from guardrun.reports.render.timeline import ChartPoint, Timeline
from guardrun.reports.wandering import Wandering

_COLUMNS = 400  # A longer run is thinned to this many points, and marks of each kind.
_TIME_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)


class Panel(NamedTuple):
    name: str
    title: str
    top: str
    line: str  # An SVG path.


class ChartMark(NamedTuple):
    x: float
    action: str
    title: str
    row: int  # Its row's place in the timeline.


class Band(NamedTuple):
    """A stretch of wandering."""

    x: float
    width: float
    title: str
    label: str


class Chart(NamedTuple):
    bands: list[Band]
    panels: list[Panel]
    marks: list[ChartMark]
    ticks: list[tuple[float, str]]


def chart_of(timeline: Timeline, stretches: Sequence[Wandering] = ()) -> Chart | None:
    """None if the recording has no times, or no token counts."""
    series = {"tokens": ("Tokens used", timeline.tokens), "context": ("Context size", timeline.context)}
    times = [item.time for items in (timeline.rows, timeline.tokens, timeline.context) for item in items if item.time]
    if not times or not (timeline.tokens or timeline.context):
        return None
    end = max(times) * 1.01
    panels = [_panel(name, title, samples, end) for name, (title, samples) in series.items() if samples]
    marks: dict[tuple[int, Action], ChartMark] = {}
    for index, row in enumerate(timeline.rows):
        for decision in row.decisions:
            if row.time is not None and decision.action is not Action.REFUSE:
                title = f"{summary.label(decision)} at {clock(row.time)}"
                mark = ChartMark(round(100 * row.time / end, 2), decision.action.value, title, index)
                marks.setdefault((int(_COLUMNS * row.time / end), decision.action), mark)
    step = next((step for step in _TIME_STEPS if end / step <= 8), 3600 * math.ceil(end / 8 / 3600))
    ticks = [(round(100 * second / end, 2), clock(second)) for second in range(0, math.ceil(end * 0.97), step)]
    return Chart(list(_bands(timeline, stretches, end)), panels, list(marks.values()), ticks)


def _bands(timeline: Timeline, stretches: Sequence[Wandering], end: float) -> Iterator[Band]:
    """Each runs from its first call to the one after its last."""
    times = {row.call_index: row.time for row in timeline.rows if row.kind == "call"}
    for stretch in stretches:
        if (start := times.get(stretch.first_call)) is not None:
            stop = times.get(stretch.last_call + 1) or end
            label = "" if stretch.token_share is None else f"{stretch.token_share:.0%} of the tokens"
            yield Band(round(100 * start / end, 2), round(100 * (stop - start) / end, 2), f"Wandered: {stretch}", label)


def _panel(name: str, title: str, samples: Sequence[ChartPoint], end: float) -> Panel:
    highest = max(1, *(sample.tokens for sample in samples))
    unit = 10 ** math.floor(math.log10(highest)) / 2
    top = unit * (highest // unit + 1)
    columns = {int(_COLUMNS * sample.time / end): sample for sample in samples}
    steps = "".join(f"H{100 * time / end:.2f}V{100 - 100 * tokens / top:.2f}" for time, tokens in columns.values())
    return Panel(name, title, short_count(top).replace(".0", ""), f"M0 100{steps}H100")
