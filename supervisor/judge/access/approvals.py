"""Approvals: whether a call may run, by its effect. In doubt it may not."""

import posixpath
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

from guardrun.drivers.events import Kind, ToolCall
from guardrun.supervisor.judge.analysis.arguments import command_of, folder_of, hides_paths, is_clipped, paths_of
from guardrun.supervisor.judge.analysis.bash import UNKNOWN_PATH, located, parse
from guardrun.supervisor.judge.analysis.programs import HARMLESS, AnalysedCommand, Effect, deeds_of

CARRY_ON = "Do not look for a way around this. Do what you can without it, and say what you could not do."


class Permissions(NamedTuple):
    approve: str = "all"  # none, edits or all.
    allow: tuple[str, ...] = ()  # Globs of shell commands.
    workspace: str = ""  # Absolute, with links followed.
    attended: bool = False  # A person runs the session, and answers its questions.

    @property
    def read_only(self) -> bool:
        return self.approve == "none" and not self.allow


def written_paths(call: ToolCall) -> list[str]:
    """The paths that a call is known to write to, absolute or from the workspace, with nothing resolved."""
    if call.kind == Kind.EDIT:
        return paths_of(call)
    paths = (path for deed in deeds_of(command_of(call) or "") for path in _writes(call, deed))
    return [path for path in dict.fromkeys(paths) if path != UNKNOWN_PATH]


def refusal(call: ToolCall, permissions: Permissions, resolved: Mapping[str, str]) -> str | None:
    """Why the call may not run, in words for the model; None if it may."""
    if call.kind == Kind.QUESTION and not permissions.attended:
        return "nobody is here to answer. Decide for yourself, go on, and state your assumption in your final message."
    if call.escapes and not permissions.attended:
        return "this would start work that guard cannot supervise. Do the same in the foreground."
    if permissions.approve == "all":
        return None
    objection = _objection(call, permissions, resolved)
    return objection and f"{objection} {CARRY_ON}"


def _objection(call: ToolCall, permissions: Permissions, resolved: Mapping[str, str]) -> str | None:
    if (call.kind == Kind.EDIT and hides_paths(call)) or is_clipped(command_of(call) or ""):
        return "this is too long for guard to see all of it, so it needs `--approve all`. Smaller pieces may pass."
    if call.kind == Kind.EDIT:
        return _to_writing(paths_of(call) or [UNKNOWN_PATH], permissions, resolved)
    if call.kind == Kind.OTHER:
        return f"the effect of {call.tool} is unknown, so it needs `--approve all`."
    command = command_of(call)
    if command is None and call.kind != Kind.SHELL:
        return None
    if command is None or parse(command).broken:
        return "guard cannot tell what this command does, so it needs `--approve all`. A simpler form may pass."
    objections = (_to_deed(call, deed, permissions, resolved) for deed in deeds_of(command))
    return next(filter(None, objections), None)


def _to_deed(
    call: ToolCall, deed: AnalysedCommand, permissions: Permissions, resolved: Mapping[str, str]
) -> str | None:
    if matches_command(deed, permissions.allow):  # That covers what the program does, not where its output goes.
        return _to_writing(_writes(call, deed._replace(paths=())), permissions, resolved)
    if deed.program in ("rm", "mv") and _takes_workspace(call, deed, permissions, resolved):
        return "this would remove the workspace itself, so it needs `--approve all`."
    if deed.effect in HARMLESS or (deed.effect == Effect.EDIT and deed.paths):
        return _to_writing(_writes(call, deed), permissions, resolved)
    if not deed.argv:
        return f"setting {', '.join(deed.command.variables)} needs `--approve all`."
    shown = " ".join(" ".join(deed.argv).split())[:80]
    glob = deed.argv[0] + (" *" if deed.argv[1:] else "")
    return f"`{shown}` is not approved in this run. It needs `--allow '{glob}'` or `--approve all`."


def _takes_workspace(
    call: ToolCall, deed: AnalysedCommand, permissions: Permissions, resolved: Mapping[str, str]
) -> bool:
    taken = _writes(call, deed._replace(paths=deed.paths[:-1]) if deed.program == "mv" else deed)
    return any(within_workspace(resolved.get(path, path), permissions.workspace) == "" for path in taken)


def matches_command(deed: AnalysedCommand, globs: Iterable[str]) -> bool:
    spellings = {" ".join(deed.argv), " ".join(deed.command.argv)}
    # `pytest *` also means a bare `pytest`.
    return any(fnmatchcase(line, glob) or f"{line} *" == glob for glob in globs for line in spellings)


def _writes(call: ToolCall, deed: AnalysedCommand) -> list[str]:
    return [located(folder_of(call.args), path) for path in deed.writes]


def _to_writing(paths: list[str], permissions: Permissions, resolved: Mapping[str, str]) -> str | None:
    if paths and permissions.approve != "edits":
        return "this run may not change files. That needs `--approve edits` or `--approve all`."
    for path in paths:
        if path == UNKNOWN_PATH:
            return "guard cannot tell which file this writes, so it needs `--approve all`. A literal path may pass."
        inside = within_workspace(resolved.get(path, path), permissions.workspace)
        if inside is None:
            return f"{path} is outside the workspace. Writing there needs `--approve all`."
        if ".git" in inside.lower().split("/"):
            return f"{path} belongs to git itself. Writing there needs `--approve all`."
    return None


def within_workspace(path: str, workspace: str) -> str | None:
    """The path from the workspace's root, or None if it leads elsewhere."""
    root = posixpath.normpath(workspace or "/<workspace>").rstrip("/") + "/"
    full = posixpath.normpath(posixpath.join(root, path)) + "/"
    return full[len(root) : -1] if full.startswith(root) and not path.startswith("~") else None
