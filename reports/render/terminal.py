"""A timeline as lines of text."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len, set_cell_size
from rich.style import Style

from guardrun.drivers.events import Action, Decision
from guardrun.reports.plain import clock, one_line
from guardrun.reports.render import summary
from guardrun.reports.render.folding import Filter, Fold
from guardrun.reports.render.postmortem import PostMortem
from guardrun.reports.render.timeline import Row
from guardrun.reports.render.wrapping import wrapped

_ACTION_STYLES = {Action.STEER: "yellow", Action.BLOCK: "red", Action.STOP: "bold red", Action.REFUSE: "magenta"}
_ROW_STYLES = {"task": "bold", "user": "bold green", "think": "dim italic", "note": "cyan"}
_STATUS_STYLES = {"failed": "red", "refused": "red"}
_GUTTER = 15
_MAX_DEPTH = 6


class Screen:
    """With a width, rows are cut to it and messages wrap. Without one, each is a single line."""

    def __init__(self, width: int | None = None, *, coloured: bool = False) -> None:
        self._width = width and max(width, 60)
        self._coloured = coloured

    def replay(self, post: PostMortem) -> Iterator[str]:
        yield from self.opening(post)
        yield ""
        yield from self.folds(post.folds)
        if not post.folds:
            yield "No rows to show."

    def opening(self, post: PostMortem) -> Iterator[str]:
        colour = {0: " green", None: ""}.get(post.report.get("exit_code"), " red")
        yield from (self._styled(line, f"bold{colour}") for line in self._wrapped(post.headline, 0))
        for label, value in [*([("trouble", str(post.trouble))] if post.trouble else []), *post.facts]:
            first, *rest = self._wrapped(value, 12)
            yield f"  {self._styled(f'{label:<9}', 'dim')} {first}"
            yield from (" " * 12 + line for line in rest)
        if post.rejudged:
            yield self._styled("Marks show what guard would have done.", "dim")

    def folds(self, folds: Iterable[Fold]) -> Iterator[str]:
        for fold in folds:
            shown = fold.rows[: fold.shown]
            calls = [row for row in shown if row.kind == "call"]
            extent = f"x{fold.times}" + (f", to {fold.calls[-1].number}" if calls else "")
            is_cycle = sum(row.kind not in ("say", "think") for row in shown) > 1 or shown[-1].kind == "guard"
            for row in shown:
                yield from self.row(row, extent if fold.times > 1 and not is_cycle and row is shown[-1] else "")
            if is_cycle and fold.times > 1:
                since = f" from {calls[0].number}" if calls else ""
                yield " " * _GUTTER + self._rail(shown[0]) + self._styled(f"↻ the same{since}, {extent}", "bold cyan")

    def row(self, row: Row, repeats: str = "", unfinished: str = "no result") -> Iterator[str]:
        if row.in_full:
            yield from self._in_full(row, repeats)
        elif row.kind != "guard":
            tool = f"{one_line(row.tool, 40)} " if row.tool else ""
            status = row.status or unfinished if row.kind == "call" else ""
            tail = [(status, _STATUS_STYLES.get(status, "dim")), (repeats, "bold cyan")]
            words = one_line(row.text, 400 if row.kind != "call" else 160)
            if self._width:
                taken = _GUTTER + 2 * min(row.depth, _MAX_DEPTH) + cell_len(tool)
                room = max(self._width - taken - sum(len(part) + 2 for part, _ in tail if part), 10)
                words = words if cell_len(words) <= room else set_cell_size(words, room - 1) + "…"
            when = "" if row.time is None else clock(row.time)
            yield (
                self._styled(f"{when:>6}  {row.number or row.kind:<6} ", "dim")
                + self._rail(row)
                + self._styled(tool, "bold")
                + self._styled(words, _ROW_STYLES.get(row.kind, ""))
                + "".join(f"  {self._styled(part, style)}" for part, style in tail if part)
            ).rstrip()
        yield from self.marks(row, row.decisions)

    def marks(self, row: Row, decisions: Sequence[Decision]) -> Iterator[str]:
        margin = " " * _GUTTER + self._rail(row)
        for decision in decisions:
            label = one_line(summary.label(decision))
            indent = _GUTTER + 2 * min(row.depth, _MAX_DEPTH) + 2
            first, *rest = self._wrapped(f"{label} {summary.said(decision)}".rstrip(), indent)
            yield margin + self._styled(first[: len(label)], _ACTION_STYLES[decision.action]) + first[len(label) :]
            yield from (f"{margin}  {line}" for line in rest)

    def _in_full(self, row: Row, repeats: str) -> Iterator[str]:
        margin = self._styled(f"{clock(row.time or 0):>6}  {row.kind:<6} ", "dim")
        for line in self._wrapped(f"{one_line(row.text, len(row.text))}  {repeats}".rstrip(), _GUTTER):
            yield margin + self._styled(line, _ROW_STYLES[row.kind])
            margin = " " * _GUTTER

    def _rail(self, row: Row) -> str:
        return self._styled("│ " * min(row.depth, _MAX_DEPTH), "dim")

    def _wrapped(self, words: str, indent: int) -> list[str]:
        if not self._width:
            return [words]
        return wrapped(words, textwrap.TextWrapper(self._width - indent, break_on_hyphens=False)) or [words]

    def _styled(self, words: str, style: str) -> str:
        return Style.parse(style).render(words) if self._coloured and style else words


class Follower:
    """Gives the new lines of a growing timeline. A call that was shown while it ran is shown again if it fails."""

    def __init__(self, screen: Screen, rows: Sequence[Row], wanted: Filter) -> None:
        self._screen = screen
        self._rows = rows
        self._wanted = wanted
        self._next = 0
        self._running: list[tuple[Row, int]] = []  # With how many of its decisions have been shown.

    def news(self, *, final: bool = False) -> Iterator[str]:
        watched, self._running = self._running, []
        for row, seen in watched:
            if self._wanted.passes(row) and (row.status in _STATUS_STYLES or row.decisions[seen:]):
                yield from self._screen.row(row, unfinished="")
            self._watch(row)
        for row in self._rows[self._next :]:
            if row is self._rows[-1] and row.kind in ("say", "think") and not final:
                break  # More of it may be coming.
            self._next += 1
            if self._wanted.passes(row):
                yield from self._screen.row(row, unfinished="no result" if final else "")
            self._watch(row)

    def _watch(self, row: Row) -> None:
        if row.kind == "call" and row.status is None:
            self._running.append((row, len(row.decisions)))
