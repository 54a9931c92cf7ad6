"""The paths that a command may have been refused, going by what it printed. The kernel tells only the command."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from guardrun.drivers.events import ToolResult
from guardrun.reports.plain import printable
from guardrun.supervisor.judge.analysis.bash import UNKNOWN_PATH
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.analysis.programs import Effect
from guardrun.supervisor.live.confinement.levels import Level
from guardrun.supervisor.live.confinement.policy import Access

_REFUSED_WRITE = {
    # Node.js makes a missing folder's parents, and then reports only that they are still missing.
    Level.MOUNTS: r"read-?only file ?system|EROFS|resource busy|EBUSY|ENOENT.*mkdir",
    Level.LANDLOCK: r"permission denied|EACCES|cross-device link",
    Level.SEATBELT: r"operation not permitted|EPERM",
}
_REFUSED_READ = r"permission denied|EACCES|operation not permitted|EPERM|no such file|ENOENT|only add regular files"
_QUOTED, _ABSOLUTE, _BARE = (
    r"(?<!\w)['\"\u2018`]([^'\"\u2019`]+)['\"\u2019`]",
    r"(?<![\w.~/])(/[^:'\"(]*)",
    r"([^\s:'\"`]+): ",
)
_FAILURE_AT_A_PATH = r"(?i)(?:fail|cannot|could not|unable).*[/'\u2018`]"
_ABOUT_A_FILE = r"(?i)touch|cannot create [/.]|sh: (line )?\d*:? ?/|\bopen\b|(config|temporary|regular) file"
_ABOUT_A_FOLDER = r"(?i)mkdir|create (\w+ ){0,2}dir"
_BY_GIT_IN_THE_TREE = r"^(error|warning): unable to (unlink|create file)"  # It names those from the repository's root.
_LINES_BEFORE = 3  # Some programs name the path first, and the cause in a later line.
_SCANNED, _LONGEST_LINE, _MAX_COMPLAINTS, _MAX_FOLDERS = 2**16, 2000, 20, 5


class Suspect(NamedTuple):
    paths: list[str]  # At most one of them was refused. The likeliest is first.
    wanted: Access
    is_folder: bool | None = None  # None if the complaint does not say.
    stopped_git: bool = False  # Git was changing the working tree, and has left it half changed.


def suspects_in(call: CallAnalysis, result: ToolResult, level: Level) -> list[Suspect]:
    may_write = bool(call.writes) or call.effect not in (Effect.READ, Effect.SEARCH)
    suspects = list(complaints(result.output, level, _folders_of(call), may_write=may_write))
    if result.ok is False and not suspects:  # It may complain in another language, but will still name the file.
        said = result.output[-_SCANNED:]
        named = [(path, Access.READ) for path in call.reads] + [(path, Access.WRITE) for path in call.written_paths]
        for path, wanted in named[:_MAX_COMPLAINTS]:
            if posixpath.basename(path.rstrip("/")) in said or (wanted is Access.READ and not call.commands):
                suspects.append(Suspect([path], wanted, is_folder=bool(call.running(("mkdir",)))))
    elif result.ok is False:
        suspects += [Suspect([path], Access.READ) for path in call.reads[:_MAX_COMPLAINTS] if not call.commands]
    return suspects


def complaints(
    output: str, level: Level, folders: Sequence[str] = (".",), *, may_write: bool = True
) -> Iterator[Suspect]:
    """A relative path is tried in each of the `folders`."""
    text = output if len(output) <= 2 * _SCANNED else f"{output[:_SCANNED]}\n{output[-_SCANNED:]}"
    kinds = [(_REFUSED_WRITE[level], Access.WRITE)] if may_write else []
    for words, wanted in [*kinds, (_REFUSED_READ, Access.READ)]:
        for line in _lines_about(words, text):
            stopped_git = bool(re.match(_BY_GIT_IN_THE_TREE, line))
            named = _paths_in(line)
            paths = named if stopped_git else [posixpath.join(folder, path) for path in named for folder in folders]
            if paths:
                yield Suspect(paths, wanted, False if stopped_git else _is_about_a_folder(line), stopped_git)


def _is_about_a_folder(line: str) -> bool | None:
    if re.search(_ABOUT_A_FOLDER, line):
        return True
    return False if re.search(_ABOUT_A_FILE, line) else None


def _lines_about(words: str, text: str) -> Iterator[str]:
    if not re.search(words, text, re.IGNORECASE):
        return
    lines = [line[:_LONGEST_LINE] for line in printable(text).split("\n")]
    numbers = [number for number, line in enumerate(lines) if re.search(words, line, re.IGNORECASE)]
    for number in numbers[:_MAX_COMPLAINTS]:
        yield lines[number]
        if not re.search("[/'\u2018`]", lines[number]):
            earlier = lines[max(number - _LINES_BEFORE, 0) : number]
            yield from [line for line in earlier if re.search(_FAILURE_AT_A_PATH, line)][-1:]


def _paths_in(line: str) -> list[str]:
    """The last first. What begins the line is the program that complains."""
    named = [match for match in re.finditer(f"{_QUOTED}|{_ABSOLUTE}|{_BARE}", line) if match.start() > 0]
    quoted = [match[1] for match in named if match[1]]
    absolute = [match[2].rstrip(" .,") for match in named if match[2]]
    bare = [match[3] for match in named[-1:] if match[3]]
    return (quoted or absolute or bare)[::-1]


def _folders_of(call: CallAnalysis) -> list[str]:
    """Those that its commands ran in, the last first."""
    folders = []
    for command in reversed(call.commands):
        moves = command.program == "git" and command.argv[1:2] == ("-C",) and len(command.argv) > 2
        folders.append(command.path_of(command.argv[2] if moves else "."))
    return [folder for folder in dict.fromkeys([*folders, "."]) if folder != UNKNOWN_PATH][:_MAX_FOLDERS]
