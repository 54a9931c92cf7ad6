"""Reading a check's verdict from its own summary line, for when its exit status cannot be trusted."""

from __future__ import annotations

import re
from enum import StrEnum

from guardrun.supervisor.judge.runners import Check


class Verdict(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    EMPTY = "empty"  # It ran no tests.
    MASKED = "masked"  # Its status was hidden, or it is still running.
    UNRECORDED = "unrecorded"  # The agent's records lack its status, through no fault of the model's.


# In the order in which they are tried: one failure outweighs any number of passes.
_SUMMARIES = {
    Check.TEST: {
        Verdict.FAILED: (
            r"^[=\s]*(?:Tests?(?: Files| Suites)?:?\s+)?(?:\d+ \w+, )*[1-9]\d* (?:failed|failing|errors?)\b(?!:)"
            r"|^FAILED\b|^(?:--- )?FAIL\b|^test result: FAILED|^[#ℹ] fail [1-9]|\d+ (?:examples?|tests?|assertions), [1-9]\d* failures?"  # noqa: RUF001
            r"|Tests run: \d+, (?:Failures: [1-9]|Failures: 0, Errors: [1-9])|BUILD FAIL|^FAILURES!|^Failed!|[1-9]\d* tests? failed"
        ),
        Verdict.PASSED: (
            r"^[=\s]*(?:Tests?:?\s+)?(?:\d+ (?:skipped|todo), )*[1-9]\d* (?:passed|passing)\b|^Ran [1-9]\d* tests? in .*\s+OK\b"
            r"|^test result: ok\. [1-9]|^ok\s+\S+\s+(?:[\d.]+s|\(cached\))(?! \[no tests)|^[#ℹ] pass [1-9]"  # noqa: RUF001
            r"|[1-9]\d* (?:examples?|tests?|assertions), 0 failures|Tests run: [1-9]\d*, Failures: 0, Errors: 0"
            r"|^OK \([1-9]\d* tests?|^Passed!|100% tests passed|tests finished: [1-9]\d* passed"
        ),
        Verdict.EMPTY: (
            r"(?i:\bno tests? (?:ran|found|to run|were found|executed|files))|(?<![\d.])0 (?:tests|examples|passing)\b"
            r"|collected 0 items|^[#ℹ] tests 0|Tests run: 0\b|^[=\s]*(?:\d+ (?:skipped|deselected),? )+in "  # noqa: RUF001
        ),
    },
    Check.BUILD: {
        Verdict.FAILED: r"BUILD FAIL|Build FAILED|could not compile|\berror(?:\[E\d+\]| TS\d+):|^make.*: \*\*\*|Failed to compile",
        Verdict.PASSED: (
            r"BUILD SUCCESS|Build succeeded|^\s*Finished .*target|[Cc]ompiled successfully|\bbuilt in \d|^Successfully built"
            r"|^test result: ok|^ok\s+\S+\s+(?:[\d.]+s|\(cached\))"
        ),
    },
    Check.LINT: {
        Verdict.FAILED: r"^Found [1-9]\d* errors?(?! \(\d+ fixed, 0)|problems? \([1-9]\d* errors?|\berror TS\d+:|could not compile",
        Verdict.PASSED: (
            r"^All checks passed|^Success: no issues|^0 errors, |no offenses detected|^0 issues|rated at 10\.00/10"
            r"|No ESLint warnings|^\s*Finished .*target|fixed, 0 remaining|^All matched files use Prettier"
        ),
    },
}
_KEPT = 8_000


def summarised(kind: Check, output: str) -> Verdict | None:
    tail = "\n".join(line[:300] for line in output[-_KEPT:].split("\n"))
    return next((verdict for verdict, line in _SUMMARIES[kind].items() if re.search(line, tail, re.MULTILINE)), None)


def echoed_status(output: str) -> Verdict | None:
    """The verdict in the output of `check; echo "exit: $?"`."""
    found = re.search(
        r"(?i)(?:\A|\n)(?:[\w ]{0,20}(?:exit|status|rc|code)[\w ]{0,10}?[:= ]+)?(\d{1,3})\Z", output[-200:]
    )
    return None if found is None else Verdict.PASSED if found[1] == "0" else Verdict.FAILED
