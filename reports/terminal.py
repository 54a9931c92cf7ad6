"""A timeline on a terminal."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from guardrun.drivers.events import Action
from guardrun.drivers.shapes import Json, text
from guardrun.reports import summary
from guardrun.reports.plain import clock, counted, one_line
from guardrun.reports.recording import Recording
from guardrun.reports.timeline import Row

_ACTION_STYLES = {Action.STEER: "yellow", Action.BLOCK: "red", Action.STOP: "bold red", Action.REFUSE: "magenta"}
_ROW_STYLES = {"task": "bold", "think": "dim italic", "note": "cyan"}
_STATUS_STYLES = {"failed": "red", "refused": "red"}
_GUTTER = 15


def show_replay(console: Console, recording: Recording, report: Json, rows: Sequence[Row], *, rejudged: bool) -> None:
    if report:
        console.print(Text(summary.verdict(report), "bold green" if report.get("exit_code") == 0 else "bold red"))
        facts = [*summary.facts(report), ("run", one_line(text(report.get("run_id"))))]
    else:
        calls = counted(sum(row.kind == "call" for row in rows), "call")
        console.print(Text(f"{one_line(str(recording.path), 4096)} ({recording.format}): {calls}", "bold"))
        facts = (
            [("skipped", counted(recording.unreadable_lines, "unreadable line"))] if recording.unreadable_lines else []
        )
    for label, value in facts:
        console.print(Text.assemble((f"  {label:<10}", "dim"), value))
    if rejudged:
        console.print(Text("Marks show what guard would have done.", "dim"))
    console.print()
    for row in rows:
        if row.kind != "guard":
            console.print(_line(row), no_wrap=True, overflow="ellipsis")
        for mark in _marks(row):
            console.print(Padding(mark, (0, 0, 0, _GUTTER), expand=False))


def _line(row: Row) -> Text:
    when = "" if row.time is None else clock(row.time)
    label = f"#{row.call_index}" if row.kind == "call" else row.kind
    line = Text.assemble((f"{when:>6}  {label:<6} ", "dim"), "  " if row.agent else "")
    if row.kind != "call":
        return line.append(one_line(row.text, 400), _ROW_STYLES.get(row.kind, ""))
    line.append(f"{one_line(row.tool or '', 40)} ", "bold").append(one_line(row.text, 100))
    return line.append(f"  {row.status or 'no result'}", _STATUS_STYLES.get(row.status or "", "dim"))


def _marks(row: Row) -> Iterator[Text]:
    for decision in row.decisions:
        label = f"{'' if decision.enforced else 'would '}{decision.action.value} ({decision.detector}) "
        yield Text.assemble((label, _ACTION_STYLES[decision.action]), one_line(decision.message, 600))
