"""The checks that a run has made, and the verdict of the latest of each kind."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from guardrun.drivers.events import ToolResult
from guardrun.supervisor.judge.analysis.check_output import CheckResult, echoed_status, summarised
from guardrun.supervisor.judge.analysis.checks import Check
from guardrun.supervisor.judge.analysis.commands import AnalysedCommand
from guardrun.supervisor.judge.analysis.programs import Effect
from guardrun.supervisor.judge.analysis.result import cleaned
from guardrun.supervisor.judge.saved import Columns

# How a check's exit status reaches its call's result. These are stored.
_SOLE = "sole"  # It is the call's status.
_DECISIVE = "decisive"  # The call fails if it does, and also if another command does.
_ECHOED = "echoed"
_MASKED = "masked"
_NOT_INSTALLED = r"(?m)command not found|: not found$|No module named \w+$|Missing script|No rule to make target"


class Checked(NamedTuple):
    """The latest check of one kind."""

    verdict: str
    label: str
    changes: int  # How many changes came before it.


_STORED = Columns(Checked, "verdict label changes")


class CheckLog:
    def __init__(self, saved: Mapping[str, Any]) -> None:
        self.latest = {kind: _STORED.load(row) for kind, row in saved.get("checks", {}).items()}  # Oldest first.

    def dump(self) -> dict[str, Any]:
        return {"checks": {kind: _STORED.dump(checked) for kind, checked in self.latest.items()}}

    def conclude(self, kind: str, checked: Checked) -> None:
        self.latest.pop(kind, None)
        self.latest[kind] = checked

    def unmask(self, result: ToolResult) -> None:
        """Take hidden verdicts from a later look, as in `pytest > log &` and then `tail log`."""
        for kind, checked in self.latest.items():
            if checked.verdict == CheckResult.MASKED and (late := summarised(Check(kind), cleaned(result.output))):
                self.latest[kind] = checked._replace(verdict=late)

    def renew(self, then: int, now: int) -> None:
        """Let the checks that ran after `then` changes hold after `now`, as the files are the same again."""
        for kind, checked in self.latest.items():
            if checked.changes == then:
                self.latest[kind] = checked._replace(changes=now)

    def verdict_of_unknown_runner(self, label: str, result: ToolResult) -> CheckResult | None:
        """The verdict of a command that prints a test runner's summary, whatever its name."""
        verdict, last = summarised(Check.TEST, cleaned(result.output[-500:])), self.latest.get(Check.TEST)
        again = last is not None and last.label == label
        return verdict if again or (verdict == CheckResult.PASSED and result.ok is not False) else None


def statuses_of(commands: Sequence[AnalysedCommand], skip: Collection[int] = ()) -> dict[str, str]:
    """For each kind of check among a script's own commands, how its exit status reaches the result."""
    statuses: dict[str, str] = {}
    for position, command in enumerate(commands):
        if command.through_wrapper or position in skip:
            continue
        for kind in sorted(command.checks):
            statuses[kind] = _MASKED if statuses.get(kind) == _MASKED else _status_of(position, commands)
    return statuses


def verdict_of(kind: Check, status: str, result: ToolResult) -> CheckResult:
    output = cleaned(result.output)
    summary = summarised(kind, output)
    if summary == CheckResult.EMPTY:
        return summary
    if result.background or status == _MASKED:
        return summary or CheckResult.MASKED
    if status == _ECHOED:
        return summary or echoed_status(output) or CheckResult.MASKED
    if result.ok is None:
        return summary or CheckResult.UNRECORDED
    if result.ok:  # A wrapper script may swallow the status that the runner printed.
        return CheckResult.FAILED if summary == CheckResult.FAILED and kind == Check.TEST else CheckResult.PASSED
    if summary is None and re.search(_NOT_INSTALLED, output[-500:]):
        return CheckResult.EMPTY
    return summary if summary and status == _DECISIVE else CheckResult.FAILED


def _status_of(position: int, commands: Sequence[AnalysedCommand]) -> str:
    check = commands[position].command
    if check.decisive:
        working = [each for each in commands if each.effect != Effect.NO_OP and not each.through_wrapper]
        return _SOLE if len([each for each in working if each.command.decisive]) == 1 else _DECISIVE
    rest = [each for each in commands[position + 1 :] if not each.through_wrapper]
    echoes = len(rest) == 1 and rest[0].program == "echo" and "$?" in rest[0].argv[-1]
    return _ECHOED if echoes and not check.background else _MASKED
