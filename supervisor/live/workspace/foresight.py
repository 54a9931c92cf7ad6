"""The files that a call is about to create, change or remove, from what it names and what is on the disk."""

from __future__ import annotations

import contextlib
import filecmp
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from guardrun.supervisor.judge.analysis.bash import UNKNOWN_PATH, has_wildcard
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.analysis.commands import AnalysedCommand, FileWrite
from guardrun.supervisor.judge.analysis.options import any_matches
from guardrun.supervisor.resolving import glob_matches

_MAX_FILES = 20_000  # In one folder that is moved, copied or removed.
_GIT_LEAVES_FILES = r"--cached|--dry-run|-n"
_MAY_SKIP_FILES = r"-[a-zA-Z]*[nu][a-zA-Z]*|--(no-clobber|update.*)"


class Foresight:
    """What it cannot tell, it leaves out. Paths come out absolute, with links followed as the program would."""

    def __init__(self, workspace: str, restore: Callable[[str], str]) -> None:
        """`restore` takes the placeholders of secrets out of a path."""
        self._workspace, self._restore = workspace, restore

    def files_changed_by(self, analysis: CallAnalysis) -> list[str]:
        found = [] if analysis.commands else _written(self._named(analysis.writes))
        for command in analysis.commands:
            found += _written(self._named(command.redirections))
            with contextlib.suppress(OSError):
                found += self._changed_by_program(command)
        return found

    def _changed_by_program(self, command: AnalysedCommand) -> Iterable[str]:
        paths = self._named(write for write in command.writes if write.program)
        is_git = command.program == "git"
        if not paths or (is_git and any_matches(_GIT_LEAVES_FILES, command.argv)):
            return ()
        match command.verb if is_git else command.program:
            case "mkdir" | "rmdir":
                return ()
            case "rm" | "unlink":
                return [file for path in paths for file in _files_at(_entry(path))]
            case "touch":
                return _written(path for path in paths if not os.path.exists(path))
            case "chmod":
                return [path for path in _written(paths) if _flips_executable(command.operands[0], path)]
            case "sed" if "--follow-symlinks" not in command.argv:
                return [_entry(path) for path in paths if os.path.isfile(path)]
            case "mv" | "cp" | "ln" as program:
                return self._transferred(command, program, command.operands[1:] if is_git else command.operands)
        return _written(paths)

    def _transferred(self, command: AnalysedCommand, program: str, operands: Sequence[str]) -> Iterator[str]:
        spelled = [command.path_of(word) for word in operands]
        sources = [each for path in spelled[:-1] for each in self._on_disk(path, glob=command.command.globs)]
        if program == "mv":
            yield from (file for source in sources for file in _files_at(_entry(source)))
        targets = self._on_disk(spelled[-1], glob=command.command.globs)
        if len(spelled) < 2 or len(targets) != 1 or any_matches(_MAY_SKIP_FILES, command.argv):
            return
        land = os.path.realpath if program == "cp" else _entry
        if not sources:
            yield from (land(target) for target in targets if not os.path.isdir(target))
        for source in sources:
            target = targets[0]
            if os.path.isdir(target) and "-T" not in command.argv:
                target = os.path.join(target, os.path.basename(source.rstrip("/")))
            if program == "ln" or not os.path.isdir(source):
                pairs = [(source, target)]
            else:
                pairs = [(file, os.path.join(target, os.path.relpath(file, source))) for file in _files_at(source)]
            yield from (land(to) for file, to in pairs if program == "ln" or not _are_alike(file, to))

    def _named(self, writes: Iterable[FileWrite]) -> list[str]:
        known = (write for write in writes if write.certain and not write.links_to)
        return [path for write in known for path in self._on_disk(write.path, glob=write.glob)]

    def _on_disk(self, spelled: str, *, glob: bool) -> list[str]:
        if spelled == UNKNOWN_PATH or "\0" in spelled:
            return []
        path = os.path.expanduser(self._restore(spelled))
        found = glob_matches([path], self._workspace) if glob and has_wildcard(path) else [path]
        return [os.path.join(self._workspace, each) for each in found]


def _written(paths: Iterable[str]) -> list[str]:
    """A formatter that is given a folder may change nothing in it."""
    return [os.path.realpath(path) for path in paths if not os.path.isdir(path)]


def _entry(path: str) -> str:
    """A link itself, and not what it leads to."""
    folder, name = os.path.split(path)
    return os.path.realpath(path) if name in ("", ".", "..") else os.path.join(os.path.realpath(folder), name)


def _files_at(path: str) -> list[str]:
    if os.path.islink(path) or not os.path.isdir(path):
        return [path] if os.path.lexists(path) else []
    files = (os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)
    return list(islice(files, _MAX_FILES))


def _are_alike(source: str, target: str) -> bool:
    return os.path.isfile(source) and os.path.isfile(target) and filecmp.cmp(source, target, shallow=False)


def _flips_executable(mode: str, path: str) -> bool:
    """Of a file's permissions, only that bit counts as a change."""
    is_executable = bool(os.stat(path).st_mode & stat.S_IXUSR)
    if re.fullmatch(r"[0-7]+", mode):
        return bool(int(mode, 8) & stat.S_IXUSR) != is_executable
    found = re.fullmatch(r"(?:[go]*[ua][ugoa]*)?([+-])[rw]*x[rw]*", mode)
    return found is not None and (found[1] == "+") != is_executable
