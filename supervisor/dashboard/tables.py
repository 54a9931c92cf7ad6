"""The dashboard's two tables. A cell is redrawn only when it changes, and agent text is never read as markup."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.coordinate import Coordinate
from textual.widgets import DataTable

from guardrun.reports.plain import one_line, short_count
from guardrun.supervisor.dashboard.view import Item, Line

Cell = tuple[str, str]  # Words, and their style.
SESSION_COLUMNS = {"HEALTH": 12, "AGENT": 6, "SESSION": 14, "GUARD": 5, "NOW": 0, "TOKENS": 6, "CAP": 10}
FEED_COLUMNS = {"TIME": 5, "SESSION": 14, "WHAT": 22, "WHY": 0}
_WIDER = {"AGENT": 8, "SESSION": 24, "WHAT": 30}  # From 110 columns up.
_STATUS_STYLES = {"healthy": "green", "degraded": "yellow", "warning": "dark_orange", "critical": "bold red"}


class Rows(DataTable[Text]):
    """A table whose rows are kept up to date.

    The column of width 0 takes what is left. The cursor stays on its row when the order changes.
    """

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "select_cursor", "Open"),
        Binding("tab", "app.focus_next", "Sessions/feed"),
    ]

    def __init__(self, widths: Mapping[str, int], name: str, *, chases: bool) -> None:
        """Unless it `chases`, the cursor lets go of a row that sinks out of sight, so that the top stays in view."""
        super().__init__(id=name, cursor_type="row", cell_padding=0, cursor_foreground_priority="renderable")
        self._widths, self._chases = widths, chases
        self._shown: Mapping[str, Sequence[Cell]] = {}
        self._fitted: list[int] = []

    @property
    def selected(self) -> str | None:
        keys = list(self._shown)
        return keys[self.cursor_row] if 0 <= self.cursor_row < len(keys) else None

    def width_of(self, title: str) -> int:
        return _WIDER.get(title, self._widths[title]) if self.app.size.width >= 110 else self._widths[title]

    def show(self, rows: Mapping[str, Sequence[Cell]]) -> None:
        fixed = [self.width_of(title) for title in self._widths]
        spare = max(self.app.size.width - sum(fixed) - len(fixed) - 1, 8)
        widths = [width or spare for width in fixed]
        if widths != self._fitted or list(rows) != list(self._shown):
            self._rebuild(rows, widths)
        else:
            for down, (cells, before) in enumerate(zip(rows.values(), self._shown.values(), strict=True)):
                for across, cell in enumerate(cells):
                    if cell != before[across]:
                        self.update_cell_at(Coordinate(down, across), _text(cell, widths[across]))
        self._shown, self._fitted = rows, widths

    def _rebuild(self, rows: Mapping[str, Sequence[Cell]], widths: Sequence[int]) -> None:
        selected, scrolled = self.selected if self.has_focus else None, self.scroll_y
        row = list(rows).index(selected) if selected and selected in rows else None
        if row is not None and not self._chases and row >= scrolled + self.size.height - 1:
            row = self.cursor_row
        self.clear(columns=True)
        for title, width in zip(self._widths, widths, strict=True):
            self.add_column(title, width=width + 1)
        for key, cells in rows.items():
            self.add_row(*map(_text, cells, widths), key=key)
        if row is not None:
            self.scroll_y = scrolled
            self.move_cursor(row=row)


def session_cells(line: Line, name_width: int) -> list[Cell]:
    plain = "" if line.active else "dim"
    return [
        _health_cell(line),
        (line.harness, plain),
        (_title(line.folder, line.name, name_width), plain),
        (line.guarded_by, plain) if line.guarded_by else ("no", "yellow"),
        (line.doing, plain),
        ("-" if line.tokens is None else short_count(line.tokens), plain),
        (line.cap or "-", plain),
    ]


def _health_cell(line: Line) -> Cell:
    if line.has_failed:
        return "    failed", "red"
    if line.health is None:
        return "  -", "dim"
    return f"{line.health['score']:>3} {line.health['status']}", _STATUS_STYLES[line.health["status"]]


def feed_cells(item: Item, name_width: int) -> list[Cell]:
    mark = f"[{item.verdict}] " if item.verdict else ""
    return [
        (time.strftime("%H:%M", time.localtime(min(item.at, 2**35))), "dim"),
        (_title(item.folder, item.session, name_width), ""),
        (mark + item.what, "dim" if mark else "red" if item.what.startswith(("block", "stop")) else "yellow"),
        (item.message, ""),
    ]


def _title(folder: str, name: str, width: int) -> str:
    """A session's name in the table.

    The end of the id tells two sessions in one folder apart. Some ids start with the time.
    """
    return f"{one_line(os.path.basename(folder) or folder, width - 5)} {name[-4:]}"


def _text(cell: Cell, width: int) -> Text:
    words, style = cell
    text = Text(" " * (len(words) - len(words.lstrip(" "))) + one_line(words, 400), style, no_wrap=True, end="")
    text.truncate(width, overflow="ellipsis")
    return text
