"""What the whole run has really done. It pairs calls with their results, for its checks, changes and obstacles."""

import re
from collections.abc import Container, Sequence
from typing import Any, NamedTuple

from guardrun.drivers.events import Kind, ToolResult, WorkspaceSeen
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.analysis.check_failures import Failures, failures_in
from guardrun.supervisor.judge.analysis.check_output import CheckResult, summarised
from guardrun.supervisor.judge.analysis.checks import Check
from guardrun.supervisor.judge.analysis.programs import LOOKING, Effect
from guardrun.supervisor.judge.analysis.result import cleaned
from guardrun.supervisor.judge.digests import digest
from guardrun.supervisor.judge.gate.changes import ChangeLog
from guardrun.supervisor.judge.gate.checks import Checked, CheckLog
from guardrun.supervisor.judge.gate.no_work import Obstacles, has_started, was_denied
from guardrun.supervisor.judge.gate.plan import PlannedCheck, dump_checks, follow_call, load_checks
from guardrun.supervisor.judge.gate.verdicts import verdict_of
from guardrun.supervisor.judge.saved import Columns

_MAX_OPEN = 64
_STASHED, _POPPED, _NOT_STASHED = "Saved working directory", "Dropped refs/stash", "No local changes to save"


class _OpenCall(NamedTuple):
    """A call whose result has not come."""

    label: str
    effect: str
    shell: bool
    checks: dict[str, Any]  # As `dump_checks` gives them.
    changes: int  # The state that it leaves.
    matters: bool = False  # It is counted as a change, unless its result shows that it did not land.
    counted: bool = True  # As tried.
    outdated: Sequence[str] = ()  # Only in states that earlier versions saved.
    before: int | None = None  # The state that it starts from, if it leaves another.
    pops_if_passed: bool = False  # As in `git stash && pytest && git stash pop`.


_STORED_CALL = Columns(_OpenCall, "label effect shell checks changes matters counted outdated before pops_if_passed")


class _Unplaced(NamedTuple):
    """A check whose state the next look at the workspace will tell."""

    call_id: str
    provisional: int
    planned: int
    sees_start: bool
    sees_end: bool


def _row_of(call: _OpenCall) -> list[Any]:
    """Few calls need the last columns, and without them a row is as it always was."""
    row = _STORED_CALL.dump(call)
    return row if call.before is not None or call.pops_if_passed else row[:-3]


class Evidence:
    def __init__(self, workspace: str, saved: dict[str, Any] | None = None) -> None:
        saved = saved or {}
        self._workspace = workspace
        self._checks = CheckLog(saved)
        self._changes = ChangeLog(workspace, saved)
        self._obstacles = Obstacles(saved)
        self._open = {call_id: _STORED_CALL.load(row) for call_id, row in saved.get("open", {}).items()}
        self._unplaced = [_Unplaced(*row) for row in saved.get("unplaced", ())]
        self._only_tidied: bool = saved.get("only_tidied", False)  # Since the last look.
        self.concluded: list[Checked] = []  # By the latest result.

    def dump(self) -> dict[str, Any]:
        return {
            **self._checks.dump(),
            **self._changes.dump(),
            **self._obstacles.dump(),
            "open": {call_id: _row_of(call) for call_id, call in self._open.items()},
            "unplaced": self._unplaced,
            "only_tidied": self._only_tidied,
        }

    @property
    def runs(self) -> list[Checked]:
        """The checks that have run, oldest first."""
        return self._checks.runs

    @property
    def own_files(self) -> Container[str]:
        """Those that the agent wrote whole."""
        return self._changes.own_files

    @property
    def changed_files(self) -> bool:
        return self._changes.changed_files

    @property
    def changed_code(self) -> bool:
        """Whether the workspace differs from its start in a way that a check could notice."""
        return self.changed_files and (self.stashed or not self._changes.is_original(self._changes.state))

    @property
    def stashed(self) -> bool:
        """Whether the agent's work is set aside."""
        return self._changes.stashed and self.changed_files

    @property
    def is_watched(self) -> bool:
        """Whether a journal says what the workspace holds."""
        return self._changes.watching

    def is_current(self, run: Checked) -> bool:
        """Whether a check ran on the content that the workspace has now."""
        waiting = (each for each in self._unplaced if each.provisional in run.states)
        return self._changes.state in (*run.states, *(each.planned for each in waiting))

    def no_work(self, barred_by: str = "") -> str | None:
        """Why the agent could do nothing. `barred_by` is what last refused an edit, if that was not an approval."""
        return None if self.changed_files else self._obstacles.explanation(barred_by)

    def forget_obstacles(self) -> None:
        """What stood in one agent's way says nothing of the next."""
        self._obstacles = Obstacles({})

    def note_call(self, analysis: CallAnalysis, *, unapproved: bool, blocked: bool, scratch: bool = False) -> None:
        call, shell = analysis.call, analysis.call.kind == Kind.SHELL
        opened = _OpenCall(analysis.identity.label, analysis.effect, shell, {}, self._changes.state)
        if blocked and not unapproved:  # It counts only in a recording, where its real result still comes.
            unchanged = ChangeLog(self._workspace, self._changes.dump())
            planned = follow_call(analysis, unchanged, self._workspace).checks
            checks = dump_checks([check._replace(state=opened.changes) for check in planned])
            self._keep(call.id, opened._replace(checks=checks, counted=False))
            return
        # A scratch file is no sign that the agent could edit its work.
        self._obstacles.note_call(edit=analysis.effect == Effect.EDIT and not scratch, shell=shell, thwarted=unapproved)
        if unapproved:
            return
        if call.kind in (Kind.READ, Kind.SEARCH):
            self._obstacles.has_read = True
        self._keep(call.id, self._with_changes(opened, analysis))

    def note_result(self, result: ToolResult) -> bool:
        """Take in a result, and say whether it shows the work as it now stands to be green."""
        call, self.concluded = self._open.pop(result.id, None), []
        if call is None:
            return False
        self._obstacles.note_result(result, edit=call.effect == Effect.EDIT, shell=call.shell, counted=call.counted)
        self._settle_change(call, result)
        new = self._settle_checks(call, result) if has_started(result, shell=call.shell) else []
        self.concluded = new = [
            run for run in new if not run.aside and not (run.improvised and run.verdict == CheckResult.EMPTY)
        ]
        has_tests = any(run.kind == Check.TEST for run in self.runs)
        if has_tests and all(run.kind != Check.TEST for run in new):  # Then a build or lint alone is not green.
            return False
        return bool(new) and all(run.passed and self.is_current(run) for run in new)

    def note_workspace(self, seen: WorkspaceSeen) -> None:
        """Take in a look at the workspace, which overrules what the calls seemed to change."""
        changes, last = self._changes, self._changes.last_seen
        changes.watching = seen.digest is not None
        if seen.digest is None:
            self._place_checks(None)
            if changes.suspect is not None:  # Unknown is not unchanged.
                changes.advance()
        else:
            content = str(digest(seen.digest if seen.source is None else seen.source))
            is_start = seen.source == "" or (seen.source is None and last is None and changes.state == 0)
            is_alike = self._only_tidied and last is not None and not seen.missed
            changes.visit(content, is_start=is_start, is_alike=is_alike)
            by_checking_call = bool(self._unplaced and seen.source)
            if last is not None and last[0] != content and (seen.missed or changes.suspect or by_checking_call):
                changes.changed_files = True
            self._place_checks(last[1] if last else None)
        self._only_tidied = False
        if changes.suspect not in self._open:
            changes.suspect = None

    def _with_changes(self, opened: _OpenCall, analysis: CallAnalysis) -> _OpenCall:
        """Count what a call that is going to run will change."""
        changes, call_id = self._changes, analysis.call.id
        plan = follow_call(analysis, changes, self._workspace)
        if plan.alters_code or plan.runs_something:
            self._place_checks(None, of_open_calls=True)
        if not plan.checks and (plan.alters_code or analysis.effect == Effect.UNKNOWN):
            changes.suspect = call_id
        self._only_tidied = bool(analysis.writes) and not plan.alters_code and not plan.runs_something
        checks = [self._awaiting_look(call_id, check) if changes.watching else check for check in plan.checks]
        pops = any(check.aside for check in checks) and re.search(r"&&\s*git stash pop", analysis.source) is not None
        return opened._replace(
            checks=dump_checks(checks),
            changes=changes.state,
            matters=plan.alters_code,
            before=opened.changes if plan.alters_code else None,
            pops_if_passed=pops,
        )

    def _awaiting_look(self, call_id: str, check: PlannedCheck) -> PlannedCheck:
        provisional = self._changes.new_number()
        self._unplaced.append(_Unplaced(call_id, provisional, check.state, check.sees_start, check.sees_end))
        del self._unplaced[:-_MAX_OPEN]
        return check._replace(state=provisional)

    def _place_checks(self, last: int | None, *, of_open_calls: bool = False) -> None:
        """Give the checks that have ended their states. `last` is that of the look before this one, if both are known.

        With `of_open_calls` something else starts that may write, and so the next look says nothing about any of them.
        """
        now = self._changes.state
        ended = [each for each in self._unplaced if each.call_id not in self._open]
        self._unplaced = [each for each in self._unplaced if each.call_id in self._open]
        if of_open_calls:
            self._unplaced = [each._replace(sees_end=False) for each in self._unplaced]
        for check in ended:
            states = [check.planned] if check.sees_start or last is None or last == now else []
            if check.sees_end and last is not None:
                states = [*states, now]
            is_original = any(map(self._changes.is_original, states))
            self._checks.place(check.provisional, sorted(set(states)), is_original=is_original)

    def _settle_change(self, call: _OpenCall, result: ToolResult) -> None:
        changes = self._changes
        # A script that fails may have written first.
        landed = not was_denied(result, shell=call.shell) and (result.ok is not False or call.shell)
        by_edit_tool = call.effect == Effect.EDIT and not call.shell
        # Where the workspace can be asked, it says whether a command changed anything.
        by_command = (
            call.matters and call.effect != Effect.CHECK and not (call.shell and changes.watching and not call.checks)
        )
        if not landed:
            if call.before is not None and call.changes == changes.state:
                changes.state, changes.stashed = call.before, False
        elif by_edit_tool or (by_command and call.before != call.changes and not changes.stashed):
            changes.changed_files = True
        if changes.stashed and _NOT_STASHED in result.output:
            changes.unstash()

    def _settle_checks(self, call: _OpenCall, result: ToolResult) -> list[Checked]:
        planned = load_checks(call.checks, call.changes)
        looks = call.effect in (*LOOKING, Effect.WAIT)
        if not planned and not looks and not (call.shell and call.effect == Effect.UNKNOWN):
            return []
        if looks and not planned and all(run.verdict != CheckResult.MASKED for run in self.runs):
            return []
        output = cleaned(result.output)
        new = [
            self._concluded(check, call.label, result, _part_of(output, position, planned))
            for position, check in enumerate(planned)
        ]
        if any(run.failed and summarised(Check(run.kind), output) == CheckResult.FAILED for run in new):
            # That explains the call's status. In `pytest && ruff check` the other one has not even run.
            new = [run for run in new if not run.failed or summarised(Check(run.kind), output)]
        if call.effect == Effect.UNKNOWN and call.shell and all(check.kind != Check.TEST for check in planned):
            new += self._by_unknown_runner(call, result, output)
        for run in new:
            self._checks.add(run)
        if call.pops_if_passed and result.ok is False and _POPPED not in output and not self._changes.stashed:
            self._changes.stash()
        return new + self._checks.unmask(output) if looks else new

    def _concluded(self, check: PlannedCheck, label: str, result: ToolResult, output: str) -> Checked:
        changes, kind = self._changes, Check(check.kind)
        verdict = verdict_of(kind, check.status, result, output)
        if verdict == CheckResult.PASSED and check.improvised and check.script and not summarised(kind, output):
            verdict = CheckResult.EMPTY  # It ran to its end, which is all that is known.
        failures = failures_in(output) if verdict == CheckResult.FAILED else Failures()
        aside = check.aside and _NOT_STASHED not in result.output
        state = next((each.planned for each in self._unplaced if each.provisional == check.state), check.state)
        without_work = changes.is_original(state)
        if aside and not changes.committed:  # A stash leaves new files where they are, and their tests with them.
            without_work = not any(map(self._is_own_test, failures.names))
        return Checked(
            kind,
            verdict,
            label,
            [check.state],
            check.scope,
            failures,
            without_work,
            aside,
            check.improvised,
            check.own_file,
        )

    def _is_own_test(self, name: str) -> bool:
        return any(word in self._changes.own_files for word in re.findall(r"\w*test\w*", name)[:-1])

    def _by_unknown_runner(self, call: _OpenCall, result: ToolResult, output: str) -> list[Checked]:
        """A command that prints a test runner's summary is a test run, whatever its name."""
        changes, verdict = self._changes, summarised(Check.TEST, output[-500:])
        is_known = any(run.label == call.label for run in self.runs)
        if (
            verdict is None
            or changes.stashed
            or not (is_known or (verdict == CheckResult.PASSED and result.ok is not False))
        ):
            return []
        check = PlannedCheck(Check.TEST, "", call.changes, sees_start=not call.matters, sees_end=True)
        if changes.watching:
            check = self._awaiting_look(result.id, check)
        changes.suspect = None
        failures = failures_in(output) if verdict == CheckResult.FAILED else Failures()
        return [Checked(Check.TEST, verdict, call.label, [check.state], failures=failures)]

    def _keep(self, call_id: str, call: _OpenCall) -> None:
        self._open[call_id] = call
        if len(self._open) > _MAX_OPEN:
            del self._open[next(iter(self._open))]


def _part_of(output: str, position: int, checks: Sequence[PlannedCheck]) -> str:
    """A check's own output, in a call that checks both with the work and without it. Nothing if that is not known."""
    if len({check.aside for check in checks}) == 1:
        return output
    before, stashed, rest = output.partition(_STASHED)
    between, popped, after = rest.partition(_POPPED)
    if checks[position].aside:
        return between if popped else ""
    return after if any(check.aside for check in checks[:position]) else before if stashed else ""
