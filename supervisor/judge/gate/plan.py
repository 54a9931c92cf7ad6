"""A call's checks, each with the state that it will run on, as far as the call itself shows."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.analysis.check_scope import Scope, scope_of
from guardrun.supervisor.judge.analysis.checks import Check, rewritten_by, task_and_arguments
from guardrun.supervisor.judge.analysis.commands import AnalysedCommand
from guardrun.supervisor.judge.analysis.programs import Effect
from guardrun.supervisor.judge.gate.changes import ChangeLog
from guardrun.supervisor.judge.gate.files import is_named_as_throwaway
from guardrun.supervisor.judge.gate.verdicts import status_of
from guardrun.supervisor.judge.saved import Columns

_MAX_CHECKS = 12
_SETS_UP = ("git", "export", "source", ".", "unset")  # What these write, the analysis knows.


class PlannedCheck(NamedTuple):
    kind: str
    status: str  # How its exit status reaches the call's result.
    state: int
    scope: Scope = Scope()
    aside: bool = False
    script: str = ""  # The file that it runs, if that is not a known runner.
    improvised: bool = False
    own_file: bool = False  # All that it runs is files that the agent wrote.
    sees_start: bool = False  # Nothing in the call can have changed the workspace before it.
    sees_end: bool = False  # Nor after it.


_STORED = Columns(PlannedCheck, "kind status state scope aside script improvised own_file sees_start sees_end")


class CallPlan(NamedTuple):
    checks: list[PlannedCheck]
    alters_code: bool
    runs_something: bool  # Which may write what it does not name.


def dump_checks(checks: Sequence[PlannedCheck]) -> dict[str, Any]:
    return {str(position): _STORED.dump(check) for position, check in enumerate(checks)}


def load_checks(saved: dict[str, Any], state: int) -> list[PlannedCheck]:
    """The first release kept only a status for each kind."""
    rows = ([key, row, state] if isinstance(row, str) else row for key, row in saved.items())
    return [check._replace(scope=Scope(*check.scope)) for check in map(_STORED.load, rows)]


def follow_call(call: CallAnalysis, changes: ChangeLog, workspace: str) -> CallPlan:
    """Move `changes` on through a call that is going to run."""
    changes.own_files.note(call)
    if not call.commands:
        return CallPlan([], changes.follow_tool(call), call.effect == Effect.UNKNOWN)
    checks: list[PlannedCheck] = []
    has_altered = has_run = has_checked = False
    for position, command in enumerate(call.commands):
        alters, runs = changes.follow(command, call), _runs_unknown(command)
        if alters or runs or command.checks:
            # Where something earlier explains a change, a later check is not suspected of it.
            is_excused = not alters and not runs and (has_altered or has_run)
            is_formatting = alters and bool(rewritten_by(command.argv))
            checks = [each if is_excused else _passed_by(each, is_formatting, changes.state) for each in checks]
        has_altered, has_run = has_altered or alters, has_run or runs
        if command.checks and not command.through_wrapper:
            has_checked = True
            planned = _planned(command, status_of(position, call.commands), changes, workspace)
            checks += [each._replace(sees_start=not has_altered and not has_run) for each in planned]
    return CallPlan(checks[-_MAX_CHECKS:], has_altered, has_run or has_checked)


def _runs_unknown(command: AnalysedCommand) -> bool:
    return command.effect == Effect.UNKNOWN and not command.only_wraps and command.program not in _SETS_UP


def _passed_by(check: PlannedCheck, is_formatting: bool, state: int) -> PlannedCheck:
    """A check, once something comes after it that may write. Code is no less clean for having been formatted."""
    if is_formatting and check.kind == Check.LINT and check.sees_end:
        return check._replace(state=state, sees_start=False)
    return check._replace(sees_end=False)


def _planned(command: AnalysedCommand, status: str, changes: ChangeLog, workspace: str) -> list[PlannedCheck]:
    runner, _, arguments = task_and_arguments(command.argv)
    script = runner if re.search(r"\.\w+$", runner) else ""
    files = [script] if script else [word for word in arguments if re.search(r"\.\w+$", word)]
    improvised = bool(files) and all(_is_improvised(path, changes, as_script=bool(script)) for path in files)
    own_file = bool(files) and all(path in changes.own_files for path in files)
    scope = scope_of(command, workspace)
    return [
        PlannedCheck(
            kind, status, changes.state, scope, changes.stashed, script[-200:], improvised, own_file, sees_end=True
        )
        for kind in sorted(command.checks)
    ]


def _is_improvised(path: str, changes: ChangeLog, *, as_script: bool) -> bool:
    if path in changes.own_files and (changes.is_outside(path) or is_named_as_throwaway(path)):
        return True
    return as_script and (is_named_as_throwaway(path) or changes.own_files.only_prints(path))
