"""A check's verdict, from its call's exit status where that is its own, and else from what it printed."""

import re
from collections.abc import Sequence

from guardrun.drivers.events import ToolResult
from guardrun.supervisor.judge.analysis.check_output import CheckResult, echoed_status, summarised
from guardrun.supervisor.judge.analysis.checks import Check
from guardrun.supervisor.judge.analysis.commands import AnalysedCommand
from guardrun.supervisor.judge.analysis.programs import Effect

# How a check's exit status reaches its call's result. These are stored.
_SOLE = "sole"  # It is the call's status.
_DECISIVE = "decisive"  # The call fails if it does, and also if another command does.
_ECHOED = "echoed"
_MASKED = "masked"
_DID_NOT_START = (
    r"(?m)command not found|: not found$|No module named \w+$|Missing script|No rule to make target"
    r"|^ERROR: (?:file or directory )?not found|error: unrecognized arguments|can't open file|^Test file .* not found"
    r"|cannot load such file -- \S+_(?:spec|test)\b"
)


def status_of(position: int, commands: Sequence[AnalysedCommand]) -> str:
    """How the exit status of one of a script's commands reaches the result."""
    check = commands[position].command
    if check.decisive:
        working = [each for each in commands if each.effect != Effect.NO_OP and not each.through_wrapper]
        return _SOLE if len([each for each in working if each.command.decisive]) == 1 else _DECISIVE
    rest = [each for each in commands[position + 1 :] if not each.through_wrapper]
    echoes = len(rest) == 1 and rest[0].program == "echo" and "$?" in rest[0].argv[-1]
    return _ECHOED if echoes and not check.background else _MASKED


def verdict_of(kind: Check, status: str, result: ToolResult, output: str) -> CheckResult:
    """`output` is the check's part of the result's, cleaned."""
    summary = summarised(kind, output)
    if summary == CheckResult.EMPTY:
        return summary
    did_not_start = summary is None and re.search(_DID_NOT_START, output[-2000:]) is not None
    if did_not_start and (result.ok is not True or status == _MASKED):
        return CheckResult.EMPTY
    if result.background or status == _MASKED:
        return summary or CheckResult.MASKED
    if status == _ECHOED:
        return summary or echoed_status(output) or CheckResult.MASKED
    if result.ok is None:
        return summary or CheckResult.UNRECORDED
    if result.ok:  # A wrapper script may swallow the status that the runner printed.
        return CheckResult.FAILED if summary == CheckResult.FAILED and kind == Check.TEST else CheckResult.PASSED
    return summary if summary and status == _DECISIVE else CheckResult.FAILED
