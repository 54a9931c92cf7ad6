"""Whether a call may write where it would: the floor, the confinement, and then the mode."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

from guardrun.drivers.events import Kind
from guardrun.supervisor.judge.access.modes.catalogue import Mode
from guardrun.supervisor.judge.access.notes import is_in_memory
from guardrun.supervisor.judge.access.rules.rule import BLOCK, Hit
from guardrun.supervisor.judge.access.scratch import is_scratch
from guardrun.supervisor.judge.access.settings import AccessSettings
from guardrun.supervisor.judge.access.writable import guarded_part, lifts
from guardrun.supervisor.judge.analysis.bash import UNKNOWN_PATH, has_wildcard
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.analysis.commands import AnalysedCommand, FileWrite
from guardrun.supervisor.judge.analysis.paths import HOME, TEMPORARY, Places, covers, is_within
from guardrun.supervisor.judge.analysis.programs import Effect

WRITES = "writes"  # The category of these hits. Their rule is the layer: floor, confine_writes or mode.
UNTOLD = Hit("mode", WRITES, BLOCK, "guard could not tell what this call writes.")
# The last glob that covers a path decides, and `!` lifts the floor.
FLOOR = (
    *("~/.ssh", "!~/.ssh/known_hosts", "~/.aws", "~/.gnupg", "~/.kube", "~/.azure", "~/.config/gcloud"),
    *("/etc", "/private/etc", "/usr", "!/usr/local", "!/usr/src", "/bin", "/sbin", "/lib", "/lib64", "/boot"),
    *("/sys", "/proc/sys", "/System"),
    *(".git", "!.git/index.lock", "!.git/info/exclude", "!.git/COMMIT_EDITMSG"),
)
TRANSIENT = ("/private/var/folders", "/dev/fd")  # No place for scratch files, but nobody keeps anything there.
_BROAD = ("~", "~/.config", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/share", "/var/lib")
_KEEPS_LINKS = ("rm", "unlink", "mv", "ln", "git")
_READING_TOOL = r"(?i)(?:^|[_-])(?:get|list|read|search|find|view|show|fetch|describe|status)"


def objection(analysis: CallAnalysis, mode: Mode, policy: AccessSettings, places: Places) -> Hit | None:
    if analysis.failed and (mode.writable is not None or policy.confine_writes):
        return UNTOLD
    for write in analysis.writes:
        if write.path == UNKNOWN_PATH or write.links_to:
            continue
        if hit := _by_place(write, policy, places):
            return hit
    return None if mode.writable is None else _in_restricted_mode(analysis, mode, places)


def paths_to_open(analysis: CallAnalysis, policy: AccessSettings, places: Places) -> list[str]:
    """What `writable` must also name for the floor and `confine_writes` to let a call through."""
    wanted: list[str] = []
    for write in analysis.writes:
        widened = policy._replace(writable=(*policy.writable, *wanted))
        if write.path != UNKNOWN_PATH and not write.links_to and _by_place(write, widened, places):
            wanted.append(narrowest_opening(_acted_on(write, places), places))
    return wanted


def narrowest_opening(full: str, places: Places) -> str:
    """What `--writable` should name: a file's folder, as its neighbours tend to be next, unless that opens far more."""
    while has_wildcard(full):
        full = posixpath.dirname(full)
    folder = posixpath.dirname(full)
    named = places.from_home(folder).removeprefix("/private")
    is_broad = named in (*FLOOR, *_BROAD) or posixpath.dirname(named) == "/" or named.endswith("/.git")
    return full if is_broad or is_within(places.workspace, folder) or guarded_part(full, places) else folder


def _by_place(write: FileWrite, policy: AccessSettings, places: Places) -> Hit | None:
    if lifts(_acted_on(write, places), policy.writable, places):
        return None
    return _by_floor(write, policy, places) or _by_confinement(write, policy, places)


def _in_restricted_mode(analysis: CallAnalysis, mode: Mode, places: Places) -> Hit | None:
    # Where a recording does not name its workspace, that may be the temporary folder.
    scratch = {write for write in analysis.writes if places.workspace and is_scratch(write, analysis.commands, places)}
    for write in analysis.writes:
        if write in scratch:
            continue
        if write.path == UNKNOWN_PATH:
            remedy = "" if mode.read_only else " An edit tool or a literal path may pass."
            return _by_mode(mode, f"guard cannot tell which files this writes.{remedy}", analysis.source)
        if not all(_is_writable(full, mode, places) for full in _touched(write, places)):
            real = places.real(write.path)
            leads = f", which leads to {real}," if real != places.written(write.path) else ""
            return _by_mode(mode, f"{write.path}{leads} is not writable.", write.path)
    if mode.read_only and (unknown := next(_unknown_effects(analysis, scratch), None)):
        return _by_mode(mode, f"guard cannot tell that `{unknown}` only reads.", analysis.source)
    return None


def _by_floor(write: FileWrite, policy: AccessSettings, places: Places) -> Hit | None:
    if write.program == "mkdir":
        return None
    floor = (*FLOOR, *policy.write_floor)
    for path in dict.fromkeys((_acted_on(write, places), places.written(write.path))):
        covering = (glob for glob in reversed(floor) if _floor_covers(glob.removeprefix("!"), path, places))
        glob = next(covering, None)
        if glob is not None and not glob.startswith("!"):
            reason = f"{write.path} is under `{glob}`, where no mode may write unless the user makes it writable."
            return Hit("floor", WRITES, BLOCK, reason, write.path)
    return None


def _by_confinement(write: FileWrite, policy: AccessSettings, places: Places) -> Hit | None:
    if not policy.confine_writes or not places.workspace:
        return None
    full = _acted_on(write, places)
    if places.inside(full) is not None or _is_disposable(full, places):
        return None
    reason = f"{write.path} is outside the workspace and the temporary folders."
    return Hit("confine_writes", WRITES, BLOCK, reason, write.path)


def _acted_on(write: FileWrite, places: Places) -> str:
    return places.entry(write.path) if write.program in _KEEPS_LINKS else places.real(write.path)


def _floor_covers(glob: str, full: str, places: Places) -> bool:
    if glob.startswith(HOME):
        # A workspace that is the home folder does not own its keys. One that lies under the glob owns itself.
        return covers(glob, places.from_home(full)) and not (
            places.inside(full) is not None and covers(glob, places.from_home(places.workspace))
        )
    if glob.startswith("/"):
        return covers(glob, full) and not (places.inside(full) is not None and covers(glob, places.workspace))
    if not places.workspace:
        return covers(glob, full)
    # A session may start below the repository's root.
    shared = posixpath.commonpath([places.workspace, full])
    return covers(glob.lower(), full[len(shared) :].lstrip("/").lower())


def _is_disposable(full: str, places: Places) -> bool:
    at_home = places.from_home(full)
    if is_in_memory(full, places) or is_within(full, places.resolved.get(TEMPORARY, "/tmp")):
        return True
    return any(is_within(at_home, folder) for folder in (*places.temporary_folders, *TRANSIENT))


def _touched(write: FileWrite, places: Places) -> set[str]:
    if write.program in ("mv", "ln"):  # They go into a folder that a link leads to.
        return {places.entry(write.path), places.real(write.path)}
    return {_acted_on(write, places)}


def _is_writable(full: str, mode: Mode, places: Places) -> bool:
    inside = places.inside(full)
    if mode.writable and is_in_memory(full, places):
        return True
    for glob in mode.writable or ():
        if glob.startswith(("/", HOME)):
            found = covers(glob, full if glob.startswith("/") else places.from_home(full))
        elif inside is None:  # A recording may not say where its workspace was.
            found = not places.workspace and full.startswith("/") and covers(f"**/{glob}", full)
        else:
            found = covers(glob, inside)
        if found:
            return True
    return False


def _unknown_effects(analysis: CallAnalysis, scratch: set[FileWrite]) -> Iterator[str]:
    if analysis.call.kind == Kind.OTHER and not re.search(_READING_TOOL, analysis.call.tool):
        yield analysis.call.tool
    for command in analysis.commands:
        if command.effect in (Effect.UNKNOWN, Effect.EDIT) and not _is_accounted_for(command, scratch):
            yield " ".join(command.argv)[:80]


def _is_accounted_for(command: AnalysedCommand, scratch: set[FileWrite]) -> bool:
    only_writes_scratch = command.certain and bool(command.writes) and scratch.issuperset(command.writes)
    return not command.argv or command.only_wraps or only_writes_scratch


def _by_mode(mode: Mode, problem: str, subject: str) -> Hit:
    return Hit("mode", WRITES, BLOCK, f"{problem} {mode.summary}", " ".join(subject[:300].split()))
