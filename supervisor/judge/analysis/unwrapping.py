"""The commands that a script runs, seen through `sudo`, `eval`, `find -exec` and the like.

Approvals leave those wrappers on, and refuse them as unknown. Rules and modes have to look inside.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from guardrun.supervisor.judge.analysis.bash import UNKNOWN_PATH, Command, located, parse
from guardrun.supervisor.judge.analysis.checks import names
from guardrun.supervisor.judge.analysis.programs import AnalysedCommand, deed_of

SHELLS = names("sh bash zsh dash ksh fish ash")

_MAX_DEPTH = 6
_WRAPPERS = {  # Name: the options that take a value.
    "sudo": names("-u -g -h -p -C -D -R -T -U --user --group --host --prompt --chdir"),
    "doas": names("-u -C"),
    "pkexec": names("--user"),
    "env": names("-u -C --unset --chdir"),
    "nice": names("-n"),
    "ionice": names("-c -n"),
    "watch": names("-n"),
    **dict.fromkeys(("setsid", "busybox", "builtin", "nohup", "time"), frozenset[str]()),
}


@lru_cache(maxsize=4)
def all_deeds(source: str) -> tuple[AnalysedCommand, ...]:
    """A wrapper comes first, and what it runs comes after it."""
    return tuple(deed for command in parse(source).commands for deed in _layers(command, _MAX_DEPTH))


def only_wraps(deed: AnalysedCommand) -> bool:
    """Whether all that this does is done by the commands inside it."""
    return bool(_inside(deed) if deed.program in _WRAPPERS else _script_of(deed))


def _layers(command: Command, depth: int) -> Iterator[AnalysedCommand]:
    yield (deed := deed_of(command))
    for inner in _inside(deed):
        yield from _layers(inner, depth - 1) if depth else [deed_of(inner._replace(argv=(UNKNOWN_PATH,)))]


def _inside(deed: AnalysedCommand) -> list[Command]:
    program, arguments = deed.program, deed.argv[1:]
    outer = deed.command._replace(redirects=(), variables=())
    if program in _WRAPPERS:
        position = 0
        while position < len(arguments) and re.match(r"-|\w+=", arguments[position]):
            position += 2 if arguments[position] in _WRAPPERS[program] else 1
        return [outer._replace(argv=arguments[position:])] if arguments[position:] else []
    if program == "find":
        return [outer._replace(argv=argv) for argv in _executed_by_find(arguments)]
    script = _script_of(deed)
    return [_moved(command, outer.folder) for command in parse(script).commands] if script else []


def _script_of(deed: AnalysedCommand) -> str:
    if deed.program not in SHELLS and deed.program != "su":
        return " ".join(deed.argv[1:]) if deed.program == "eval" else ""
    for option, script in zip(deed.argv[1:], deed.argv[2:], strict=False):
        if re.fullmatch(r"-[a-z]{0,8}c[a-z]*|--command", option):
            return script
    return deed.command.stdin if all(word.startswith("-") for word in deed.argv[1:]) else ""


def _executed_by_find(arguments: Sequence[str]) -> Iterator[tuple[str, ...]]:
    for start, word in enumerate(arguments):
        if word in ("-exec", "-execdir"):
            end = next((at for at in range(start, len(arguments)) if arguments[at] in (";", "+")), len(arguments))
            yield tuple(arguments[start + 1 : end])


def _moved(command: Command, folder: str) -> Command:
    if not folder:
        return command
    redirects = tuple(located(folder, path) for path in command.redirects)
    return command._replace(folder=posixpath.normpath(located(folder, command.folder)), redirects=redirects)
