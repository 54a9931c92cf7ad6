"""Which tests or lines a failed check complains of, so that two failures can be compared."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from guardrun.supervisor.judge.digests import digest

# The groups that match, joined, are the name. Line numbers are left out, since an edit moves them.
_NAMED = (
    r"^(?:FAIL|ERROR): \S+ \(([\w.]+\.(?:test\w*|_FailedTest\.\w+))\)",  # unittest
    r"^(?:FAIL|ERROR): (?=\S+ \(([\w.]+)\))(\S+)",  # unittest before Python 3.11, which names the class last
    r"^(?:FAILED|ERROR) (?!\()(\S+(?:::|\.py)\S*)",  # pytest
    r"^(\S+::\S+) (?:FAILED|ERROR)\b",
    r"^\s*--- FAIL: (\S+)",  # Go
    r"^FAIL\s+(\S+ \[(?:build|setup) failed\])",
    r"^test (\S+) \.\.\. FAILED|^---- (\S+) stdout ----",  # Rust
    r"^\s*\u25cf (?!Console|Test suite failed)(.+)|^\s*FAIL\s+(\S+\.[cm]?[jt]sx?\b(?: > .+)?)",  # Jest, Vitest
    r"^\s*not ok \d+ (?:- )?([^#]+)",  # TAP
    r"^rspec \S+ # (.+)",
    r"^\d+\) ([\w\\]+::\w+)",  # PHPUnit
    r"^_+ (\S+\.py:\w+) _+$",
    r"^([\w./-]+\.\w+)[:(]\d+(?:[:,]\d+)?\)?:? ((?:error|[A-Z]+\d+)\b.*)",  # Compilers and linters
)
_TOTAL = (
    r"(?m)^(?:FAILED \(.*|(?:test result|Tests|tests finished):.*|[= ]*\d+ (?:failed|passed|errors?|warnings?)\b.*)"
)
_COUNT = r"(\d+) (?:failed|errors?|exceptions)|(?<!expected )(?:[Ff]ailures|[Ee]rrors)(?:=|: )(\d+)"
_NOT_LOADED = r"\[(?:build|setup) failed\]|_FailedTest|\.py$|\.[cm]?[jt]sx?$|: error"
_COMPLAINT = r"(?i)error|exception|fail|panic|assert|expect"
_ASSERTION = r"E +assert |(?:E +)?AssertionError\b|\s*(?:Received|left|actual): "
_VARYING = r"0x[0-9a-f]+|\S*/\S*"
_MAX_NAMES, _MAX_ASSERTIONS, _LONGEST, _MAX_LINES = 30, 5, 160, 2000


class Failures(NamedTuple):
    names: Sequence[str] = ()
    total: int = 0  # By the runner's own count. 0 if it gave none.
    complaint: int = 0  # Equal for the same error lines. 0 if there were none.
    asserted: Sequence[int] = ()  # Equal for assertions that failed with the same values.

    @property
    def are_of_tests(self) -> bool:
        """Whether tests ran and failed, as against a run that broke off or could not load them."""
        return self.total > sum(1 for name in self.names if re.search(_NOT_LOADED, name))

    @property
    def are_all_named(self) -> bool:
        return bool(self.names) and self.total <= len(self.names)


def failures_in(output: str) -> Failures:
    lines = [line[:300] for line in output.split("\n")[-_MAX_LINES:]]
    troubled = [line for line in lines if re.search(rf"{_COMPLAINT}|^_|^-|\u25cf|not ok|^rspec|^\d+\)|:\d", line)]
    names = list(dict.fromkeys(filter(None, map(_name_in, troubled))))
    totals = re.findall(_TOTAL, "\n".join(lines[-40:]))
    total = sum(int(before or after) for line in totals for before, after in re.findall(_COUNT, line))
    complaints = [line for line in troubled if re.search(_COMPLAINT, line) and not re.search(_COUNT, line)]
    said = re.sub(r"(?<=line )\d+|(?<=:)\d+|[\d.]+ ?m?s\b", "", "\n".join(complaints))
    is_telling = any(not re.match(r"make.*\*\*\*|npm (ERR|error)|FAIL\w*\W*$", line) for line in complaints)
    assertions = [re.sub(_VARYING, "", line) for line in lines if re.match(_ASSERTION, line)]
    asserted = sorted(map(digest, assertions))[:_MAX_ASSERTIONS]
    return Failures(names[-_MAX_NAMES:], max(total, len(names)), digest(said) if is_telling else 0, asserted)


def _name_in(line: str) -> str:
    found = next(filter(None, (re.match(pattern, line) for pattern in _NAMED)), None)
    if found is None:
        return ""
    joint = "." if line.startswith(("FAIL:", "ERROR:")) else ": "
    return joint.join(filter(None, found.groups())).strip()[:_LONGEST]
