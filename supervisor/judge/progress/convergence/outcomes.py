"""What one run of a check showed, in a form that can be compared with the next."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from guardrun.supervisor.judge.analysis.check_scope import Scope
from guardrun.supervisor.judge.analysis.checks import Check
from guardrun.supervisor.judge.gate.checks import Checked

UNNAMED = "#"  # Begins what stands for a failure that its runner did not name.
_LINES, _WIDTH, _MAX_NAMES = 400, 160, 30
# For runners whose failures the gate does not name. A name that is missed here costs only a suspicion.
_FAILED_TEST = (
    r"Failed ([\w.]+)(?:\(.*\))? \[",  # .NET
    r"\[  FAILED  \] (\w+[./][\w./]+)",  # GoogleTest
    r"\d+ - (\S+) \(Failed\)",  # CTest
    r"\[ERROR\] +(\w+\.\w+):\d+ ",  # Maven
    r"(\S+ > .+) FAILED$",  # Gradle
    r"([\w:]+#test_\w+)",  # Minitest
    r"\d+\) (?!Failure:|Error:)(.+)",  # Mocha, ExUnit
)
_PASSING = r"\b(\d{1,9}) pass(?:ed|ing)\b|Passed: +(\d{1,9})"
_DIAGNOSTIC = r"[\w./-]+\.\w+[:(]\d+(?:[:,]\d+)?\)?:? (?:error|[A-Z]+\d+)\b"
_LINE_OF_A_TEST = r'(?i)(?:test|spec)[\w.-]{0,60}\.\w{1,4}(?::|", line )(\d{1,6})'


class CheckOutcome(NamedTuple):
    scope: Scope
    failing: Sequence[str]  # Empty if it passed.
    total: int = 0  # Of failures, if there are more than it names.
    passing: int = 0  # The tests that passed beside them, if it says.
    is_of_tests: bool = True
    is_ambiguous: bool = False  # One name stands for errors in several places, of which some may have been mended.
    line: int = 0  # How far into a file of tests it got before it failed.

    def would_show(self, name: str, reported_by: Scope) -> bool:
        if name.startswith(UNNAMED):
            return self.scope.covers(reported_by)
        names_all = self.total <= len(self.failing) and not any(each.startswith(UNNAMED) for each in self.failing)
        return names_all and (self.scope.selects(name, reported_by) or self.scope.covers(reported_by))


def scope_of(run: Checked) -> Scope:
    """Tests that pass say nothing of what the linter would."""
    return run.scope._replace(family=f"{run.kind} {run.scope.family}")


def outcome_of(run: Checked, output: str, error: int) -> CheckOutcome:
    """`error` is the digest of the call's."""
    is_of_tests = run.kind == Check.TEST
    if run.passed:
        return CheckOutcome(scope_of(run), [], is_of_tests=is_of_tests)
    lines = [line.strip()[:_WIDTH] for line in output.split("\n")[-_LINES:]]
    text = "\n".join(lines)
    names = run.failures.names or (_failed_tests(lines) if is_of_tests else [])
    places = len({line for line in lines if re.match(_DIAGNOSTIC, line)})
    return CheckOutcome(
        scope=scope_of(run),
        failing=names or [f"{UNNAMED}{error or run.failures.complaint}"],
        total=max(run.failures.total, places),
        passing=sum(int(before or after) for before, after in re.findall(_PASSING, text)),
        is_of_tests=is_of_tests,
        is_ambiguous=places > len(names),
        line=max(map(int, re.findall(_LINE_OF_A_TEST, text)), default=0),
    )


def _failed_tests(lines: Sequence[str]) -> list[str]:
    names = []
    for line, below in zip(lines, [*lines[1:], ""], strict=True):
        if found := next(filter(None, (re.match(pattern, line) for pattern in _FAILED_TEST)), None):
            # Mocha gives the suite, and then the test on a line of its own.
            names.append(f"{found[1]} {below[:-1]}" if line[0].isdigit() and below.endswith(":") else found[1])
    return list(dict.fromkeys(names))[-_MAX_NAMES:]
