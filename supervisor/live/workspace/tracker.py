"""A live run's side of its journal: when to look, how closely, and which call was the last green one."""

from __future__ import annotations

import contextlib
import shutil
import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import trio

from guardrun.drivers.common.shapes import remember
from guardrun.drivers.events import CommandEnded, Kind, ToolResult, WorkspaceSeen
from guardrun.reports import folders
from guardrun.reports.endings import UsageError
from guardrun.reports.redaction.redactor import Redactor
from guardrun.reports.report import GitState, JournalState
from guardrun.supervisor.journal import opening, shelf
from guardrun.supervisor.journal.history import INHERITED_GREEN
from guardrun.supervisor.journal.journal import ALIVE, SPARE, Journal
from guardrun.supervisor.journal.store import MB
from guardrun.supervisor.journal.swap import SwapFailed
from guardrun.supervisor.journal.tree import TooLarge
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.analysis.programs import RUNNING
from guardrun.supervisor.judge.judgement import Judgement
from guardrun.supervisor.live.state import RunState
from guardrun.supervisor.live.workspace.boundaries import boundaries_of
from guardrun.supervisor.live.workspace.foresight import Foresight
from guardrun.supervisor.live.workspace.protection import Protection
from guardrun.supervisor.live.workspace.source import SourceDigest
from guardrun.supervisor.live.workspace.stock import FinalStock, Stock, completed, stock_of

_MAX_PATCH, _MAX_PATCH_AFTER_SIGNAL = 32 * MB, 8 * MB
_READING_SECONDS_AFTER_SIGNAL, _READING_SECONDS_AFTER_CAP = 4, 12
_IDLE_SECONDS = 0.5


class _Call(NamedTuple):
    index_in_run: int
    ends_with_its_check: bool  # Nothing that could write comes after it.
    goes_on: bool  # It leaves something in the background.


class WorkspaceTracker:
    """`hear` and `hurry` are for the event loop. The other plain methods block, and are for threads."""

    _journal: Journal

    def __init__(self, state: RunState, run_folder: Path, redactor: Redactor) -> None:
        self._state, self._spec, self._run_id, self.run_folder = state, state.spec, state.run_id, run_folder
        self._redactor = redactor
        self._protection: Protection | None = None
        self._looking = threading.Lock()
        self._source = SourceDigest()
        self.is_kept = False  # The journal will be there after the run.
        self.blindness: str | None = "its journal has not begun"  # Why changes cannot be seen, if they cannot.
        self._lost_start = ""  # Why a resumed run does not have the first run's baseline.
        self._count = 0
        self._calls: dict[str, _Call] = {}
        self._last_acting = -1  # The latest call that could write.
        self._passed: _Call | None = None  # Since the last look.
        self._has_checked = self._has_result = self._has_missed = False  # So are these.
        self._max_patch = _MAX_PATCH

    @property
    def heartbeat(self) -> Path:
        return self._journal.folder / SPARE / ALIVE

    def begin(self, scratch: Path) -> list[str]:
        """Take the baseline: what is in the tree already is not the agent's. Returns notes for the user."""
        spec, notes = self._spec, list[str]()
        if spec.settings.protect:
            self._protection = Protection(str(spec.workspace), spec.settings.protect)
        try:
            self._begin_in(shelf.journals_in(spec.state), scratch, notes)
        except OSError as error:
            self.discard()
            notes.append(f"No journal can be kept in {spec.state} ({error.strerror}), so this run cannot be undone.")
            # After a signal this thread can outlast the scratch folder. It must fail then, and not make a new one.
            shelf.journals_in(scratch).mkdir(0o700)
            self._begin_in(shelf.journals_in(scratch), scratch, notes)
        else:
            self.is_kept = self.blindness is None
        if self.blindness is None and spec.resumed_from:
            notes += self._take_over(spec.resumed_from)
        if self.blindness is None and self._protection:
            unmatched = self._protection.begin(self._journal)
            notes += [
                f"No file matches --protect {glob} yet. Globs are relative to the workspace." for glob in unmatched
            ]
        return notes

    def before_call(self, analysis: CallAnalysis, writes: Sequence[str]) -> WorkspaceSeen:
        """Record what the calls so far have changed. `writes` are the absolute paths that this one names."""
        with self._looking:
            self._look(exact=bool(analysis.checks))
            if self.blindness is None:
                call, acts = analysis.call, _may_write_unnamed(analysis)
                self._journal.expect_call(self._count, call.id, writes, acts=acts, by_edit_tool=call.kind is Kind.EDIT)
            self._has_checked = bool(analysis.checks)
            seen = self._seen()
            self._source.expect(analysis)
            return seen

    def protected_paths(self) -> list[str]:
        return self._protection.intact_paths(self._journal) if self._protection and not self.blindness else []

    def protected_from(self, analysis: CallAnalysis) -> list[str]:
        """The protected paths that this call would be the first to change, as of the last look."""
        if self._protection is None or self.blindness:
            return []
        files = Foresight(str(self._spec.workspace), self._redactor.restore).files_changed_by(analysis)
        with self._looking:
            return self._protection.intact_among(files, self._journal, by_edit_tool=analysis.call.kind is Kind.EDIT)

    def are_own(self, root: Path, paths: Sequence[str]) -> bool:
        """Whether the user has no uncommitted work in these files of a repository, as of the last look."""
        if self._spec.origin:
            return root == self._spec.origin.tree
        with self._looking:
            return not self.blindness and root == self._journal.root and self._journal.began_as_committed(paths)

    def seen(self) -> WorkspaceSeen:
        """As of the last look."""
        with self._looking:
            return self._seen()

    def before_verify(self) -> None:
        with self._looking:
            if self.blindness is None:
                self._journal.expect_verify()

    def journal_for_swap(self) -> Journal:
        """After an exact look. Raises SwapFailed if it cannot tell what was there at the start."""
        with self._looking:
            self._look(exact=True)
        if reason := self.blindness or self._lost_start:
            raise SwapFailed(reason)
        return self._journal

    def verify_passed(self) -> None:
        """It ran on the state after the last call."""
        with self._looking:
            if self.blindness is None and self._count:
                self._journal.verify_passed(self._count - 1)
                self._tell_green()

    def verify_failed(self) -> None:
        """Call it before taking stock of what the command left."""
        with self._looking:
            if self.blindness is None:
                self._journal.verify_failed()
                self._tell_green()

    def hear(self, judgement: Judgement) -> None:
        event, analysis = judgement.event, judgement.analysis
        if analysis:
            self._note_call(analysis, refused=any(decision.refuses for decision in judgement.decisions))
        elif isinstance(event, CommandEnded):
            self._note_end(event.id)
        elif isinstance(event, ToolResult) and (call := self._calls.pop(event.id, None)):
            if not event.background and not call.goes_on:
                self._note_end(event.id)
            # After a later call that may have written, nobody knows which state the check saw.
            if judgement.is_green and self._last_acting <= call.index_in_run:
                self._passed = call

    async def keep_current(self) -> None:
        """Look while the model thinks, so that a kill then finds the last call recorded."""
        if self.blindness is None:
            await trio.to_thread.run_sync(self._journal.save_baseline, abandon_on_cancel=True)
        while True:
            await trio.sleep(_IDLE_SECONDS)
            if self._has_result:
                await trio.to_thread.run_sync(self._look_if_due, abandon_on_cancel=True)

    def hurry(self, *, after_signal: bool) -> None:
        """The run is ending, and only so much of what the agent wrote can still be read."""
        if after_signal:
            self._max_patch = _MAX_PATCH_AFTER_SIGNAL
        if self.blindness is None:
            self._journal.hurry(_READING_SECONDS_AFTER_SIGNAL if after_signal else _READING_SECONDS_AFTER_CAP)

    def take_stock(self) -> Stock:
        """Call it when no process of the run is left."""
        with self._looking:
            self._look(exact=True)
            if self.blindness:
                return Stock()
            self._journal.note_result()
            return stock_of(self._journal, self._protection, kept=self.is_kept)

    def with_commits(self, stock: Stock) -> Stock:
        """The stock, made complete by what git says. It comes second, as git may be slow."""
        if self.blindness:
            return stock
        repository = self._journal.repository
        git = repository.state() if repository else GitState()
        if self._last_acting < 0:  # A run that has run nothing has made none of the commits.
            git = replace(git, new_commits={}, left_stash=False)
        return replace(stock, git=git, has_work=stock.has_work or bool(git.new_commits), is_complete=True)

    def finish(self, stock: Stock) -> FinalStock:
        """Make the patch of a complete stock, and seal the journal."""
        name = folders.patch_in(self.run_folder).name
        stock, patch = completed(
            stock, self._journal, self._redactor, name, self._max_patch, self._spec.settings.verify
        )
        self._journal.seal(stock.git.new_commits)
        if self._journal.fault:
            stock = replace(stock, journal=replace(stock.journal, kept=False))
        return FinalStock(stock, patch)

    def stock_at_start(self) -> Stock:
        inherits_green = self.is_kept and self._journal.history.green == INHERITED_GREEN
        return Stock(journal=JournalState(kept=self.is_kept, inherits_green=inherits_green))

    def discard(self) -> None:
        """For a run whose agent was never launched."""
        folder = shelf.journals_in(self._spec.state) / self._run_id
        shelf.withdraw(folder)
        shutil.rmtree(folder, ignore_errors=True)

    def _begin_in(self, journals: Path, scratch: Path, notes: list[str]) -> None:
        spec, protection = self._spec, self._protection
        follows_all = protection is not None and protection.may_name_ignored_files
        boundaries = boundaries_of(spec, self.run_folder, scratch, follows_all_ignored=follows_all)
        limit = spec.settings.journal_mb * MB
        self._journal = Journal(journals / self._run_id, spec.workspace, boundaries, limit, self._redactor.holds_secret)
        try:
            self._journal.begin(protection.literal_files() if protection else ())
        except TooLarge as error:
            self.blindness = str(error)
            self.discard()
            if protection or spec.settings.require_change:
                flag = "--protect" if protection else "--require-change"
                raise UsageError(
                    f"{flag} cannot be enforced in {self._journal.root}: {error}. Use a smaller --cwd."
                ) from None
            notes.append(f"Changes to the workspace go unseen and cannot be undone, because {error}.")
        else:
            self.blindness = None
            if spec.origin:
                (self._journal.folder / shelf.ORIGIN).write_bytes(bytes(spec.origin.root))

    def _take_over(self, run_id: str) -> list[str]:
        earlier = shelf.journals_in(self._spec.state) / Path(run_id).name
        with contextlib.suppress(UsageError), opening.opened(earlier) as journal:
            if journal.history.root == str(self._journal.root):
                self._journal.take_over(journal.history, journal.store, shelf.started_at(earlier))
                return []
        self._lost_start = f"the resumed run {run_id} has no journal of this workspace here"
        return [f"The run {run_id} has no journal of this workspace here, so changes and protection count from now."]

    def _look(self, *, exact: bool) -> None:
        passed, self._passed, self._has_result = self._passed, None, False
        if self.blindness:
            return
        journal, before = self._journal, self._journal.digest()
        try:
            if journal.look(exact=exact or self._has_checked or passed is not None):
                self._has_missed = True
        except TooLarge as error:
            self.blindness = str(error)
            return
        self._has_checked = False
        if passed and (passed.ends_with_its_check or journal.digest() == before):
            journal.mark_green(passed.index_in_run)
        self._tell_green()

    def _look_if_due(self) -> None:
        with self._looking:
            if self._has_result:
                self._look(exact=False)

    def _seen(self) -> WorkspaceSeen:
        missed, self._has_missed = self._has_missed, False
        if self.blindness:
            return WorkspaceSeen(None)
        return WorkspaceSeen(self._journal.digest(), missed, self._source.of(self._journal))

    def _tell_green(self) -> None:
        call = self._journal.history.green
        self._state.last_green_call = None if call == INHERITED_GREEN else call

    def _note_call(self, analysis: CallAnalysis, *, refused: bool) -> None:
        acting = [command for command in analysis.direct_commands if command.effect in RUNNING or command.writes]
        last_check = max((place for place, command in enumerate(acting) if command.checks), default=len(acting) - 1)
        ends_with_its_check = not any(command.effect in RUNNING for command in acting[last_check + 1 :])
        goes_on = any(command.command.background for command in analysis.commands)
        remember(self._calls, analysis.call.id, _Call(self._count, ends_with_its_check, goes_on))
        if refused:
            self._note_end(analysis.call.id)
        elif analysis.writes or _may_write_unnamed(analysis):
            self._last_acting = self._count
        self._count += 1

    def _note_end(self, call_id: str) -> None:
        if self.blindness is None:
            self._journal.note_result(call_id)
            self._has_result = True


def _may_write_unnamed(analysis: CallAnalysis) -> bool:
    runs = analysis.acts or any(command.effect in RUNNING for command in analysis.commands)
    return runs or len(set(analysis.written_paths)) < len({write.path for write in analysis.writes})
