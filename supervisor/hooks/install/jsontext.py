"""Adding to and taking from JSON text, comments and all, so that every other byte stays as it is."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

_STRING = r'"(?:[^"\\]|\\.)*"'
_COMMENT = r"//[^\r\n]*|/\*[\s\S]*?\*/"
_TOKEN = rf"{_STRING}|[{{}}\[\],:]|[^\s{{}}\[\],:]+"

Path = Sequence[str | int]


class _Item(NamedTuple):
    start: int  # Of its key, if it has one.
    opens: int
    end: int
    items: dict[str | int, _Item]


def loads(source: str, *, comments: bool = True) -> Any:
    return json.loads(_blanked(source) if comments else source)


def add(source: str, path: Path, value: object, key: str | None = None) -> str:
    """Make `value` the last of the list at `path`, or with a `key` the last member of the object there."""
    holder, newline = _find(source, path), "\r\n" if "\r\n" in source else "\n"
    label = "" if key is None else f"{json.dumps(key)}: "
    last = max(holder.items.values(), default=None)
    close = holder.end - 1
    cut = len(source[:close].rstrip())
    if last and "\n" not in source[holder.opens : close]:
        return f"{source[: last.end]}, {label}{json.dumps(value)}{source[last.end :]}"
    unit, outer = _indent_unit(source), _indent_at(source, holder.opens)
    indent = _indent_at(source, last.start) if last else outer + unit
    added = f"\n{label}{json.dumps(value, indent=unit)}".replace("\n", newline + indent)
    if last:
        return f"{source[: last.end]},{source[last.end : cut]}{added}{source[cut:]}"
    return source[:cut] + added + (source[cut:] if "\n" in source[cut:close] else newline + outer + source[close:])


def remove(source: str, path: Path) -> str:
    holder, blanked = _find(source, path[:-1]), _blanked(source)
    item = holder.items[path[-1]]
    start = len(source[: item.start].rstrip())
    if blanked[start - 1] == " " and not source[item.end :].lstrip(", \t").startswith(("\r", "\n")):
        start = item.start  # The line before ends in a comment, which would swallow what follows.
    before, after = len(blanked[: item.start].rstrip()) - 1, len(blanked) - len(blanked[item.end :].lstrip())
    if blanked[before] == ",":
        return source[:before] + source[before + 1 : start] + source[item.end :]
    if blanked[after] == ",":
        return source[:start] + source[item.end : after] + source[after + 1 :]
    inside = source[holder.opens + 1 : start] + source[item.end : after]
    return source[: holder.opens + 1] + (inside if inside.strip() else "") + source[after:]


def _blanked(source: str) -> str:
    """The text with spaces for its comments, so that positions stay the same."""

    def blank(found: re.Match[str]) -> str:
        return found[0] if found[0].startswith('"') else re.sub(r"[^\r\n]", " ", found[0])

    return re.sub(f"{_STRING}|{_COMMENT}", blank, source)


def _find(source: str, path: Path) -> _Item:
    tokens = re.finditer(_TOKEN, _blanked(source))
    first = next(tokens)
    item = _item(first.start(), first, tokens)
    for step in path:
        item = item.items[step]
    return item


def _item(start: int, first: re.Match[str], tokens: Iterator[re.Match[str]]) -> _Item:
    items: dict[str | int, _Item] = {}
    token = first
    while first[0] in ("{", "[") and (token := next(tokens))[0] not in ("}", "]"):
        if token[0] != "," and first[0] == "{":
            next(tokens)  # The colon.
            items[json.loads(token[0])] = _item(token.start(), next(tokens), tokens)
        elif token[0] != ",":
            items[len(items)] = _item(token.start(), token, tokens)
    return _Item(start, first.start(), token.end(), items)


def _indent_at(source: str, position: int) -> str:
    line = source[source.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _indent_unit(source: str) -> str:
    found = re.search(r'^([ \t]+)"', source, re.MULTILINE)
    return found[1] if found else "  "
