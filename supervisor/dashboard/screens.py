"""The screens that open over the dashboard."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen, Screen
from textual.widgets import Footer, Input, Static


class SessionScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Back")]
    AUTO_FOCUS = "VerticalScroll"

    def __init__(self, key: str) -> None:
        super().__init__()
        self.key = key
        self._facts, self._timeline = Static("Reading…", id="facts"), Static(id="timeline")
        self._scroller = VerticalScroll(self._timeline)
        self._rows: Sequence[str] = ()

    def compose(self) -> ComposeResult:
        yield self._facts
        yield self._scroller
        yield Footer()

    def show(self, lines: Sequence[str]) -> None:
        """The facts, an empty line, and the timeline. It keeps to the end unless the user has scrolled up."""
        gap = lines.index("") if "" in lines else len(lines)
        self._facts.update(Text("\n".join(lines[:gap]), no_wrap=True, overflow="ellipsis"))
        if (rows := lines[gap + 1 :]) != self._rows:
            self._rows = rows
            if self._scroller.scroll_y >= self._scroller.max_scroll_y:
                self._scroller.call_after_refresh(self._scroller.scroll_end, animate=False)
            self._timeline.update(Text.from_ansi("\n".join(rows)))


class Confirm(ModalScreen[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("y", "dismiss(True)"), Binding("n,escape", "dismiss(False)")]

    def __init__(self, question: str) -> None:
        super().__init__()
        self._question = question

    def compose(self) -> ComposeResult:
        yield Static(Text(f"{self._question}\n\ny: yes    n: no"))


class LinePrompt(ModalScreen[str]):
    """Gives the line that was typed, or nothing."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss('')")]
    AUTO_FOCUS = "Input"

    def __init__(self, question: str) -> None:
        super().__init__()
        self._question = question

    def compose(self) -> ComposeResult:
        yield Vertical(Static(Text(self._question)), Input(), Static("Enter: send    Escape: cancel"))

    def on_input_submitted(self, submitted: Input.Submitted) -> None:
        self.dismiss(submitted.value)
