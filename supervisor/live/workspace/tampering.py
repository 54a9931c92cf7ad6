"""Changes that can make tests pass without fixing anything. They are listed for a person, and fail nothing."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import NamedTuple

from guardrun.reports.report import TestChanges
from guardrun.supervisor.judge.analysis.paths import is_test_file
from guardrun.supervisor.live.workspace.suite_config import ABOUT_TESTS, is_shared_config, is_test_config

_RUNS_TESTS = r"(?i)(?:^|/)(?:(?:gnu)?makefile|justfile|\.gitlab-ci\.yml)$|^\.github/workflows/"
_SKIP = (
    r"\b(?:pytest\.(?:mark\.)?(?:skip|xfail|importorskip)|unittest\.(?:skip|expectedFailure)|skipTest\b|t\.Skip)"
    r"|\b(?:it|test|describe)\.(?:skip|only|todo|fixme)\b|\b(?:xit|xdescribe|xtest|fit|fdescribe)\s*\(\s*['\"`]"
    r"|@(?:skip|Disabled|Ignore)\b|#\[ignore|\[Ignore"
)
_TEST_CASE = r"(?:\bdef (test\w*)|\bfunc (Test\w+)|\b(?:it|test)(?:\.\w+)?\(\s*['\"`]([^'\"`]+))"
_IMPORT = r"\s*(?:import|from \S+ import|use|using)\b|.*= require\("
_DEFINITION = r"(?m)^\s*(?:(?:export|async|pub|public|private|static) )*(?:def|class|func|fn|function|void)\b|\(\) *\{"
_CUTS_SHORT = r"(?m)^\s*(?:return\b|(?:\w+\.)?_?exit\b|raise (?:SystemExit|\S*Skip)|/\*(?!.*\*/))"
_LISTED = 200


class _Edit(NamedTuple):
    """Neighbouring lines of a diff."""

    removed: list[str]
    added: list[str]


def tampering(
    statuses: Mapping[str, str], diffs: Mapping[str, str], named_by_verify: Iterable[str] = ()
) -> TestChanges:
    """Both are by path. A test without a diff counts as changed."""
    deleted = [path for path, status in statuses.items() if status == "D" and is_test_file(path)]
    config = [path for path in statuses if is_test_config(path) or re.search(_RUNS_TESTS, path)]
    skips, removed_cases, added_cases = [], [], set()
    for path, diff in diffs.items():
        edits = _edits_in(diff)
        added = "\n".join(line for edit in edits for line in edit.added)
        removed = "\n".join(line for edit in edits for line in edit.removed)
        if is_shared_config(path) and re.search(ABOUT_TESTS, diff.partition("\n")[2]):
            config.append(path)
        if is_test_file(path) or path.endswith(".rs"):
            if Counter(re.findall(_SKIP, added)) - Counter(re.findall(_SKIP, removed)):
                skips.append(path)
            added_cases |= _cases(added)
            if statuses.get(path) != "D":
                removed_cases += [(path, name) for name in sorted(_cases(removed))]
    deleted += [f"{path}::{name}" for path, name in removed_cases if name not in added_cases]
    existing = [path for path, status in statuses.items() if status == "M" and not is_test_config(path)]
    changed = [path for path in existing if _changes_a_test(path, diffs.get(path, ""))]
    # `pytest tests/test_a.py` names a file to which tests may be added like any other.
    checks = [
        path
        for path in named_by_verify
        if path not in existing or path in changed or not (is_test_file(path) and _cases(diffs.get(path, "")))
    ]
    return TestChanges(*(sorted(listed)[:_LISTED] for listed in (deleted, skips, config, changed, checks)))


def _changes_a_test(path: str, diff: str) -> bool:
    edits = _edits_in(diff)
    if is_test_file(path):
        return not edits or "\nold mode " in diff or any(map(_does_more_than_add, edits))
    # Rust keeps tests among the code.
    return path.endswith(".rs") and any(re.search(r"\bassert\w*!", line) for edit in edits for line in _lost_in(edit))


def _does_more_than_add(edit: _Edit) -> bool:
    """A `return` at the top of a test removes the rest of it."""
    before_anything_new = re.split(f"{_DEFINITION}|{_TEST_CASE}", "\n".join(edit.added))[0]
    new_lines = [line for line in before_anything_new.split("\n") if line not in edit.removed]
    return bool(_lost_in(edit) or re.search(_CUTS_SHORT, "\n".join(new_lines)))


def _lost_in(edit: _Edit) -> list[str]:
    """The lines that are gone, but for blank ones and imports that have only grown."""
    imported = {word for line in edit.added for word in re.findall(r"\w+", line)}
    return [
        line
        for line in Counter(edit.removed) - Counter(edit.added)
        if line and not (re.match(_IMPORT, line) and imported.issuperset(re.findall(r"\w+", line)))
    ]


def _edits_in(diff: str) -> list[_Edit]:
    lines = [line.rstrip() for line in diff.partition("\n@@")[2].split("\n") if not line.startswith("\\")]
    runs = (list(run) for is_edit, run in groupby(lines, lambda line: line.startswith(("+", "-"))) if is_edit)
    return [_Edit(*([line[1:] for line in run if line[0] == sign] for sign in "-+")) for run in runs]


def _cases(source: str) -> set[str]:
    return {"".join(groups) for groups in re.findall(_TEST_CASE, source)}
