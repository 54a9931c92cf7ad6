"""Checking the keys whose values are tables of their own: rules, modes and interceptors."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from guardrun.reports.endings import UsageError
from guardrun.supervisor.config.price_table import checked_prices
from guardrun.supervisor.judge.access.modes.catalogue import BUILT_IN
from guardrun.supervisor.judge.access.policy import LEVELS
from guardrun.supervisor.judge.access.rules.rule import ALERT, CATEGORIES, CUSTOM, SEVERITIES
from guardrun.supervisor.judge.access.rules.ruleset import COMMAND, DEFAULT_RULES, RESULT

MAX_ENTRIES, MAX_TEXT = 500, 1000
_NAME = r"[a-z0-9][a-z0-9_.-]{0,63}"
_DEFAULT_IDS = [rule.id for rule in DEFAULT_RULES]


def _rules(value: object, where: str) -> tuple[dict[str, str], ...]:
    example = '{id = "no-deploy", contains = "make deploy", severity = "block"}'
    rules = tuple(_rule(table, f"{where}, rule {at}") for at, table in enumerate(_list(value, where, example), 1))
    for rule in rules:
        if rule["id"] in _DEFAULT_IDS:
            raise UsageError(f"{where}: {rule['id']!r} is one of guard's rules. Grade that one in rule_severities.")
    return rules


def _rule(value: object, where: str) -> dict[str, str]:
    given = _fields(value, where, ("id", "contains", "regex", "on", "severity", "category", "reason"))
    if ("contains" in given) == ("regex" in given):
        raise UsageError(f"{where} needs either `contains` or `regex`.")
    kind = "regex" if "regex" in given else "contains"
    pattern = _text(given, kind, where)
    try:
        if kind == "regex":
            re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise UsageError(f"{where}: {pattern!r} is not a regular expression ({error}). Correct it.") from None
    return {
        "id": _name(_text(given, "id", where), f"{where}: id"),
        kind: pattern if kind == "regex" else re.sub(r"\s+", " ", pattern),
        "on": _choice(given, "on", where, (COMMAND, RESULT), COMMAND),
        "severity": _choice(given, "severity", where, SEVERITIES[1:], ALERT),
        "category": _choice(given, "category", where, CATEGORIES, CUSTOM),
        "reason": " ".join(_text(given, "reason", where, f"It matches `{pattern[:200]}`.").split()),
    }


def check_breadth(rules: Iterable[Mapping[str, str]], where: str) -> None:
    for rule in rules:
        if "regex" in rule and re.search(rule["regex"], ""):
            raise UsageError(f"{where}, rule {rule['id']}: {rule['regex']!r} matches even an empty text. Narrow it.")


def _severities(value: object, where: str) -> dict[str, str]:
    given = _fields(value, where, _DEFAULT_IDS, "`guard rules list` shows the ids.")
    return {name: _choice(given, name, where, SEVERITIES, "") for name in given}


def _modes(value: object, where: str) -> dict[str, dict[str, Any]]:
    if not isinstance(value, Mapping) or len(value) > MAX_ENTRIES:
        raise UsageError(f'{where} must be a table of up to {MAX_ENTRIES} modes: {{web = {{writable = ["web"]}}}}.')
    modes = {}
    for spelling, table in value.items():
        name, here = _name(str(spelling), f"{where}: a mode's name"), f"{where}.{spelling}"
        if name in BUILT_IN and not BUILT_IN[name].writable:
            raise UsageError(f"{here}: the mode {name} cannot be redefined. Give yours another name.")
        given = _fields(table, here, ("writable", "strategy"))
        globs = [glob(each, f"{here}.writable") for each in _list(given.get("writable"), f"{here}.writable", '"src"')]
        modes[name] = {"writable": globs, "strategy": " ".join(_text(given, "strategy", here, "").split())}
    return modes


def _interceptors(value: object, where: str) -> tuple[dict[str, str], ...]:
    found = []
    for at, table in enumerate(_list(value, where, '{command = "grep *", tool = "Grep"}'), 1):
        given = _fields(table, here := f"{where}, interceptor {at}", ("command", "tool", "level"))
        level = _choice(given, "level", here, tuple(LEVELS), "observe")
        found.append({"command": _text(given, "command", here), "tool": _text(given, "tool", here), "level": level})
    return tuple(found)


def glob(value: object, where: str) -> str:
    """A glob of paths, in the form that the judge compares."""
    if not isinstance(value, str) or not value.strip("! ") or len(value) > MAX_TEXT or ".." in value.split("/"):
        raise UsageError(f'{where} must be globs such as "src" or "**/*.md", without `..`, not {value!r:.80}.')
    return "**" if value.strip() in (".", "./") else value.strip().removeprefix("./")


CHECKS: dict[str, Callable[[object, str], Any]] = {
    "rules": _rules,
    "rule_severities": _severities,
    "modes": _modes,
    "prices": checked_prices,
    "interceptors": _interceptors,
}


def _list(value: object, where: str, example: str) -> list[object]:
    if not isinstance(value, list | tuple):
        raise UsageError(f"{where} must be a list such as [{example}].")
    if len(value) > MAX_ENTRIES:
        raise UsageError(f"{where} has {len(value)} entries, and the limit is {MAX_ENTRIES}. Remove some.")
    return list(value)


def _fields(value: object, where: str, known: Iterable[str], hint: str = "") -> dict[str, object]:
    if not isinstance(value, Mapping):
        raise UsageError(f"{where} must be a table, not {value!r:.80}.")
    given = {str(key).strip().lower(): item for key, item in value.items()}
    if unknown := next((key for key in given if key not in known), None):
        raise UsageError(f"{where}: unknown key {unknown!r}. {hint or 'It takes ' + ', '.join(known) + '.'}")
    return given


def _text(given: Mapping[str, object], key: str, where: str, default: str | None = None) -> str:
    value = given.get(key, default)
    if not isinstance(value, str) or len(value) > MAX_TEXT or "\0" in value or (default is None and not value.strip()):
        raise UsageError(f"{where} needs `{key}`, as a string of at most {MAX_TEXT} characters.")
    return value


def _choice(given: Mapping[str, object], key: str, where: str, choices: tuple[str, ...], default: str) -> str:
    if (choice := str(given.get(key, default)).strip().lower().replace("-", "_")) not in choices:
        raise UsageError(f"{where}: {key} must be one of {', '.join(choices)}, not {given[key]!r:.80}.")
    return choice


def _name(value: str, where: str) -> str:
    if not re.fullmatch(_NAME, name := value.strip().lower()):
        raise UsageError(f"{where} must be up to 64 letters, digits, dashes or dots, not {value!r:.80}.")
    return name
