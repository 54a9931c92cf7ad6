"""What the globs of `--allow` match, and the narrowest one for a command."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from itertools import takewhile

from guardrun.supervisor.judge.analysis.commands import AnalysedCommand
from guardrun.supervisor.judge.analysis.options import from_first_operand
from guardrun.supervisor.judge.analysis.programs import CODE, COMMAND, NONE, Effect, names, program_named

_PLAIN_WORD = r"[\w@%+=:,./~-]{1,120}"
_MAX_WORDS = 12
_VERB = r"[a-z][-a-z\d:_]*"
_TWO_VERBS = names("gh glab aws gcloud az")
_GROUPS = names("run run-script exec dlx pip compose stash remote submodule worktree mod")  # A second verb follows.


def matches_command(command: AnalysedCommand, globs: Iterable[str]) -> bool:
    """Whether a glob matches it as it is written."""
    return _matches([command.argv, command.command.argv], globs)


def allows_command(command: AnalysedCommand, globs: Sequence[str]) -> bool:
    """Whether a glob matches it, or what it launches."""
    return bool(globs) and _matches([command.command.argv, *command.forms], globs)


def allows_tool(tool: str, globs: Iterable[str]) -> bool:
    """A wildcard counts only in what is plainly an MCP tool's name, so that `*` and `git*` stay globs of commands."""
    return any(glob == tool or (re.match(r"mcp_|[-\w.]+__", glob) and fnmatchcase(tool, glob)) for glob in globs)


def glob_for(command: AnalysedCommand) -> str | None:
    """The glob for this command with any arguments after its verbs or script; None if no glob is narrow."""
    if command.program in ("find", "fd"):  # `find *` looks like a search, and would let it run any program.
        return None
    # A test runner or a linter is the same under any launcher. `build` may be a script's name.
    is_runner = bool(command.checks) and program_named(command.forms[-1][0]).checks not in ("", "build")
    argv = command.forms[-1] if is_runner else command.argv
    words = list(takewhile(lambda word: re.fullmatch(_PLAIN_WORD, word), argv[: _naming_words(argv)]))
    if len(argv) == 1 and words and program_named(argv[0]).runs:  # It takes its code from its input.
        return argv[0]
    return " ".join([*words, "*"]) if words else None


def _matches(forms: Iterable[Sequence[str]], globs: Iterable[str]) -> bool:
    lines = {" ".join(argv) for argv in forms}
    # `pytest *` also means a bare `pytest`.
    return any(fnmatchcase(line, glob) or f"{line} *" == glob for glob in globs for line in lines)


def _naming_words(argv: Sequence[str]) -> int:
    """How many of a command's first words say what it does."""
    rest = from_first_operand(argv)
    if not rest:
        return 1
    program, before = program_named(argv[0]), len(argv) - len(rest)
    if program.runs == COMMAND or (program.runs == CODE and argv[before - 1] == "-m"):
        return before + _naming_words(rest[:_MAX_WORDS])
    if program.runs and not program.tasks.stop:
        is_inline = argv[before - 1] in ("-c", "-e")
        return before if is_inline else before + 1
    takes_files = (program.checks and program.tasks == NONE) or program.effect == Effect.EDIT or program.reads != NONE
    if takes_files or not re.fullmatch(_VERB, rest[0]):
        return 1
    if rest[0] in program.launches.split():
        return len(argv) - len(from_first_operand([argv[0], *rest[1:]])) + 1
    has_second = (argv[0] in _TWO_VERBS or rest[0] in _GROUPS) and len(rest) > 1 and re.fullmatch(_VERB, rest[1])
    return before + (2 if has_second else 1)
