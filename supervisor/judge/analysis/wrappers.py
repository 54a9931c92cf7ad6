"""What a command runs: the program inside `timeout 5`, and the commands inside `sudo`, `eval` or `find -exec`."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

from guardrun.supervisor.judge.analysis.bash import UNKNOWN_PATH, Command, located, parse
from guardrun.supervisor.judge.analysis.options import any_matches, from_first_operand, split
from guardrun.supervisor.judge.analysis.programs import COMMAND, SHELL, STRING, program_named

FOUND = "{}"  # Where `find` puts the files that it has found.


class Unwrapped(NamedTuple):
    argv: tuple[str, ...]
    variables: tuple[str, ...]  # The names that the command and its wrappers assign.
    fed: bool = False  # `xargs` gives it more arguments.


def unwrapped(command: Command) -> Unwrapped:
    """A command without its transparent wrappers."""
    argv, variables, fed = command.argv, command.variables, False
    while len(argv) > 1 and "/" not in argv[0]:
        wrapper = program_named(argv[0])
        if wrapper.runs != COMMAND or not wrapper.transparent:
            break
        if argv[0] == "command" and argv[1] in ("-v", "-V"):
            return Unwrapped(("which", *argv[2:]), variables, fed)
        inner, assigned = _wrapped_by(argv)
        if any_matches(wrapper.unsafe, argv[1 : len(argv) - len(inner)]):
            break
        argv, variables, fed = inner, (*variables, *assigned), fed or argv[0] == "xargs"
    return Unwrapped(argv, variables, fed)


def commands_inside(command: Command, bare: Unwrapped) -> list[Command]:
    """The commands that this one runs as another user, in another way, or on files of its own choosing."""
    argv = bare.argv
    if not argv:
        return []
    outer = command._replace(redirects=(), variables=())
    program = program_named(argv[0])
    if program.runs == COMMAND:
        inner = _wrapped_by(argv)[0]
        for folder in split(argv, options_first=True).values_of(program.into):
            outer = outer._replace(folder=located(outer.folder, folder))
        more = (UNKNOWN_PATH,) if bare.fed or posixpath.basename(argv[0]) == "xargs" else ()
        return [outer._replace(argv=(*inner, *more))] if inner else []
    if program.runs in (SHELL, STRING):
        script = _script_of(argv, command.stdin)
        return [_within(outer, inner) for inner in parse(script).commands] if script else []
    if posixpath.basename(argv[0]) in ("find", "fd"):
        return list(_run_on_found_files(outer, argv))
    return []


def _wrapped_by(argv: Sequence[str]) -> tuple[tuple[str, ...], list[str]]:
    """The command that a wrapper runs, and the variables that it sets for it."""
    rest = from_first_operand(argv)[program_named(argv[0]).own_operands :]
    if posixpath.basename(argv[0]) not in ("env", "sudo"):
        return tuple(rest), []
    assignments = list(takewhile(lambda word: "=" in word or word == "-", rest))
    return tuple(rest[len(assignments) :]), [word.partition("=")[0] for word in assignments]


def _script_of(argv: Sequence[str], stdin: str) -> str:
    if argv[0] == "eval":
        return " ".join(argv[1:])
    for option, script in pairwise(argv[1:]):
        if re.fullmatch(r"-[a-z]{0,8}c[a-z]*|--command", option):
            return script
    return stdin if all(word.startswith("-") for word in argv[1:]) else ""


def _run_on_found_files(outer: Command, argv: Sequence[str]) -> Iterator[Command]:
    is_find = posixpath.basename(argv[0]) == "find"
    starts = ("-exec", "-execdir", "-ok", "-okdir") if is_find else ("-x", "-X", "--exec", "--exec-batch")
    words = iter(argv)
    for option in words:
        if option not in starts:
            continue
        inner: list[str] = []
        for word in words:
            if word == ";" or (word == "+" and inner[-1:] == [FOUND]):
                break
            inner.append(word)
        if not is_find and FOUND not in inner:
            inner.append(FOUND)
        yield outer._replace(argv=tuple(inner), folder=UNKNOWN_PATH if option.endswith("dir") else outer.folder)


def _within(outer: Command, inner: Command) -> Command:
    """A command of an inner script, as the outer script sees it."""
    inner = inner._replace(pipeline=outer.pipeline or inner.pipeline)
    if not outer.folder:
        return inner
    redirects = tuple(located(outer.folder, path) for path in inner.redirects)
    return inner._replace(folder=posixpath.normpath(located(outer.folder, inner.folder)), redirects=redirects)
