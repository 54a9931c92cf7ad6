"""What a call is for: whether it changes the work itself, or only prepares, asks or tries something out."""

import posixpath
import re
from collections.abc import Container
from enum import StrEnum
from typing import NamedTuple

from guardrun.supervisor.judge.analysis.arguments import leaves
from guardrun.supervisor.judge.analysis.bash import UNKNOWN_PATH
from guardrun.supervisor.judge.analysis.behaviour import writes_files
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.analysis.commands import AnalysedCommand, FileWrite
from guardrun.supervisor.judge.analysis.paths import TEMPORARY_FOLDERS, is_test_file, is_within, within_workspace
from guardrun.supervisor.judge.analysis.programs import CODE, RUNNING, SHELL, Effect, names, program_named
from guardrun.supervisor.judge.gate.files import is_inert, is_named_as_throwaway
from guardrun.supervisor.judge.progress.convergence.inline import inline_code
from guardrun.supervisor.judge.progress.convergence.task import understood

_PAST = names("log show blame annotate reflog bisect rev-list shortlog whatchanged cat-file ls-tree fetch merge-base")
_REVISION = r"(?:[0-9a-f]{7,40}|HEAD[~^]|v?\d+\.\d+)\S*"
_SHIPPING = names("commit push merge rebase cherry-pick revert am")
_PACKAGE_MANAGERS = r"pip[\d.]*|uv|poetry|pdm|conda|mamba|npm|yarn|pnpm|bun|bundle|gem|cargo|go|composer|apk|apt.*"
_INSTALLING = names("add ci download get reinstall require sync update upgrade")
_TIDYING = names("rm rmdir mkdir touch chmod")
_TRIAL_NAME = r"(?i)(check|test|quick|simple|minimal|inspect|explore|experiment|investigate)([-_.\d].*)?"
_SUMMARY_NAME = r"(?i).*(summary|notes|verification|validation|checklist|complete|final|explanation).*"
_DOCUMENT = r"(?i).*(\.(md|rst|adoc)|readme|changelog|changes|license|\.txt)"
_DEBUG_OUTPUT = r"""(?i)(print|puts|log|echo|dump)\w{0,8}!?[ (]{1,3}(?:stderr\W{1,3})?f?["'`]\W{0,8}debug\b"""
_SOURCE_FOLDER = r"/(src|lib|pkg|cmd|internal|packages)/"


class Purpose(StrEnum):
    """From the weightiest to the lightest. These are stored."""

    SOURCE = "source"  # It changes the work itself.
    DELIVERY = "delivery"  # A commit or a document: work that no check can see.
    INSTALL = "install"
    PROBE = "probe"  # It runs throwaway code.
    TEST = "test"  # It changes a test.
    HISTORY = "history"
    SCRATCH = "scratch"  # It changes only what will be thrown away, or sets work aside.
    REVIEW = "review"  # It looks at the agent's own changes.
    NONE = ""


class Workspace(NamedTuple):
    """What is known of the files, beyond the call."""

    root: str  # Empty where a recording does not say.
    own_files: Container[str]  # Those that the agent wrote whole.
    is_watched: bool  # A journal will say what a command has changed.
    task: str

    def is_temporary(self, path: str) -> bool:
        if not any(is_within(path, folder) for folder in TEMPORARY_FOLDERS):
            return False
        if self.root and within_workspace(path, self.root) is not None:
            return False
        # A file that was already there, further down, is more likely part of a checkout.
        is_folder = "." not in posixpath.basename(path)
        return is_folder or path in self.own_files or posixpath.dirname(path) in TEMPORARY_FOLDERS

    def is_throwaway(self, path: str) -> bool:
        if posixpath.basename(path) in self.task:
            return False
        return self.is_temporary(path) or (self._is_loose(path) and is_named_as_throwaway(path))

    def is_trial(self, path: str) -> bool:
        """Whether this is a script for trying something out, if it is run by itself."""
        name = posixpath.basename(path)
        by_name = self._is_loose(path) and name not in self.task and re.fullmatch(_TRIAL_NAME, name[:200])
        return self.is_throwaway(path) or bool(by_name)

    def _is_loose(self, path: str) -> bool:
        """Whether the agent left it where scripts are left. Among the modules, `verify.ts` is one of them."""
        if path not in self.own_files or understood(self.task).wants_a_script:
            return False
        inside = within_workspace(path, self.root) if self.root else None
        if inside is None:
            return is_test_file(path) or not re.search(_SOURCE_FOLDER, f"/{path}")
        return is_test_file(path) or posixpath.dirname(inside) in ("", "tmp", "scratch")


class Intent(NamedTuple):
    purpose: Purpose = Purpose.NONE  # The weightiest of its commands'.
    explains_changes: bool = False  # What it writes is known, so a change in the workspace after it is no news.


def intent_of(call: CallAnalysis, workspace: Workspace) -> Intent:
    by_command = [(command, _of_command(command, call.source, workspace)) for command in call.commands]
    if call.commands:
        found = {each for _, purposes in by_command for each in purposes}
    else:
        found = {_of_write(write, workspace) for write in call.writes if write.certain}
    if call.effect == Effect.WAIT:  # Code that looks at a job after a `sleep` is a poll.
        found.discard(Purpose.PROBE)
    if Purpose.SOURCE in found and _only_adds_debug_output(call):
        found = {*found, Purpose.SCRATCH} - {Purpose.SOURCE}
    may_write_more = writes_files(call.source) or any(
        command.effect in (Effect.UNKNOWN, Effect.EDIT) and not command.only_wraps and Purpose.NONE in purposes
        for command, purposes in by_command
    )
    is_known = bool(found & {Purpose.TEST, Purpose.SCRATCH, Purpose.HISTORY, Purpose.INSTALL}) and not may_write_more
    weightiest = next((purpose for purpose in Purpose if purpose in found), Purpose.NONE)
    return Intent(weightiest, explains_changes=weightiest is Purpose.SOURCE or is_known)


def _of_command(command: AnalysedCommand, script: str, workspace: Workspace) -> list[Purpose]:
    if command.program == "git":
        return [_of_git(command)]
    if _installs(command):
        return [Purpose.INSTALL]
    code = inline_code(command, script) if command.effect in (Effect.UNKNOWN, Effect.EDIT) else ""
    if code and (command.effect == Effect.UNKNOWN or writes_files(code)):  # `perl -pi -e` is an edit like any other.
        if _may_patch(code):
            return [Purpose.NONE if workspace.is_watched else Purpose.SOURCE]
        is_filter = command.command.piped and code != script
        return [Purpose.NONE if is_filter else Purpose.PROBE]
    if command.effect in RUNNING:  # What it writes is its output.
        return [Purpose.PROBE if _runs_a_trial(command, workspace) else Purpose.NONE]
    if command.program in _TIDYING:
        return [_of_tidying(command, workspace)]
    return [_of_write(write, workspace) for write in command.writes if write.certain]


def _of_write(write: FileWrite, workspace: Workspace) -> Purpose:
    path, name = write.path, posixpath.basename(write.path)[:200]
    if path == UNKNOWN_PATH:
        return Purpose.SOURCE
    if workspace.is_throwaway(path):
        return Purpose.SCRATCH
    if is_test_file(path):
        return Purpose.TEST
    if workspace.is_trial(path):
        return Purpose.SCRATCH
    if not is_inert(path):
        return Purpose.SOURCE
    is_summary = path in workspace.own_files and name not in workspace.task and re.fullmatch(_SUMMARY_NAME, name)
    return Purpose.DELIVERY if re.fullmatch(_DOCUMENT, name) and not is_summary else Purpose.SCRATCH


def _of_tidying(command: AnalysedCommand, workspace: Workspace) -> Purpose:
    """Removing one of the project's own files is a change. A folder is more often a cache or a build."""
    removed = [write for write in command.writes if command.program == "rm" and write.path not in workspace.own_files]
    if any(
        "." in posixpath.basename(each.path)[1:] and _of_write(each, workspace) is Purpose.SOURCE for each in removed
    ):
        return Purpose.NONE if workspace.is_watched else Purpose.SOURCE
    return Purpose.SCRATCH


def _of_git(command: AnalysedCommand) -> Purpose:
    verb = command.verb
    if verb in _SHIPPING:
        return Purpose.DELIVERY
    if verb in ("apply", "mv", "rm"):
        return Purpose.SOURCE
    names_a_revision = any(re.fullmatch(_REVISION, word) for word in command.operands[1:])
    if verb in _PAST or (names_a_revision and verb in ("diff", "checkout", "switch", "grep", "tag", "branch")):
        return Purpose.HISTORY
    if verb in ("diff", "status"):
        return Purpose.REVIEW
    return Purpose.SCRATCH if command.effect == Effect.EDIT else Purpose.NONE


def _installs(command: AnalysedCommand) -> bool:
    if command.effect != Effect.UNKNOWN or command.only_wraps:
        return False
    if "install" in command.argv[1:5]:
        return True
    return command.verb in _INSTALLING and re.fullmatch(_PACKAGE_MANAGERS, command.program) is not None


def _may_patch(code: str) -> bool:
    """Whether code that writes files may be editing the source. A probe writes what it needs, and prints."""
    if not writes_files(code) or re.search(r"tempfile|mkdtemp|tmpdir|/tmp/", code):
        return False
    return (
        re.search(r"\.replace\(|re\.subn?\(|\.(read|(safe_)?load)\w*\(|readFile", code) is not None
        or "print" not in code
    )


def _runs_a_trial(command: AnalysedCommand, workspace: Workspace) -> bool:
    words = [word for word in command.argv[:6] if len(word) < 300]
    files = [command.path_of(word) for word in words if re.search(r"\.\w+(::\S+)?$|^/tmp/|^\./", word)]
    if command.checks and not any(map(_takes_a_script, command.argv[:1])):
        return bool(files) and all(map(workspace.is_throwaway, files))
    is_module = "-m" in command.argv[:3]  # `python -m pytest test_a.py` runs it as one of the project's tests.
    return any(map(workspace.is_throwaway if is_module else workspace.is_trial, files[:2]))


def _takes_a_script(program: str) -> bool:
    return program_named(program).runs in (CODE, SHELL)


def _only_adds_debug_output(call: CallAnalysis) -> bool:
    texts = [(key, value) for key, value in leaves(call.call.args) if "debug" in value.lower()]
    is_small = all(value.count("\n") < 20 for _, value in texts)
    marks = {key.startswith("old") for key, value in texts if re.search(_DEBUG_OUTPUT, value)}
    return is_small and marks == {False}
