"""Agent text in Markdown, where it must stay text: no tag, image, link or mention."""

from __future__ import annotations

import re

_CODE_OR_WORD = re.compile(r"(?<!\S)`([^`]+)`([.,:;)]*)(?!\S)|\S+")
_PLAIN_WORD = re.compile(r"(?!.*(?:://|www\.|:\S+:))(?:[^\W_]|[.,;:'\"()%/+=?…-])+")


def code(content: str) -> str:
    """Of one line."""
    ticks, pad = _ticks(content, 1), " " if "`" in content or not content else ""
    return f"{ticks}{pad}{content}{pad}{ticks}"


def fenced(content: str) -> str:
    fence, body = _ticks(content, 3), content.rstrip().lstrip("\n")
    return f"{fence}text\n{body}\n{fence}"


def prose(line: str) -> str:
    """For the middle of a line. Any word that could be markup becomes code, since a backslash stops no mention."""

    def inert(found: re.Match[str]) -> str:
        if found[1]:
            return code(found[1]) + found[2]
        if _PLAIN_WORD.fullmatch(found[0]):
            return found[0]
        word = found[0].lstrip("(").rstrip(".,:;)") or found[0]
        before, _, after = found[0].partition(word)
        return before + code(word) + after

    return _CODE_OR_WORD.sub(inert, line)


def _ticks(content: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", content))])
