"""What makes a call the same as another, with everything taken out that changes without meaning.

The digests are stored, so what goes into them must not change.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from guardrun.supervisor.judge.digests import digest

WORD = re.compile(r"[^\W_]+")

_MAX_CHARACTERS = 16_000  # Of a call's text, when it is split into words.
_LABEL_LENGTH = 80


class Identity(NamedTuple):
    label: str  # How messages name the call.
    text: str  # What exemption patterns are matched against.
    paths: tuple[str, ...]  # The files that it is about, as it spells them: those that it edits, or else reads.
    key: int  # Equal for the same call.
    shape: int  # Equal for calls that differ only in case, spacing, punctuation or order.
    inverse: int  # The key of the edit that this one would undo, or 0.
    words: tuple[str, ...]
    core: int = 0  # Equal for one command whatever its output is piped through, and for updates of one plan.

    @property
    def target(self) -> int:
        """Equal for the same file; 0 if it names none."""
        return digest(self.paths[0]) if self.paths else 0


def identify(
    tool: str, arguments: list[tuple[str, str]], *, label: str, text: str, paths: Sequence[str], edits: bool
) -> Identity:
    values = " ".join(value for _, value in arguments)
    words = WORD.findall(values[:_MAX_CHARACTERS].lower())
    plain_tool = re.sub(r"[^a-z]|v?\d+$|s$", "", tool.lower())
    # Flags and operands may be reordered freely. Reordered code is different code.
    ordered = words if edits else sorted(words)
    swapped = [(_opposite(key), value) for key, value in arguments]
    return Identity(
        label=_shortened(label),
        text=text,
        paths=tuple(paths),
        key=_key(tool, arguments),
        shape=digest(plain_tool, *ordered, values[_MAX_CHARACTERS:]),
        inverse=_key(tool, swapped) if edits and swapped != arguments else 0,
        words=tuple(dict.fromkeys(_edit_words(values) if edits else words)),
    )


def _shortened(label: str) -> str:
    label = " ".join(label[: 4 * _LABEL_LENGTH].split())
    return label if len(label) <= _LABEL_LENGTH else label[: _LABEL_LENGTH - 3] + "..."


def _edit_words(text: str) -> list[str]:
    """Where an edit lands is not what it says, so line ranges go. Other numbers count, with the word before them."""
    words = WORD.findall(re.sub(r"\b\d+:\d+\b", "", text[:_MAX_CHARACTERS].lower()))
    return [f"{before} {word}" if word.isdigit() else word for before, word in zip(["", *words], words, strict=False)]


def _key(tool: str, arguments: list[tuple[str, str]]) -> int:
    return digest(tool, *(f"{key}={value}" for key, value in sorted(arguments, key=lambda pair: pair[0])))


def _opposite(key: str) -> str:
    return {"old": "new", "new": "old"}.get(key[:3], key[:3]) + key[3:]
