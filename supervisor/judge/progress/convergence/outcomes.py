"""What one run of a check showed, in a form that can be compared with the next."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from guardrun.supervisor.judge.analysis.check_scope import Scope
from guardrun.supervisor.judge.analysis.checks import Check
from guardrun.supervisor.judge.gate.checks import Checked

UNNAMED = "#"  # Begins what stands for a failure that its runner did not name.
_KEPT, _WIDTH, _MAX_NAMES = 8000, 160, 30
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


class Outcome(NamedTuple):
    scope: Scope
    failing: Sequence[str]  # Empty if it passed.
    total: int = 0  # Of failures, if there are more than it names.
    passing: int = 0  # The tests that passed beside them, if it says.
    is_of_tests: bool = True

    def would_show(self, name: str, reported_by: Scope) -> bool:
        if name.startswith(UNNAMED):
            return self.scope.covers(reported_by)
        names_all = self.total <= len(self.failing) and not any(each.startswith(UNNAMED) for each in self.failing)
        return names_all and (self.scope.selects(name, reported_by) or self.scope.covers(reported_by))


def scope_of(run: Checked) -> Scope:
    """Tests that pass say nothing of what the linter would."""
    return run.scope._replace(family=f"{run.kind} {run.scope.family}")


def outcome_of(run: Checked, output: str, error: int) -> Outcome:
    """`error` is the digest of the call's."""
    is_of_tests = run.kind == Check.TEST
    if run.passed:
        return Outcome(scope_of(run), [], is_of_tests=is_of_tests)
    names = run.failures.names or (_failed_tests(output) if is_of_tests else [])
    counts = re.findall(r"\b(\d{1,9}) pass(?:ed|ing)\b|Passed: +(\d{1,9})", output[-_KEPT:])
    passing = sum(int(before or after) for before, after in counts)
    failing = names or [f"{UNNAMED}{error or run.failures.complaint}"]
    return Outcome(scope_of(run), failing, run.failures.total, passing, is_of_tests)


def _failed_tests(output: str) -> list[str]:
    names = []
    lines = [line.strip()[:_WIDTH] for line in output[-_KEPT:].split("\n")]
    for line, below in zip(lines, [*lines[1:], ""], strict=True):
        if found := next(filter(None, (re.match(pattern, line) for pattern in _FAILED_TEST)), None):
            # Mocha gives the suite, and then the test on a line of its own.
            names.append(f"{found[1]} {below[:-1]}" if line[0].isdigit() and below.endswith(":") else found[1])
    return list(dict.fromkeys(names))[-_MAX_NAMES:]
