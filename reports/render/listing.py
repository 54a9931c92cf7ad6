"""Runs as a table. It is laid out by hand, as rich takes a millisecond for each row."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from rich.cells import cell_len, set_cell_size
from rich.style import Style

from guardrun.drivers.common.shapes import Json, count, number, obj, text
from guardrun.reports.plain import clock, dollars, one_line, short_count
from guardrun.reports.render import summary

_FIGURES = ("STEPS", "TOKENS", "COST", "TIME")
_FIRST_LINE = ("RUN", "AGENT", "ENDED", *_FIGURES)
_PLACES = ("LABEL", "BRANCH", "WORKSPACE")
_GAP = "  "
_SHORTEST_TASK, _SHORTEST_PLACE = 20, 9
_ENDING_STYLES = {"finished": "green", "running": "cyan"}

_Cells = dict[str, str]


def run_table(rows: Sequence[_Cells], width: int | None, *, coloured: bool) -> Iterator[str]:
    """One line for each run, or two where a `width` is too small for that."""
    places = [title for title in _PLACES if any(row[title] != "-" for row in rows)]
    header = {title: title for title in rows[0]}
    widths = {title: max(cell_len(row[title]) for row in (header, *rows)) for title in header}
    lines = [[*_FIRST_LINE, *places, "TASK"]]
    if width and _taken(lines[0][:-1], widths) + _SHORTEST_TASK > width:
        lines = [list(_FIRST_LINE), [*places, "TASK"]]
        _narrow(places, widths, width - len(_GAP) - _SHORTEST_TASK)
    if width:
        indent = len(_GAP) if lines[1:] else 0
        widths["TASK"] = max(width - indent - _taken(lines[-1][:-1], widths), 1)
    for row in (header, *rows):
        for index, titles in enumerate(lines):
            cells = {title: _fitted(title, row[title], widths[title]) for title in titles}
            if coloured and row is not header and "ENDED" in cells:
                cells["ENDED"] = Style.parse(_ENDING_STYLES.get(row["ENDED"], "red")).render(cells["ENDED"])
            line = (_GAP * index + _GAP.join(cells.values())).rstrip()
            style = "bold" if row is header else "dim" if index else ""
            yield Style.parse(style).render(line) if coloured and style else line


def table_row(report: Json, shortened: Callable[[str], str]) -> _Cells:
    """The workspace's path is `shortened`."""
    tokens, cost = summary.total_tokens(report), number(obj(report.get("usage")).get("cost_usd"))
    return {
        "RUN": one_line(text(report.get("run_id"))),
        "AGENT": one_line(text(obj(report.get("harness")).get("name"))) or "-",
        "ENDED": summary.outcome(report),
        "STEPS": str(count(report.get("steps"))),
        "TOKENS": "-" if tokens is None else short_count(tokens),
        "COST": "-" if cost is None else dollars(cost),
        "TIME": clock(number(report.get("duration_s")) or 0),
        "LABEL": one_line(text(report.get("label")), 60) or "-",
        "BRANCH": one_line(text(obj(report.get("git")).get("branch"))) or "-",
        "WORKSPACE": one_line(shortened(text(report.get("workspace"))), 4096) or "-",
        "TASK": one_line(text(report.get("task"))),
    }


def _taken(titles: Sequence[str], widths: dict[str, int]) -> int:
    return sum(widths[title] + len(_GAP) for title in titles)


def _narrow(titles: Sequence[str], widths: dict[str, int], room: int) -> None:
    """Take from the widest of these columns until they fit."""
    while titles and _taken(titles, widths) > room:
        widest = max(titles, key=widths.__getitem__)
        if widths[widest] <= _SHORTEST_PLACE:
            return
        widths[widest] -= 1


def _fitted(title: str, cell: str, width: int) -> str:
    spare = width - cell_len(cell)
    if spare >= 0:
        return " " * spare + cell if title in _FIGURES else cell + " " * spare
    if title in ("BRANCH", "WORKSPACE"):  # These differ at their ends.
        return "…" + set_cell_size(cell[::-1], width - 1)[::-1]
    return set_cell_size(cell, width - 1) + "…"
