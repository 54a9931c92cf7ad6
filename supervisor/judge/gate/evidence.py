"""What the whole run has really done. It pairs calls with their results, for its checks, changes and obstacles."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from guardrun.drivers.events import Kind, ToolResult
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.analysis.check_output import CheckResult
from guardrun.supervisor.judge.analysis.checks import Check
from guardrun.supervisor.judge.analysis.programs import LOOKING, Effect
from guardrun.supervisor.judge.gate.changes import ChangeLog
from guardrun.supervisor.judge.gate.checks import Checked, CheckLog, statuses_of, verdict_of
from guardrun.supervisor.judge.gate.no_work import Obstacles, has_started, was_denied
from guardrun.supervisor.judge.saved import Columns

_MAX_OPEN = 64


class _OpenCall(NamedTuple):
    """A call whose result has not come."""

    label: str
    effect: str
    shell: bool
    checks: dict[str, str]  # By kind: how its exit status reaches the result.
    changes: int  # How many changes its checks see.
    matters: bool = False  # It is counted as a change, unless its result shows that it did not land.
    counted: bool = True  # As tried.
    outdated: Sequence[str] = ()  # The kinds of check that ran before its own change, and so see one fewer.


_STORED_CALL = Columns(_OpenCall, "label effect shell checks changes matters counted outdated")


def _row_of(call: _OpenCall) -> list[Any]:
    """Few calls need the last column, and without it a row is as it always was."""
    row = _STORED_CALL.dump(call)
    return row if call.outdated else row[:-1]


class Evidence:
    def __init__(self, workspace: str, saved: dict[str, Any] | None = None) -> None:
        saved = saved or {}
        self._checks = CheckLog(saved)
        self._changes = ChangeLog(workspace, saved)
        self._obstacles = Obstacles(saved)
        self._open = {call_id: _STORED_CALL.load(row) for call_id, row in saved.get("open", {}).items()}

    def dump(self) -> dict[str, Any]:
        opened = {call_id: _row_of(call) for call_id, call in self._open.items()}
        return {**self._checks.dump(), **self._changes.dump(), **self._obstacles.dump(), "open": opened}

    @property
    def checks(self) -> dict[str, Checked]:
        """The latest check of each kind, oldest first."""
        return self._checks.latest

    @property
    def changes(self) -> int:
        """How many changes could have altered a check's result."""
        return self._changes.count

    @property
    def changed_files(self) -> bool:
        return self._changes.changed_files

    def no_work(self, barred_by: str = "") -> str | None:
        """Why the agent could do nothing. `barred_by` is what last refused an edit, if that was not an approval."""
        return None if self.changed_files else self._obstacles.explanation(barred_by)

    def note_call(self, analysis: CallAnalysis, *, unapproved: bool, blocked: bool) -> None:
        call, shell = analysis.call, analysis.call.kind == Kind.SHELL
        opened = _OpenCall(
            analysis.identity.label, analysis.effect, shell, statuses_of(analysis.commands), self.changes
        )
        if blocked and not unapproved:  # It counts only in a recording, where its real result still comes.
            self._keep(call.id, opened._replace(counted=False))
            return
        self._obstacles.note_call(edit=analysis.effect == Effect.EDIT, shell=shell, thwarted=unapproved)
        if unapproved:
            return
        if call.kind in (Kind.READ, Kind.SEARCH):
            self._obstacles.has_read = True
        self._keep(call.id, self._with_changes(opened, analysis))

    def note_result(self, result: ToolResult) -> bool:
        """Take in a result, and say whether it shows the work as it now stands to be green."""
        call = self._open.pop(result.id, None)
        if call is None:
            return False
        self._obstacles.note_result(result, edit=call.effect == Effect.EDIT, shell=call.shell, counted=call.counted)
        self._settle_change(call, result)
        earlier = dict(self.checks)
        if has_started(result, shell=call.shell):
            self._settle_checks(call, result)
        new = {kind: checked for kind, checked in self.checks.items() if checked is not earlier.get(kind)}
        if Check.TEST in self.checks and Check.TEST not in new:  # Once there are tests, a build or lint alone is not.
            return False
        return bool(new) and all(
            each.verdict == CheckResult.PASSED and each.changes == self.changes for each in new.values()
        )

    def note_workspace(self, state: int | None, *, changed: bool, missed: bool) -> None:
        """Take in the workspace's digest. Back at the content that a check ran on, that check holds again."""
        changes = self._changes
        changes.watching = state is not None
        if changed and (missed or changes.suspect is not None):
            changes.count += 1
            changes.changed_files = True
        elif state is None and changes.suspect is not None:  # Unknown is not unchanged.
            changes.count += 1
        if changes.suspect not in self._open:
            changes.suspect = None
        if state is None or changes.stashed or any(call.matters for call in self._open.values()):
            return
        if (then := changes.visit(str(state))) is not None:
            self._checks.renew(then, changes.count)

    def _with_changes(self, opened: _OpenCall, analysis: CallAnalysis) -> _OpenCall:
        """Count what a call that is going to run will change."""
        changes = self._changes
        alters_code, outdated = changes.alters_code(analysis), changes.outdated_checks(analysis)
        aside = changes.follow_stash(analysis.commands, alters_code=alters_code)
        changes.note_own_files(analysis)
        if opened.checks:
            changes.suspect = None  # What a check leaves behind does not outdate it.
        elif alters_code or analysis.effect == Effect.UNKNOWN:
            changes.suspect = analysis.call.id
        # Where the workspace can be asked, it says whether a command changed anything.
        left_to_workspace = opened.shell and changes.watching and not opened.checks
        matters = alters_code and not left_to_workspace
        if matters:
            changes.count += 1
        checks = statuses_of(analysis.commands, skip=aside)
        return opened._replace(checks=checks, changes=changes.count, matters=matters, outdated=outdated)

    def _settle_change(self, call: _OpenCall, result: ToolResult) -> None:
        # A script that fails may have written first.
        landed = not was_denied(result, shell=call.shell) and (result.ok is not False or call.shell)
        by_edit_tool = call.effect == Effect.EDIT and not call.shell
        if not landed:
            if call.matters and call.changes == self.changes:
                self._changes.count -= 1
        elif by_edit_tool or (call.matters and call.effect != Effect.CHECK):  # A fixer may have found nothing to fix.
            self._changes.changed_files = True

    def _settle_checks(self, call: _OpenCall, result: ToolResult) -> None:
        for kind, status in call.checks.items():
            seen = call.changes - 1 if kind in call.outdated else call.changes
            self._checks.conclude(kind, Checked(verdict_of(Check(kind), status, result), call.label, seen))
        if call.effect in (*LOOKING, Effect.WAIT):
            self._checks.unmask(result)
        if not call.shell or call.effect != Effect.UNKNOWN or self._changes.stashed or Check.TEST in call.outdated:
            return
        if verdict := self._checks.verdict_of_unknown_runner(call.label, result):
            self._checks.conclude(Check.TEST, Checked(verdict, call.label, call.changes))
            self._changes.suspect = None

    def _keep(self, call_id: str, call: _OpenCall) -> None:
        self._open[call_id] = call
        if len(self._open) > _MAX_OPEN:
            del self._open[next(iter(self._open))]
