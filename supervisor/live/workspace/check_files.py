"""The files that a `--verify` command names, itself or through the scripts and recipes that it runs."""

from __future__ import annotations

import contextlib
import json
import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase

from guardrun.drivers.common.shapes import obj, text
from guardrun.supervisor.judge.analysis.bash import UNKNOWN_PATH, parse
from guardrun.supervisor.judge.analysis.checks import Check
from guardrun.supervisor.judge.analysis.commands import AnalysedCommand, analyse_commands
from guardrun.supervisor.judge.analysis.options import from_first_operand
from guardrun.supervisor.judge.analysis.programs import CODE, SHELL, SOURCED, program_named

_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_READ_BY_RUNNERS = {
    "make gmake": _MAKEFILES,
    "npm npx yarn pnpm bun": ("package.json", ".npmrc"),
    "just": ("justfile", "Justfile", ".justfile"),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
    "rake": ("Rakefile",),
    "composer": ("composer.json",),
    "deno": ("deno.json", "deno.jsonc"),
    "mise": ("mise.toml", ".mise.toml"),
    "nx": ("nx.json",),
    "turbo": ("turbo.json",),
}
_RUNNER_FILES = {name: files for names, files in _READ_BY_RUNNERS.items() for name in names.split()}
_FOLDER_OPTIONS = ("-C", "--directory", "--prefix", "--cwd", "--dir")
_CONFIG_OPTIONS = r"-[cf]|--(\w+-)?(config|rcfile|file|makefile|justfile)(-\w+)?"
_COMPARERS = ("diff", "cmp")
_READ_OUTPUT = (*_COMPARERS, "grep", "test", "[")
_CHECK_NAME = r"(?i)(?<![a-z])(?:run)?(?:(?:test|check|spec)s?|verify|lint|smoke|e2e|expected|golden|ci)(?![a-z])"
_SUITE_FOLDERS = ("checks", "e2e", "smoke", "integration", "acceptance")  # Any other may also hold the code.
_MAX_SCRIPT = 100_000


class CheckFiles:
    """Paths are from the workspace. `original` gives a file's text at the start of the run, or None."""

    def __init__(self, verify: str, workspace: str, original: Callable[[str], str | None]) -> None:
        self._workspace, self._original = workspace, original
        self._named: set[str] = set()
        self._parts: set[str] = set()
        self._folders: set[str] = set()
        self._runner_files: set[str] = set()
        self._followed: set[str] = set()
        self._read_script(verify, "", is_top=True)

    def names(self, path: str) -> bool:
        return self.is_part(path) or _is_among(path, self._named)

    def is_part(self, path: str) -> bool:
        """Whether it does the checking. What is only checked, as in `mypy app.py`, is the agent's to change."""
        in_folder = any(path.startswith(f"{folder}/") for folder in self._folders)
        return in_folder or self.configures_runner(path) or _is_among(path, self._parts)

    def configures_runner(self, path: str) -> bool:
        return path in self._runner_files

    def selects(self, path: str) -> bool:
        """Whether the command spells out this very file or folder, and so would miss it."""
        return path in self._parts or path in self._named

    def _read_script(self, source: str, folder: str, *, is_top: bool) -> None:
        commands = analyse_commands(parse(source[:_MAX_SCRIPT]).commands, folder)
        # In `python app.py | diff - expected`, and deeper down, the program that is run may be the work itself.
        runs_only_checks = is_top and not any(command.program in _READ_OUTPUT for command in commands)
        for command in commands:
            if is_top:
                self._named.update(self._paths(command, [*_values(command.argv), *command.command.inputs]))
            self._read_command(command, runs_only_checks=runs_only_checks)

    def _read_command(self, command: AnalysedCommand, *, runs_only_checks: bool) -> None:
        words = command.argv
        for script in self._paths(command, _scripts_run_by(command)):
            if runs_only_checks or re.search(_CHECK_NAME, script):
                self._add_script(script, command)
        if command.checks or command.program in _RUNNER_FILES:
            self._parts.update(self._paths(command, _values_of(words, _CONFIG_OPTIONS)))
        if command.program in _COMPARERS:
            self._parts.update(path for path in self._paths(command, command.operands) if re.search(_CHECK_NAME, path))
        if Check.TEST in command.checks:
            given = self._paths(command, [word.partition("::")[0] for word in words[1:] if not word.startswith("-")])
            tests = [path for path in given if re.search(_CHECK_NAME, posixpath.basename(path))]
            self._parts.update(tests, map(_as_module, tests if "unittest" in words else ()))
            self._folders.update(path for path in given if posixpath.basename(path) in _SUITE_FOLDERS)
        if command.program in _RUNNER_FILES:
            self._add_runner(command)

    def _add_script(self, script: str, command: AnalysedCommand) -> None:
        self._parts.add(script)
        source = self._unread(script)
        if program_named(command.program).runs in (SHELL, SOURCED) or re.match(r"#!.*sh\b", source):
            self._read_script(source, command.path_of("."), is_top=False)

    def _add_runner(self, command: AnalysedCommand) -> None:
        folder = next(_values_of(command.argv, "|".join(_FOLDER_OPTIONS)), ".")
        files = self._paths(command, [posixpath.join(folder, name) for name in _RUNNER_FILES[command.program]])
        self._runner_files.update(files)
        if _RUNNER_FILES[command.program] == _MAKEFILES:
            files += self._paths(command, _values_of(command.argv, _CONFIG_OPTIONS))
        for path in files:
            self._read_recipes(path, command.path_of(folder))

    def _read_recipes(self, path: str, folder: str) -> None:
        source = self._unread(path)
        for recipe in _recipes_in(path, source):
            self._read_script(recipe, folder, is_top=False)
        for line in re.findall(r"(?m)^-?include +(.+)", source):
            for included in (posixpath.normpath(posixpath.join(folder, name)) for name in line.split()):
                if included.endswith(".mk"):
                    self._parts.add(included)
                    self._read_recipes(included, folder)

    def _unread(self, path: str) -> str:
        """Its text, the first time. Scripts may run each other."""
        if path in self._followed:
            return ""
        self._followed.add(path)
        return self._original(path) or ""

    def _paths(self, command: AnalysedCommand, words: Iterable[str]) -> list[str]:
        spelled = (command.path_of(re.sub(r"^\$(PWD|\{PWD\})/", "", word)) for word in words if word)
        known = (path for path in spelled if path != UNKNOWN_PATH)
        return [os.path.relpath(os.path.join(self._workspace, path), self._workspace) for path in known]


def _scripts_run_by(command: AnalysedCommand) -> list[str]:
    words = list(command.argv)
    if words and (verbs := program_named(words[0]).launches.split()) and command.verb in verbs:
        words = from_first_operand([words[0], *from_first_operand(words)[1:]])
    if not words:
        return []
    if program_named(words[0]).runs not in (CODE, SHELL, SOURCED):
        return words[:1] if "/" in words[0] or "." in words[0] else []
    rest = from_first_operand(words)
    options = words[1 : len(words) - len(rest)]
    if not rest or "--check" in options or "-c" in options:
        return []
    return [_as_module(rest[0])] if "-m" in options else rest[:1]


def _as_module(name: str) -> str:
    return f"{name.replace('.', '/')}.py"


def _recipes_in(path: str, source: str) -> list[str]:
    """The shell commands in a runner's file."""
    if not path.endswith(".json"):
        return re.findall(r"(?m)^[ \t]+[@+-]*(.+)", source[:_MAX_SCRIPT].replace("$(MAKE)", "make"))
    with contextlib.suppress(ValueError):
        return [text(script) for script in obj(obj(json.loads(source)).get("scripts")).values()]
    return []


def _values(words: Iterable[str]) -> list[str]:
    return [word.rpartition("=")[2].partition("::")[0] for word in words]


def _values_of(words: Iterable[str], options: str) -> Iterator[str]:
    rest = iter(words)
    for word in rest:
        option, has_value, value = word.partition("=")
        if re.fullmatch(options, option):
            yield value if has_value else next(rest, "")


def _is_among(path: str, globs: Iterable[str]) -> bool:
    return any(path == glob or (path.count("/") == glob.count("/") and fnmatchcase(path, glob)) for glob in globs)
