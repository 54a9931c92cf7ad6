"""Approvals: whether a call may run, by its effect. In doubt it may not."""

import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from guardrun.drivers.events import Kind
from guardrun.supervisor.judge.analysis.bash import UNKNOWN_PATH
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.analysis.commands import AnalysedCommand, FileWrite
from guardrun.supervisor.judge.analysis.paths import covers, within_workspace

CARRY_ON = "Do not look for a way around this. Do what you can without it, and say what you could not do."


class Permissions(NamedTuple):
    approve: str = "all"  # none, edits or all.
    allow: tuple[str, ...] = ()  # Globs of shell commands.
    workspace: str = ""  # Absolute, with links followed.
    attended: bool = False  # A person runs the session, and answers its questions.

    @property
    def read_only(self) -> bool:
        return self.approve == "none" and not self.allow


def refusal(analysis: CallAnalysis, permissions: Permissions, resolved: Mapping[str, str]) -> str | None:
    """Why the call may not run, in words for the model; None if it may."""
    if analysis.call.kind == Kind.QUESTION and not permissions.attended:
        return "nobody is here to answer. Decide for yourself, go on, and state your assumption in your final message."
    if analysis.call.escapes and not permissions.attended:
        return "this would start work that guard cannot supervise. Do the same in the foreground."
    if permissions.approve == "all":
        return None
    objection = _objection(analysis, permissions, resolved)
    return objection and f"{objection} {CARRY_ON}"


def matches_command(command: AnalysedCommand, globs: Iterable[str]) -> bool:
    spellings = {" ".join(command.argv), " ".join(command.command.argv)}
    # `pytest *` also means a bare `pytest`.
    return any(fnmatchcase(line, glob) or f"{line} *" == glob for glob in globs for line in spellings)


def _objection(analysis: CallAnalysis, permissions: Permissions, resolved: Mapping[str, str]) -> str | None:
    if analysis.failed:
        return "guard could not tell what this call does."
    if analysis.clipped:
        return "this is too long for guard to see all of it, so it needs `--approve all`. Smaller pieces may pass."
    if analysis.call.kind == Kind.EDIT:
        return _to_writing(analysis.writes, permissions, resolved)
    if analysis.call.kind == Kind.OTHER:
        return f"the effect of {analysis.call.tool} is unknown, so it needs `--approve all`."
    if analysis.unreadable:
        return "guard cannot tell what this command does, so it needs `--approve all`. A simpler form may pass."
    # A wrapper is certain only if all that it runs is harmless, and to allow one is to allow what it runs.
    objections = (_to_command(command, permissions, resolved) for command in analysis.direct_commands)
    return next(filter(None, objections), None)


def _to_command(command: AnalysedCommand, permissions: Permissions, resolved: Mapping[str, str]) -> str | None:
    if matches_command(command, permissions.allow):  # That covers what the program does, not where its output goes.
        return _to_writing(command.redirections, permissions, resolved)
    if command.certain and _takes_workspace(command, permissions.workspace, resolved):
        return "this would remove the workspace itself, so it needs `--approve all`."
    if command.certain:
        return _to_writing(command.writes, permissions, resolved)
    if not command.argv:
        return f"setting {', '.join(command.command.variables)} needs `--approve all`."
    shown = " ".join(" ".join(command.argv).split())[:80]
    glob = command.argv[0] + (" *" if command.argv[1:] else "")
    return f"`{shown}` is not approved in this run. It needs `--allow '{glob}'` or `--approve all`."


def _takes_workspace(command: AnalysedCommand, workspace: str, resolved: Mapping[str, str]) -> bool:
    """Whether a command removes or moves the workspace, or removes all that is in it."""
    taken = [write for write in command.writes if write.program in ("rm", "mv")]
    for write in taken[:-1] if command.program == "mv" else taken:
        inside = within_workspace(resolved.get(write.path, write.path), workspace)
        if inside == "" or (inside and write.glob and command.program == "rm" and _matches_any_name(inside)):
            return True
    return False


def _matches_any_name(glob: str) -> bool:
    if re.search(r"\*\.(\[[^!^]|\?+$)", glob):  # `*.[oa]` chooses by extension.
        return False
    return "*" in glob and not re.sub(r"\[.*?\]+", "", glob).strip("*?./")


def _to_writing(writes: Sequence[FileWrite], permissions: Permissions, resolved: Mapping[str, str]) -> str | None:
    if writes and permissions.approve != "edits":
        return "this run may not change files. That needs `--approve edits` or `--approve all`."
    for path in (path for write in writes for path in _paths_of(write, resolved)):
        if path == UNKNOWN_PATH:
            return "guard cannot tell which file this writes, so it needs `--approve all`. A literal path may pass."
        inside = within_workspace(resolved.get(path, path), permissions.workspace)
        if inside is None:
            return f"{path} is outside the workspace. Writing there needs `--approve all`."
        if ".git" in inside.lower().split("/"):
            return f"{path} belongs to git itself. Writing there needs `--approve all`."
    return None


def _paths_of(write: FileWrite, resolved: Mapping[str, str]) -> list[str]:
    """A write's path, and for a glob the matches that were found to lead elsewhere."""
    return [write.path, *(path for path in resolved if write.glob and covers(write.path, path))]
