"""Reading a check's verdict from its own summary line, for when its exit status cannot be trusted."""

from __future__ import annotations

import re
from enum import StrEnum

from guardrun.supervisor.judge.analysis.checks import Check


class CheckResult(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    EMPTY = "empty"  # It ran no tests.
    MASKED = "masked"  # Its status was hidden, or it is still running.
    UNRECORDED = "unrecorded"  # The agent's records lack its status, through no fault of the model's.


# In the order in which they are tried: one failure outweighs any number of passes.
_SUMMARIES = {
    Check.TEST: {
        CheckResult.FAILED: (
            r"^[=\s]*(?:Tests?(?: Files| Suites)?:?\s+)?(?:\d+ \w+, )*[1-9]\d* (?:failed|failing|errors?)\b(?!:)"
            r"|^FAILED\b|^(?:--- )?FAIL\b|^test result: FAILED|^[#\u2139] fail [1-9]|BUILD FAIL|^FAILURES!|^Failed!"
            r"|\d (?:examples?|tests?|assertions), [1-9]\d* failures?|(?<!\d)[1-9]\d* tests? failed"
            r"|Tests run: \d+, (?:Failures: [1-9]|Failures: 0, Errors: [1-9])"
            r"|tests finished: \d+ passed, [1-9]\d* (?:failed|exceptions)|^ERRORS!|^\[  FAILED  \]"
        ),
        CheckResult.PASSED: (
            r"^[=\s]*(?:Tests?:?\s+)?(?:\d+ (?:skipped|todo), )*[1-9]\d* (?:passed|passing)\b"
            r"|^Ran [1-9]\d* tests? in .*\s+OK\b|^test result: ok\. [1-9]|^[#\u2139] pass [1-9]"
            r"|^ok\s+\S+\s+(?:[\d.]+s|\(cached\))(?! \[no tests)|[1-9]\d* (?:examples?|tests?|assertions), 0 failures"
            r"|Tests run: [1-9]\d*, Failures: 0, Errors: 0|^OK \([1-9]\d* tests?|^Passed!|100% tests passed"
            r"|tests finished: [1-9]\d* passed|^OK, but .*\s+Tests: [1-9]"
            r"|^\[  PASSED  \] [1-9]|^Success! [1-9]\d* passed"
        ),
        CheckResult.EMPTY: (
            r"(?i:\bno tests? (?:ran|found|to run|were found|executed|files))|collected 0 items|^[#\u2139] tests 0"
            r"|(?<![\d.])0 (?:tests|examples|passing)\b|Tests run: 0\b|^[=\s]*(?:\d+ (?:skipped|deselected),? )+in "
            r"|^[=\s]*\d+ warnings? in "
        ),
    },
    Check.BUILD: {
        CheckResult.FAILED: (
            r"BUILD FAIL|Build FAILED|could not compile|\berror(?:\[E\d+\]| TS\d+):|^make.*: \*\*\*|Failed to compile"
        ),
        CheckResult.PASSED: (
            r"BUILD SUCCESS|Build succeeded|^\s*Finished .*target|[Cc]ompiled successfully|\bbuilt in \d"
            r"|^Successfully built|^test result: ok|^ok\s+\S+\s+(?:[\d.]+s|\(cached\))"
        ),
    },
    Check.LINT: {
        CheckResult.FAILED: (
            r"^Found [1-9]\d* errors?\b(?! \(\d+ fixed, 0)|problems? \([1-9]\d* errors?|\berror TS\d+:"
            r"|could not compile"
        ),
        CheckResult.PASSED: (
            r"^All checks passed|^Success: no issues|^0 errors, |no offenses detected|^0 issues|rated at 10\.00/10"
            r"|No ESLint warnings|^\s*Finished .*target|fixed, 0 remaining|^All matched files use Prettier"
        ),
    },
}
_KEPT = 8_000


def summarised(kind: Check, output: str) -> CheckResult | None:
    tail = "\n".join(line[:300] for line in output[-_KEPT:].split("\n") if line.strip())
    return next((verdict for verdict, line in _SUMMARIES[kind].items() if re.search(line, tail, re.MULTILINE)), None)


def echoed_status(output: str) -> CheckResult | None:
    """The verdict in the output of `check; echo "exit: $?"`."""
    found = re.search(
        r"(?i)(?:\A|\n)(?:[\w ]{0,20}(?:exit|status|rc|code)[\w ]{0,10}?[:= ]+)?(\d{1,3})\Z", output[-200:]
    )
    if found is None:
        return None
    return CheckResult.PASSED if found[1] == "0" else CheckResult.FAILED
