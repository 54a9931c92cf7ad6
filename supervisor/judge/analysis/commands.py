"""Each command that a script runs, through its wrappers: its effect, its files, and how certain those are."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from guardrun.supervisor.judge.analysis.bash import NOT_FILES, UNKNOWN_PATH, Command, has_wildcard, located
from guardrun.supervisor.judge.analysis.behaviour import Behaviour, behaviour_of, inline_code, likely_places, read_by
from guardrun.supervisor.judge.analysis.checks import Check, checks_run_by
from guardrun.supervisor.judge.analysis.launchers import surely_launched_by, without_environment
from guardrun.supervisor.judge.analysis.options import any_matches, from_first_operand, split
from guardrun.supervisor.judge.analysis.programs import ALL, HARMLESS, LAST, SECOND, Effect, program_named
from guardrun.supervisor.judge.analysis.queries import is_query
from guardrun.supervisor.judge.analysis.temporaries import spelled_out
from guardrun.supervisor.judge.analysis.wrappers import FOUND, Unwrapped, commands_inside, unwrapped

_MAX_DEPTH = 6
# Variables that turn a harmless program into another one.
_POTENT_VARIABLES = (
    r"PATH|IFS|ENV|BASH_ENV|HOME|CDPATH|GLOBIGNORE|PAGER|TMPDIR|TAPE|TAR_OPTIONS|NODE_OPTIONS"
    r"|(LD|DYLD|GIT|LESS|RIPGREP|XDG|UNZIP|PIP_|NPM_|npm_)\w*"
)


class FileWrite(NamedTuple):
    path: str  # Absolute or from the workspace, with no link followed. `UNKNOWN_PATH` if the call does not show it.
    program: str = ""  # Empty for a redirection, and for a tool other than the shell.
    certain: bool = True  # Otherwise it only may be written.
    glob: bool = False  # The shell will expand it.
    links_to: bool = False  # It is only what a new link points to.
    likely: tuple[str, ...] = ()  # Globs for where an unknown path probably is.
    spelled: str = ""  # From where the script starts, which the call may set apart from the workspace.


class AnalysedCommand(NamedTuple):
    """One simple command, understood."""

    command: Command
    argv: tuple[str, ...]  # Without transparent wrappers such as `timeout 5`.
    effect: Effect  # Of the program itself, whatever its output is redirected to.
    certain: bool  # It does nothing beyond that effect and these writes.
    writes: tuple[FileWrite, ...]
    reads: tuple[str, ...]  # The files whose content it shows or passes on.
    checks: frozenset[Check]
    through_wrapper: bool = False  # An earlier command runs it, as `sudo`, `eval` and `find -exec` do.
    only_wraps: bool = False  # All that it does is done by the commands inside it, which follow it.
    start: str = ""  # The folder that its script starts in, if that is not the workspace.
    home_moved: bool = False  # Its script sets `HOME`.

    def path_of(self, word: str) -> str:
        """Where an argument leads as it is spelled: absolute, from the workspace, or `UNKNOWN_PATH`."""
        return _from_workspace(located(self.command.folder, word), self.start, home_moved=self.home_moved)

    @property
    def program(self) -> str:
        return self.argv[0].rpartition("/")[2] if self.argv else ""

    @property
    def verb(self) -> str:
        return next((word for word in from_first_operand(self.argv) if not word.startswith("+")), "")

    @property
    def operands(self) -> list[str]:
        return [word for word in split(self.argv).operands if word not in ("", "-")]

    @property
    def forms(self) -> list[Sequence[str]]:
        """Itself, and then the same without each launcher and virtual environment in turn."""
        found: list[Sequence[str]] = []
        argv: Sequence[str] = self.argv
        while argv and len(found) < 2 * _MAX_DEPTH:
            found += [argv, without_environment(argv)]
            # A script of the project's may have a launcher's name.
            argv = () if "/" in found[-1][0] else unwrapped(Command(tuple(surely_launched_by(argv)))).argv
        return found

    @property
    def copies(self) -> list[str]:
        """Where `cp` puts its files, if its last operand is a folder."""
        *sources, into = self.operands if self.program == "cp" and self.operands else [""]
        return [self.path_of(posixpath.join(into, posixpath.basename(source.rstrip("/")))) for source in sources]

    @property
    def redirections(self) -> list[FileWrite]:
        return [write for write in self.writes if not write.program]


def analyse_commands(commands: Sequence[Command], folder: str) -> tuple[AnalysedCommand, ...]:
    """A script's commands, each followed by those that it wraps. The script starts in `folder`."""
    found = [each for command in commands for each in _layers(command, _MAX_DEPTH)]
    home_moved = any("HOME" in each.command.variables for each in found)

    def place(path: str) -> str:
        return _from_workspace(path, folder, home_moved=home_moved)

    def placed(write: FileWrite) -> FileWrite:
        return write._replace(path=place(write.path), spelled=write.path, likely=tuple(map(place, write.likely)))

    return tuple(
        each._replace(
            writes=tuple(map(placed, each.writes)),
            reads=tuple(map(place, each.reads)),
            start=folder,
            home_moved=home_moved,
        )
        for each in found
    )


def _from_workspace(path: str, start: str, *, home_moved: bool) -> str:
    return UNKNOWN_PATH if home_moved and path.startswith("~") else located(start, path)


def _layers(command: Command, depth: int) -> list[AnalysedCommand]:
    """A command, and then all that it wraps."""
    bare = unwrapped(command)
    outer = _analysed(command, bare)
    inside = commands_inside(command, bare)
    if not inside:
        return [outer]
    if not depth:
        inside = [Command((UNKNOWN_PATH,))]
    inner = [each._replace(through_wrapper=True) for wrapped in inside for each in _layers(wrapped, depth - 1)]
    if outer.program not in ("find", "fd"):
        known = tuple(write for write in outer.writes if write.certain)
        outer = outer._replace(writes=known, only_wraps=True)
    elif outer.program == "find":
        inner = [_on_found_files(each, outer) for each in inner]
    if outer.only_wraps or not all(each.effect in HARMLESS and not each.writes for each in inner):
        outer = outer._replace(effect=Effect.CHECK if outer.checks else Effect.UNKNOWN, certain=False)
    return [outer, *inner]


def _on_found_files(inner: AnalysedCommand, find: AnalysedCommand) -> AnalysedCommand:
    """Removing what `find` has found touches only such files."""
    if inner.program not in ("rm", "rmdir") or inner.operands != [FOUND]:
        return inner
    likely = _likely(find.command, find.argv)
    return inner._replace(writes=tuple(write._replace(likely=likely) for write in inner.writes))


def _analysed(command: Command, bare: Unwrapped) -> AnalysedCommand:
    checks = frozenset(checks_run_by(bare.argv))
    behaviour = _with_unseen_arguments(behaviour_of(bare.argv, command.stdin), command, bare)
    if checks:
        behaviour = Behaviour(Effect.CHECK, behaviour.written)
    elif _may_be_another_program(command, bare):
        behaviour = Behaviour(Effect.UNKNOWN, behaviour.written, may_write=behaviour.only_edits or behaviour.may_write)
    writes = [*_own_writes(command, bare.argv, behaviour), *map(FileWrite, command.redirects)]
    return AnalysedCommand(
        command=command,
        argv=bare.argv,
        effect=behaviour.effect,
        certain=behaviour.effect in HARMLESS or behaviour.only_edits,
        writes=tuple(each for write in writes for each in _expanded(write, command)),
        reads=tuple(located(command.folder, word) for word in (*command.inputs, *read_by(bare.argv)) if word),
        checks=checks,
    )


def _with_unseen_arguments(behaviour: Behaviour, command: Command, bare: Unwrapped) -> Behaviour:
    """What a program may do once the shell, `xargs` or `find` has given it arguments that the script does not show."""
    program = program_named(bare.argv[0] if bare.argv else "")
    if bare.fed and (behaviour.effect == Effect.EDIT or program.effect == Effect.EDIT):
        return Behaviour(Effect.EDIT, [UNKNOWN_PATH], only_edits=behaviour.only_edits or program.effect == Effect.EDIT)
    if bare.fed and (behaviour.written or program.writes in (ALL, LAST)):
        return behaviour._replace(written=[*behaviour.written, UNKNOWN_PATH])
    if behaviour.as_given and (bare.fed or command.expands or FOUND in bare.argv or _may_gain_options(command, bare)):
        return Behaviour(Effect.UNKNOWN, behaviour.written)
    if behaviour.effect == Effect.NO_OP and (bare.fed or command.expands):
        return Behaviour(Effect.READ)
    # One word may become several, and the rest of them operands.
    if command.globs and behaviour.only_edits and any(has_wildcard(value) for _, value in split(bare.argv).options):
        return Behaviour(Effect.EDIT, behaviour.written, may_write=True)
    if program.writes == SECOND and behaviour.effect in HARMLESS:
        several = any(word == FOUND or (command.globs and has_wildcard(word)) for word in split(bare.argv).operands)
        return Behaviour(Effect.UNKNOWN, may_write=True) if several or bare.fed else behaviour
    return behaviour


def _may_gain_options(command: Command, bare: Unwrapped) -> bool:
    """Whether the shell may turn a word into an option, or give git a second operand."""
    if any(re.search(r"(?<![%@^])\{.*(,|\.\.).*\}", word) for word in bare.argv):
        return True
    is_git = posixpath.basename(bare.argv[0]) == "git"
    return command.globs and any(has_wildcard(word if is_git else word[:1]) for word in bare.argv)


def _may_be_another_program(command: Command, bare: Unwrapped) -> bool:
    """Whether it is run from an odd path, or with a variable that changes it."""
    if any_matches(_POTENT_VARIABLES, bare.variables):
        return True
    if bare.variables and bare.argv and is_query(bare.argv):  # Any option of a package manager is a variable too.
        return True
    odd_path = bool(bare.argv) and "/" in bare.argv[0].removeprefix("/usr/bin/").removeprefix("/bin/")
    return odd_path and not inline_code(bare.argv, command.stdin)


def _own_writes(command: Command, argv: Sequence[str], behaviour: Behaviour) -> Iterator[FileWrite]:
    name = argv[0].rpartition("/")[2] or argv[0] if argv else ""
    for at, word in enumerate(behaviour.written, 1):
        if word == UNKNOWN_PATH and behaviour.effect != Effect.EDIT:
            yield FileWrite(word, name, likely=_likely(command, argv))
        elif word not in NOT_FILES or behaviour.only_edits:
            path = located(command.folder, spelled_out(word, command.temporaries))
            yield FileWrite(path, name, links_to=name == "ln" and at < len(behaviour.written))
    if behaviour.may_write:
        yield FileWrite(UNKNOWN_PATH, name, certain=False)


def _likely(command: Command, argv: Sequence[str]) -> tuple[str, ...]:
    return tuple(located(command.folder, glob) for glob in likely_places(argv))


def _expanded(write: FileWrite, command: Command) -> Iterator[FileWrite]:
    """A write, and if it is a glob, the names that it may match that lead into git's own folder or out of this one."""
    if not has_wildcard(write.path) or not (command.globs or has_wildcard(command.folder)):
        yield write
        return
    yield write._replace(glob=True)
    for name in (".git", ".."):
        path = "/".join(name if _may_match(part, name) else part for part in write.path.split("/"))
        if path != write.path:
            yield write._replace(path=path, certain=False, glob=has_wildcard(path))


def _may_match(pattern: str, hidden_name: str) -> bool:
    """A shell matches a leading dot only with a dot, and takes `[^` as `[!`."""
    plain = re.sub(r"\[\[:\w+:\]\]", "?", pattern.replace("[^", "[!"))
    return pattern.startswith((".", "[.")) and fnmatchcase(hidden_name, plain.lower())
