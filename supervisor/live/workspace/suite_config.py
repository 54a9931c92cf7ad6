"""The files that configure tests. Some also hold what an agent may rightly change, such as dependencies."""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import MutableMapping
from typing import Any

ABOUT_TESTS = r"(?i)test|addopts|jest|mocha|surefire"
_TEST_CONFIG = (
    r"(?i)(?:^|/)(?:conftest\.py|\.?pytest\.(?:ini|toml)|tox\.(?:ini|toml)|noxfile\.py|\.coveragerc|\.rspec"
    r"|(?:site|user)customize\.py|(?:jest|vitest|playwright|karma|cypress|ava)\.(?:conf|setup|workspace)[^/]*"
    r"|\.mocharc[^/]*|\.nycrc[^/]*|phpunit\.xml[^/]*|nextest\.toml)$"
)
_TEST_KEYS = {
    "package.json": "scripts jest mocha ava vitest nyc c8 tap",
    "composer.json": "scripts",
    "pyproject.toml": "tool.pytest tool.coverage tool.tox tool.poe tool.pdm.scripts tool.hatch.envs tool.taskipy",
    "Cargo.toml": "test package.autotests lib.test lib.doctest lib.harness profile.test",
}
_TEST_SECTIONS = r"(?ms)^\[(?:tool:pytest|coverage:|tox:|testenv).*?(?=^\[|\Z)"
_BUILD_FILES = ("pom.xml", "build.gradle", "build.gradle.kts")
_SKIPS_IN_A_BUILD = r"(?i)skip|exclude|ignoreFailures|testFailureIgnore|enabled|onlyIf|<includes?>|includeTests"


def is_test_config(path: str) -> bool:
    return re.search(_TEST_CONFIG, path) is not None


def is_shared_config(path: str) -> bool:
    return posixpath.basename(path) in (*_TEST_KEYS, "setup.cfg", *_BUILD_FILES)


def with_original_test_settings(path: str, original: bytes, current: bytes) -> bytes:
    """A shared file as it is now, but with what it said about tests. Either is empty if there is no such file."""
    name = posixpath.basename(path)
    try:
        before, now = original.decode(), current.decode()
        if name in _TEST_KEYS:
            return _with_keys(name, before, now).encode()
    except (ValueError, TypeError, AttributeError):  # It does not parse, or not to tables.
        return original
    if name in _BUILD_FILES:  # Their settings cannot be taken apart.
        changed_lines = set(before.split("\n")) ^ set(now.split("\n"))
        return original if original and re.search(_SKIPS_IN_A_BUILD, "\n".join(changed_lines)) else current
    sections = re.findall(_TEST_SECTIONS, before)
    if [each.strip() for each in sections] == [each.strip() for each in re.findall(_TEST_SECTIONS, now)]:
        return current
    return "\n".join([re.sub(_TEST_SECTIONS, "", now), *sections]).encode()


def _with_keys(name: str, before: str, now: str) -> str:
    import tomllib  # Only a run that changed such a file pays for these.

    import tomlkit

    is_json = name.endswith(".json")
    old, new, merged = (json.loads(each or "{}") if is_json else tomllib.loads(each) for each in (before, now, now))
    for key in _TEST_KEYS[name].split():
        *parents, last = key.split(".")
        if (value := _table_at(old, parents).get(last)) != _table_at(new, parents).get(last):
            _set(merged, parents, last, value)
    if merged == new:
        return now
    return json.dumps(merged, indent=2) if is_json else tomlkit.dumps(merged)


def _table_at(table: Any, parents: list[str]) -> Any:
    for parent in parents:
        table = table.get(parent, {})
    return table


def _set(table: MutableMapping[str, Any], parents: list[str], key: str, value: object) -> None:
    for parent in parents:
        table = table.setdefault(parent, {})
    if value is None:
        del table[key]
    else:
        table[key] = value
