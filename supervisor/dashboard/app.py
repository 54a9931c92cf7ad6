"""`guard watch`. It runs on asyncio, so nothing that uses trio may import it."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable
from typing import ClassVar

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widgets import DataTable, Footer, Static

from guardrun.reports.endings import UsageError
from guardrun.reports.plain import counted, one_line
from guardrun.supervisor.dashboard import tables
from guardrun.supervisor.dashboard.board import Board
from guardrun.supervisor.dashboard.screens import Confirm, LinePrompt, SessionScreen
from guardrun.supervisor.dashboard.view import Item, Line, View
from guardrun.supervisor.dashboard.wording import home_relative
from guardrun.supervisor.health.score import STATUSES
from guardrun.supervisor.live.control.client import NotTaken
from guardrun.supervisor.state.database import StateError

_LOOK_SECONDS = 1.0
_DELIVERY_SECONDS = 3600
_BUDGET_STYLES = {"warn": "yellow", "reserve": "bold red"}
_EMPTY = """\
No agent is running, and none has run in the last hour.

  guard run "TASK"   starts a supervised run
  guard install      guards the sessions that you start yourself
  guard demo         shows guard at work, with no account

Agents appear here as they start, guarded or not."""


class Looked(Message):
    def __init__(self, view: View) -> None:
        super().__init__()
        self.view = view


class Dashboard(App[None]):
    TITLE = "guard watch"
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = "#sessions"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f", "mark", "False positive"),
        Binding("t", "steer", "Tell agent"),
        Binding("s", "stop", "Stop run"),
        Binding("q,ctrl+c", "quit", "Quit", key_display="q"),
    ]
    CSS = """
    #summary, .title { height: 1; background: $panel; text-style: bold; }
    #sessions, #empty { height: 2fr; }
    #empty { padding: 1 2; }
    #feed { height: 1fr; }
    Rows { overflow-x: hidden; scrollbar-size-vertical: 1; }
    Rows > .datatable--cursor { background: transparent; text-style: none; }
    Rows:focus > .datatable--cursor { background: $primary 40%; text-style: bold; }
    #budgets { height: auto; max-height: 4; background: $panel; }
    #facts { height: auto; max-height: 50%; background: $panel; text-wrap: nowrap; text-overflow: ellipsis; }
    Confirm, Ask { align: center middle; }
    Ask Vertical { width: 76; height: auto; border: round $primary; padding: 1 2; background: $surface; }
    Ask Input { margin: 1 0; }
    Confirm Static { width: 60; border: round $warning; padding: 1 2; background: $surface; }
    """

    def __init__(self, board: Board) -> None:
        super().__init__()
        self.view: View | None = None
        self._board = board
        self._wake, self._over = threading.Event(), threading.Event()
        self._summary, self._budgets = Static("guard watch: looking…", id="summary"), Static(id="budgets")
        self._empty = Static(Text(_EMPTY), id="empty")
        self._feed_title = Static(classes="title")
        self._sessions = tables.Rows(tables.SESSION_COLUMNS, "sessions", chases=False)
        self._feed = tables.Rows(tables.FEED_COLUMNS, "feed", chases=True)
        self._said: dict[Static, Text] = {}

    def compose(self) -> ComposeResult:
        self._empty.display = self._feed.show_header = False
        yield from (self._summary, self._sessions, self._empty, self._feed_title, self._feed, self._budgets, Footer())

    def on_mount(self) -> None:
        self.run_worker(self._keep_looking, thread=True)

    def on_unmount(self) -> None:
        self._over.set()
        self._wake.set()

    def on_resize(self) -> None:
        self._board.opened = self._board.opened[0], self.size.width - 2
        self.call_after_refresh(self._draw)

    def on_looked(self, message: Looked) -> None:
        self.view = message.view
        self._draw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("mark", "steer", "stop") or not isinstance(self.screen, LinePrompt | Confirm)

    def on_data_table_row_selected(self, _: DataTable.RowSelected) -> None:
        if len(self.screen_stack) == 1 and (line := self._line()):
            self._board.opened = line.key, self.size.width - 2
            self.push_screen(SessionScreen(line.key), self._came_back)
            self._wake.set()

    def action_mark(self) -> None:
        """Mark the selected block, or the selected session's latest, as a false positive."""
        item, line = self._item(), self._line()
        if item is None and line and self.view:
            item = next((each for each in self.view.feed if each.session == line.name and each.block), None)
        if item is None or (block := item.block) is None:
            self._tell("Select a block in the feed, or a session that has one.")
        else:
            self._attempt(lambda: self._board.mark(block), f"Marked {item.what} as a false positive.")

    def action_steer(self) -> None:
        if (line := self._line()) is None or not line.stoppable:
            self._tell("Only a supervised run that is still going can be steered from here.")
            return

        def answered(words: str | None) -> None:
            if words:  # Not a worker, as quitting would wait for the delivery.
                threading.Thread(target=self._steer, args=(line.name, words), daemon=True).start()

        self.push_screen(
            LinePrompt(one_line(f"Tell the agent of {line.name} in {home_relative(line.folder)}:")), answered
        )

    def _steer(self, run_id: str, words: str) -> None:
        def say_queued() -> None:
            self._tell("Queued for the agent's next model request.")

        try:
            if self._board.remote(run_id).steer(words, _DELIVERY_SECONDS, say_queued):
                self._tell(f"Delivered: {one_line(words, 60)}")
        except (NotTaken, UsageError) as why:
            self._tell(f"Not delivered. {why}")

    def action_stop(self) -> None:
        if (line := self._line()) is None or not line.stoppable:
            self._tell("Only a supervised run that is still going can be stopped from here.")
            return

        def answered(yes: bool | None) -> None:
            if yes:
                self._attempt(
                    lambda: self._board.remote(line.name).stop(), "The run is stopping, and leaves a checkpoint."
                )

        self.push_screen(Confirm(one_line(f"Stop run {line.name} in {home_relative(line.folder)}?")), answered)

    def _keep_looking(self) -> None:
        last = None
        while not self._over.is_set():
            self._wake.clear()
            if (view := self._board.look()) != last:
                self.post_message(Looked(last := view))
            self._wake.wait(0.05 if self._board.is_behind else _LOOK_SECONDS)

    def _attempt(self, work: Callable[[], None], done: str) -> None:
        """Carry out the user's request in a thread, since the state may be locked."""

        def attempt() -> None:
            try:
                work()
                self._tell(done)
            except (UsageError, StateError, NotTaken) as error:
                self._tell(str(error))
            self._wake.set()

        self.run_worker(attempt, thread=True)

    def _tell(self, words: str) -> None:
        self.notify(one_line(words, 400), markup=False)

    def _came_back(self, _: None) -> None:
        self._board.opened = "", self.size.width - 2

    def _item(self) -> Item | None:
        items = self.view.feed if self.view and self.focused is self._feed else ()
        return next((item for item in items if item.key == self._feed.selected), None)

    def _line(self) -> Line | None:
        lines = self.view.lines if self.view else ()
        if self.focused is self._feed:
            return next((line for line in lines if (item := self._item()) and line.name == item.session), None)
        key = self.screen.key if isinstance(self.screen, SessionScreen) else self._sessions.selected
        return next((line for line in lines if line.key == key), None)

    def _draw(self) -> None:
        if (view := self.view) is None:
            return
        was_empty, width = self._empty.display, self._sessions.width_of("SESSION")
        self._sessions.display, self._empty.display = bool(view.lines), not view.lines
        if was_empty and view.lines:
            self._sessions.focus()
        self._sessions.show({line.key: tables.session_cells(line, width) for line in view.lines})
        self._feed.show({item.key: tables.feed_cells(item, width) for item in view.feed})
        self._say(self._summary, Text(one_line(view.problem, 400), "red") if view.problem else Text(_summary(view)))
        self._say(self._feed_title, Text("Interventions and alerts" + ("" if view.feed else ": none in the last day")))
        self._say(self._budgets, _budgets(view, self.size.width))
        for screen in self.screen_stack:
            if isinstance(screen, SessionScreen) and screen.key == view.detail[0]:
                screen.show(view.detail[1])

    def _say(self, widget: Static, words: Text) -> None:
        if self._said.get(widget) != words:
            self._said[widget] = words
            widget.update(words)


def _summary(view: View) -> str:
    active = [line for line in view.lines if line.active]
    statuses = Counter(line.health["status"] for line in active if line.health)
    parts = [
        f"{statuses[status]} {status}" for status in reversed(STATUSES) if statuses[status] and status != "healthy"
    ]
    if failed := sum(line.has_failed for line in view.lines):
        parts.append(f"{failed} failed")
    if statuses and not parts:
        parts.append("none in trouble")
    if unguarded := [line for line in active if line.guarded_by is None]:
        parts.append(f"{len(unguarded)} unguarded")
    if ended := len(view.lines) - len(active) - failed:
        parts.append(f"{ended} ended")
    return ", ".join([f"guard watch: {counted(len(active), 'session')}", *parts])


def _budgets(view: View, width: int) -> Text:
    """The budget lines, in as many columns as fit."""
    if not view.budgets:
        return Text("Budgets: no requests counted yet", "dim")
    column = max(len(words) for words, _ in view.budgets) + 2
    across, text = max((width + 2) // column, 1), Text()
    for at, (words, state) in enumerate(view.budgets):
        ends_row = (at + 1) % across == 0 or at + 1 == len(view.budgets)
        text.append(f"{words}\n" if ends_row else words.ljust(column), _BUDGET_STYLES.get(state or "", ""))
    text.rstrip()
    return text
