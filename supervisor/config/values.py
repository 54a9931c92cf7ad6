"""Checking one key and its value, wherever they came from."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

from guardrun.reports.endings import UsageError
from guardrun.supervisor.config import tables
from guardrun.supervisor.config.keys import DEFAULTS, KEYS

_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def snake_case(spelling: str) -> str:
    """`maxRepeats`, `max-repeats` and `MAX_REPEATS` all name `max_repeats`."""
    return re.sub(r"[-\s]", "_", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", spelling.strip())).lower()


def key_named(spelling: str, source: str, also: Iterable[str] = ()) -> str:
    """The key that a spelling names. `also` are other words that a misspelling may have meant."""
    name = snake_case(spelling)
    if name not in KEYS:
        hint = suggestion(name, [*KEYS, *also]) or "`guard config show` lists the keys."
        raise UsageError(f"{source}: unknown key {spelling!r}. {hint}")
    return name


def checked(name: str, value: object, where: str) -> Any:
    """The value in the key's own type. Text is converted, since variables and quoted numbers are text."""
    if name in tables.CHECKS:
        return tables.CHECKS[name](_json(value) if isinstance(value, str) else value, where)
    default = DEFAULTS[name]
    if isinstance(default, bool):
        return truth(value, where)
    if isinstance(default, int | float):
        return _number(name, value, where)
    if isinstance(default, tuple):
        return tuple(_text(name, item, where) for item in _items(value, where))
    if isinstance(default, dict):
        table = _json(value) if isinstance(value, str) else value
        if not isinstance(table, Mapping):
            raise _wrong(where, "a table", value)
        if known := KEYS[name].counts_by:
            return {
                _one_of(known, key, f"{where}: each key"): _number(name, table[key], f"{where}.{key}") for key in table
            }
        return {str(key): _text(name, item, f"{where}.{key}") for key, item in table.items()}
    return _text(name, value, where)


def truth(value: object, where: str) -> bool:
    if (found := _BOOLEANS.get(str(value).strip().lower())) is None:
        raise _wrong(where, "true or false", value)
    return found


def _number(name: str, value: object, where: str) -> float:
    whole, minimum = isinstance(DEFAULTS[name], int | dict), KEYS[name].minimum
    maximum = KEYS[name].maximum
    try:
        number = float(str(value))
    except ValueError:
        number = math.nan
    if not minimum <= number <= maximum or (whole and not number.is_integer()):
        span = f"from {minimum:g} to {maximum:g}" if maximum <= 100 else f"{minimum:g} or more"
        raise _wrong(where, f"a {'whole ' if whole else ''}number, {span}", value)
    return int(number) if whole else number


def _items(value: object, where: str) -> list[object]:
    if isinstance(value, str):
        value = listed if isinstance(listed := _json(value), list) else filter(None, map(str.strip, value.split("\n")))
    if isinstance(value, Mapping) or not isinstance(value, Iterable):
        raise _wrong(where, "a list of strings", value)
    return list(value)


def _text(name: str, value: object, where: str) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise UsageError(f"{where} must be a string.") if KEYS[name].secret else _wrong(where, "a string", value)
    if name.endswith("_url"):
        value = value.strip()  # A secret is often stored with its newline.
    if name in ("writable", "hide", "pass_env") and not value.strip():  # As an unset shell variable gives.
        raise UsageError(f"{where} has an empty value. Give one, or leave it out.")
    if name == "mode":
        return value.strip().lower()
    if name == "write_floor":
        return tables.glob(value, where)
    if choices := KEYS[name].choices:
        return _one_of(choices, value, where)
    if name.endswith("_patterns"):
        try:
            re.compile(value)
        except re.error as error:
            raise UsageError(f"{where}: {value!r} is not a regular expression ({error}). Correct it.") from None
    if name.endswith("_url") and value and not re.match(r"https?://[^/\s]", value):
        raise UsageError(f"{where} must start with http:// or https://.")
    return value


def _one_of(choices: tuple[str, ...], value: str, where: str) -> str:
    choice = value.strip().lower().replace("-", "_")
    if choice not in choices:
        raise _wrong(where, "one of " + ", ".join(choices), value, suggestion(choice, choices))
    return choice


def _json(source: str) -> object:
    try:
        return json.loads(source)
    except (ValueError, RecursionError):
        return None


def _wrong(where: str, expected: str, value: object, hint: str = "") -> UsageError:
    shown = f"{value:g}" if isinstance(value, float) else repr(value)[:80]
    return UsageError(f"{where} must be {expected}, not {shown}. {hint}".strip())


def suggestion(word: str, known: Iterable[str]) -> str:
    import difflib  # Only a mistake pays for it.

    close = difflib.get_close_matches(word, list(known), n=1)
    return f"Did you mean {close[0]!r}?" if close else ""
