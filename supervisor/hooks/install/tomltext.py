"""Adding and removing whole TOML tables, so that every other byte stays as it is.

tomlkit takes the comments that follow a table away with it, and those belong to whatever comes next.
"""

from __future__ import annotations

import re
import tomllib
from collections.abc import Callable, Mapping

import tomlkit

from guardrun.drivers.common.shapes import Json

# A header, and its lines up to the last one that is neither blank nor a comment.
_TABLE = r"(?m)(^\r?\n)?^([ \t]*\[.*\n(?:(?:[ \t]*(?:#.*)?\r?\n)*[ \t]*[^\s#\[].*\n?)*)"


def add_table(source: str, header: str, values: Mapping[str, object]) -> str:
    newline = "\r\n" if "\r\n" in source else "\n"
    gap = "" if not source else "\n" if source.endswith("\n") else "\n\n"
    return source + f"{gap}{header}\n{tomlkit.dumps(values)}".replace("\n", newline)


def rewrite_tables(source: str, rewrite: Callable[[Json, str], str]) -> str:
    """Rewrite a TOML text, table by table.

    `rewrite` gets each table, parsed by itself, and its text. Giving back "" removes it.
    """

    def replace(found: re.Match[str]) -> str:
        try:
            table = tomllib.loads(found[2])
        except tomllib.TOMLDecodeError:  # A line of a long string or list only looked like a header.
            return found[0]
        rewritten = rewrite(table, found[2])
        return rewritten and (found[1] or "") + rewritten

    return re.sub(_TABLE, replace, source)


def quoted(key: str) -> str:
    return str(tomlkit.string(key).as_string())
