"""Approvals: whether a call may run, by its effect. In doubt it may not."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from guardrun.drivers.events import Kind
from guardrun.reports.plain import listed
from guardrun.supervisor.judge.access import grants
from guardrun.supervisor.judge.access.globs import allows_command, allows_tool, glob_for
from guardrun.supervisor.judge.access.grants import EDITS, EVERYTHING, WORKSPACE, Grant
from guardrun.supervisor.judge.access.modes.limits import narrowest_opening
from guardrun.supervisor.judge.access.scratch import is_scratch, is_temporary, rests_on_unsure_cd
from guardrun.supervisor.judge.access.writable import lifts
from guardrun.supervisor.judge.analysis.bash import UNKNOWN_PATH
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.analysis.commands import AnalysedCommand, FileWrite
from guardrun.supervisor.judge.analysis.launchers import activates_environment
from guardrun.supervisor.judge.analysis.paths import Places, covers, is_within, within_workspace
from guardrun.supervisor.judge.analysis.programs import TOOL, program_named
from guardrun.supervisor.judge.analysis.queries import is_project_query, is_query

_OTHERWISE = "If none of that will do, go on without it, and say what you could not do."
_GLOBS_TOLD = 20


class Permissions(NamedTuple):
    approve: str = "all"  # none, edits or all.
    allow: tuple[str, ...] = ()  # Globs of shell commands, and names of tools.
    workspace: str = ""  # Absolute, with links followed.
    attended: bool = False  # A person runs the session, and answers its questions.
    writable: tuple[str, ...] = ()  # Paths outside the workspace that edits may change too.

    @property
    def read_only(self) -> bool:
        return self.approve == "none" and not self.allow


class Refusal(NamedTuple):
    reason: str  # In words for the model, which can set no flag.
    grant: Grant = Grant()  # For the user. It is empty if no flag would help.


UNTOLD = Refusal("guard could not tell what this call does.", WORKSPACE)


def refusal(analysis: CallAnalysis, permissions: Permissions, places: Places) -> Refusal | None:
    """Why the call may not run; None if it may."""
    if analysis.call.kind == Kind.QUESTION and not permissions.attended:
        return Refusal(
            "nobody is here to answer. Decide for yourself, go on, and state your assumption in your final message."
        )
    if analysis.call.escapes and not permissions.attended:
        return Refusal("this would start work that guard cannot supervise. Do the same in the foreground.")
    if permissions.approve == "all":
        return None
    objections = list(_objections(analysis, permissions, places))
    if not objections:
        return None
    grant = grants.combined(each.grant for each in objections)
    if grant.approve == "workspace":  # The kernel would then hold even the commands that a glob allows.
        grant = grants.combined([grant, *_openings_for(analysis, places)])
    return Refusal(f"{objections[0].reason} {_what_is_approved(permissions)} {_OTHERWISE}", grant)


def _what_is_approved(permissions: Permissions) -> str:
    edits = (
        f"edit files in {listed(['the workspace', *permissions.writable])}, " if permissions.approve == "edits" else ""
    )
    files = f"You may read and search, {edits}and write scratch files that you name in a temporary folder."
    globs = listed([f"`{glob}`" for glob in permissions.allow], _GLOBS_TOLD, 120)
    return f"{files} You may also use what matches {globs}." if globs else files


def _objections(analysis: CallAnalysis, permissions: Permissions, places: Places) -> Iterator[Refusal]:
    tool = analysis.call.tool
    if analysis.failed:
        yield UNTOLD
    elif analysis.clipped:
        yield Refusal("this is too long for guard to see all of it. Smaller pieces may pass.", WORKSPACE)
    elif analysis.call.kind == Kind.EDIT:
        level = permissions._replace(approve="edits") if allows_tool(tool, permissions.allow) else permissions
        yield from _to_writing(analysis.writes, analysis, level, places)
    elif analysis.call.kind == Kind.OTHER:
        if not allows_tool(tool, permissions.allow):
            yield Refusal(f"{tool} is not approved in this run.", Grant(allow=(tool,)))
    elif analysis.unreadable:
        yield Refusal("guard cannot tell what this command does. A simpler form may pass.", WORKSPACE)
    else:
        yield from _to_script(analysis, permissions, places)


def _to_script(analysis: CallAnalysis, permissions: Permissions, places: Places) -> Iterator[Refusal]:
    # A wrapper is certain only if all that it runs is harmless, and to allow one is to allow what it runs.
    # An environment comes last, since the glob that another command needs lets it through as well.
    has_globs = bool(permissions.allow)
    for command in sorted(analysis.direct_commands, key=_only_uses_environment):
        is_trusted = has_globs and _comes_with_any_glob(command, permissions, places)
        if allows_command(command, permissions.allow) or (is_trusted and not command.certain):
            # That covers what the program does, not where its output goes.
            yield from _to_writing(command.redirections, analysis, permissions, places)
        elif command.certain and _takes_workspace(command, permissions.workspace, places.resolved):
            yield Refusal("this would remove the workspace itself.", WORKSPACE)
        elif command.certain:
            yield from _to_writing(command.writes, analysis, permissions, places)
        else:
            yield _to_running(command)
            yield from _to_writing(command.redirections, analysis, permissions, places)
            has_globs = True


def _only_uses_environment(command: AnalysedCommand) -> bool:
    """Whether it enters a virtual environment, or asks what one holds. Either runs files that the agent could edit."""
    if not _is_plain(command) or program_named(command.program).runs == TOOL:
        return False
    return activates_environment(command.argv) or is_query(command.forms[-1])


def _comes_with_any_glob(command: AnalysedCommand, permissions: Permissions, places: Places) -> bool:
    if permissions.approve == "edits":
        return _only_uses_environment(command) or (_is_plain(command) and is_project_query(command.argv))
    # An agent that may not edit can still write scratch files, so it must not get to run one.
    paths = (places.written(command.path_of(word)) for word in command.argv[:2])
    return _only_uses_environment(command) and not any(is_temporary(path, places) for path in paths)


def _is_plain(command: AnalysedCommand) -> bool:
    """Whether its words are all there is to it: no wrapper, variable or expansion adds to them."""
    written = command.command
    return bool(command.argv) and command.argv == written.argv and not (written.expands or written.variables)


def _to_running(command: AnalysedCommand) -> Refusal:
    if not command.argv:
        return Refusal(f"setting {', '.join(command.command.variables)} is not approved in this run.", WORKSPACE)
    shown = " ".join(" ".join(command.argv).split())[:80]
    glob = glob_for(command)
    return Refusal(f"`{shown}` is not approved in this run.", Grant(allow=(glob,)) if glob else WORKSPACE)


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


def _to_writing(
    writes: Sequence[FileWrite], analysis: CallAnalysis, permissions: Permissions, places: Places
) -> Iterator[Refusal]:
    for write in writes:
        if is_scratch(write, analysis.commands, places):
            continue
        for path in _paths_of(write, places.resolved):
            inside = within_workspace(places.resolved.get(path, path), permissions.workspace)
            if path == UNKNOWN_PATH:
                yield Refusal("guard cannot tell which file this writes. A literal path may pass.", WORKSPACE)
            elif inside is None and is_temporary(path, places) and rests_on_unsure_cd(write, analysis.commands):
                yield Refusal("if `cd` fails, this writes somewhere else. Join every command with `&&`.", WORKSPACE)
            elif inside is None:
                yield from _to_writing_outside(write, path, permissions, places)
            elif ".git" in inside.lower().split("/"):
                yield Refusal(f"{path} belongs to git itself.", EVERYTHING)
            elif permissions.approve != "edits":
                yield Refusal("this run may not change files in the workspace.", EDITS)


def _to_writing_outside(write: FileWrite, path: str, permissions: Permissions, places: Places) -> Iterator[Refusal]:
    """Where the user has opened it, a named path may be edited as in the workspace. No journal could undo more."""
    reason, full = f"{path} is outside the workspace, and is no scratch file.", places.real(path)
    holders = (permissions.workspace, *map(places.real, permissions.writable))
    takes_a_whole = write.program in ("rm", "mv") and any(is_within(holder, full) for holder in holders)
    if write.glob or write.links_to or takes_a_whole or ".git" in full.lower().split("/"):
        yield Refusal(reason, WORKSPACE)
    elif not lifts(full, permissions.writable, places):
        opening = narrowest_opening(full, places)
        would_do = _is_below_a_folder(full) and not is_temporary(full, places) and write.program not in ("rm", "mv")
        yield Refusal(reason, Grant("edits", writable=(opening,)) if would_do else WORKSPACE)
    elif permissions.approve != "edits":
        yield Refusal("this run may not change files.", EDITS)


def _is_below_a_folder(full: str) -> bool:
    return full.startswith("/") and full.count("/") > 1


def _openings_for(analysis: CallAnalysis, places: Places) -> Iterator[Grant]:
    for write in analysis.writes:
        if write.path == UNKNOWN_PATH or write.links_to or is_scratch(write, analysis.commands, places):
            continue
        for full in map(places.real, _paths_of(write, places.resolved)):
            if places.inside(full) is None and not is_temporary(full, places):
                yield (
                    Grant("workspace", writable=(narrowest_opening(full, places),))
                    if _is_below_a_folder(full)
                    else EVERYTHING
                )


def _paths_of(write: FileWrite, resolved: Mapping[str, str]) -> list[str]:
    """A write's path, and for a glob the matches that were found to lead elsewhere."""
    return [write.path, *(path for path in resolved if write.glob and covers(write.path, path))]
