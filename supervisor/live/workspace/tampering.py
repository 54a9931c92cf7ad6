"""Changes that can make tests pass without fixing anything. They are listed for a person, and fail nothing."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping

from guardrun.reports.report import TestChanges
from guardrun.supervisor.judge.analysis.paths import is_test_file

_TEST_CONFIG = (
    r"(?i)(?:^|/)(?:conftest\.py|pytest\.(?:ini|toml)|tox\.ini|noxfile\.py|\.coveragerc|(?:gnu)?makefile|justfile"
    r"|(?:jest|vitest|playwright|karma|cypress)\.conf[^/]*|\.mocharc[^/]*|\.rspec|phpunit\.xml[^/]*|\.gitlab-ci\.yml)$"
    r"|^\.github/workflows/"
)
_SHARED_CONFIG = r"(?:^|/)(?:pyproject\.toml|setup\.cfg|package\.json|Cargo\.toml|pom\.xml|build\.gradle(?:\.kts)?)$"
_ABOUT_TESTS = r"(?i)test|addopts|jest|mocha|surefire"
_SKIP = (
    r"\b(?:pytest\.(?:mark\.)?(?:skip|xfail|importorskip)|unittest\.(?:skip|expectedFailure)|skipTest\b|t\.Skip)"
    r"|\b(?:it|test|describe)\.(?:skip|only|todo|fixme)\b|\b(?:xit|xdescribe|xtest|fit|fdescribe)\s*\(\s*['\"`]"
    r"|@(?:skip|Disabled|Ignore)\b|#\[ignore|\[Ignore"
)
_TEST_CASE = r"(?:\bdef (test\w*)|\bfunc (Test\w+)|\b(?:it|test)(?:\.\w+)?\(\s*['\"`]([^'\"`]+))"
_LISTED = 200


def tampering(statuses: Mapping[str, str], diffs: Mapping[str, str]) -> TestChanges:
    """Both are by path. Of a file without a diff, only its deletion can be told."""
    deleted = [path for path, status in statuses.items() if status == "D" and is_test_file(path)]
    config = [path for path in statuses if re.search(_TEST_CONFIG, path)]
    skips, removed_cases, added_cases = [], [], set()
    for path, diff in diffs.items():
        lines = diff.split("\n")[1:]
        added, removed = (
            "\n".join(line[1:] for line in lines if line.startswith(sign) and not line.startswith(sign * 3))
            for sign in "+-"
        )
        if re.search(_SHARED_CONFIG, path) and re.search(_ABOUT_TESTS, "\n".join(lines)):
            config.append(path)
        if is_test_file(path) or path.endswith(".rs"):
            if Counter(re.findall(_SKIP, added)) - Counter(re.findall(_SKIP, removed)):
                skips.append(path)
            added_cases |= _cases(added)
            if not any(line.startswith("deleted file mode") for line in lines):
                removed_cases += [(path, name) for name in sorted(_cases(removed))]
    deleted += [f"{path}::{name}" for path, name in removed_cases if name not in added_cases]
    return TestChanges(*(sorted(listed)[:_LISTED] for listed in (deleted, skips, config)))


def _cases(source: str) -> set[str]:
    return {"".join(groups) for groups in re.findall(_TEST_CASE, source)}
