"""Telling a command's options from its operands, by its row in the table of programs."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from guardrun.supervisor.judge.analysis.programs import Utility, program_named


class Arguments(NamedTuple):
    options: list[tuple[str, str]]  # Each with its value, or with "".
    operands: list[str]

    def values_of(self, listed: str) -> list[str]:
        wanted = listed.split()
        return [value for option, value in self.options if option in wanted]

    def has(self, listed: str) -> bool:
        return bool(self.values_of(listed))


def split(argv: Sequence[str], *, options_first: bool = False) -> Arguments:
    """The options and operands that follow a program's name."""
    program = program_named(argv[0] if argv else "")
    valued = f"{program.valued} {program.outputs} {program.into}".split()
    found = Arguments([], [])
    words = iter(argv[1:])
    for word in words:
        if word == "--":
            found.operands.extend(words)
        elif word.startswith("-") and word != "-":
            found.options.extend(_options_in(word, words, valued, program))
        else:
            found.operands.append(word)
            if options_first or program.options_first:
                found.operands.extend(words)
    return found


def from_first_operand(argv: Sequence[str]) -> list[str]:
    """What follows a program's own options: its verb, script or command, with the arguments of that."""
    return split(argv, options_first=True).operands


def any_matches(pattern: str, words: Iterable[str]) -> bool:
    """Whether a pattern matches the whole of some word. An empty one matches none."""
    return bool(pattern) and any(re.fullmatch(pattern, word) for word in words)


def _options_in(word: str, rest: Iterator[str], valued: list[str], program: Utility) -> Iterator[tuple[str, str]]:
    """The options in one word. The last may take the next word out of `rest`."""
    if word in valued:
        yield word, next(rest, "")
    elif word.startswith("--") or not program.bundles:
        option, _, value = word.partition("=")
        yield option, value
    else:
        for at, letter in enumerate(word[1:], 2):
            if f"-{letter}" in valued:
                yield f"-{letter}", word[at:] or next(rest, "")
                return
            yield f"-{letter}", ""
