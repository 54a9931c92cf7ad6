"""A script as lines and pipelines, which is how rules read it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise

from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.analysis.commands import AnalysedCommand
from guardrun.supervisor.judge.analysis.programs import BUT_FIRST, names, program_named

_TAKES_PROSE = names("git gh hg svn jj")
_PROSE_OPTIONS = names("-m -am --message --body --title --notes --grep")


def pipelines_of(call: CallAnalysis) -> list[list[AnalysedCommand]]:
    """Each pipeline's commands, with what a wrapper runs in place of the wrapper. A lone command is one too."""
    found: list[list[AnalysedCommand]] = []
    wrapped = False
    for command in call.commands:
        if not found or not (command.command.piped or wrapped):
            found.append([])
        wrapped = command.only_wraps
        if not wrapped:
            found[-1].append(command)
    return found


def lines_of(call: CallAnalysis) -> Iterator[str]:
    """What a user's rule is matched against: each command and pipeline, unquoted and without its prose."""
    for command in call.commands:
        yield _line(command)
        spelled = command.command.argv
        if command.argv != spelled:
            yield " ".join([*spelled[: len(spelled) - len(command.argv)], _line(command)])
    yield from (" | ".join(map(_line, pipeline)) for pipeline in pipelines_of(call) if len(pipeline) > 1)


def _line(command: AnalysedCommand) -> str:
    words = list(command.argv)
    if command.program in _TAKES_PROSE:
        words = [word for before, word in pairwise(["", *words]) if before not in _PROSE_OPTIONS]
    elif command.program in ("echo", "printf") or command.only_wraps:
        words = words[:1]
    elif program_named(command.program).reads == BUT_FIRST and command.operands:
        words.remove(command.operands[0])  # What it searches for.
    return re.sub(r"\s+", " ", " ".join([*words, *(f"> {path}" for path in command.command.redirects)]))
