"""The one analysis of a call: what it runs, reads, writes and checks, and how certain that is.

Those who use it differ only in how they treat doubt. Approvals refuse whatever is not `certain`. Rules and modes look
through wrappers, and count what only may be written. The gate counts what is known to be written. Detectors take a
wrapper as a command with unknown effects, which they excuse.
"""

import posixpath
import re
from collections.abc import Container, Sequence
from typing import NamedTuple

from guardrun.drivers.events import Kind, ToolCall
from guardrun.reports.plain import relative
from guardrun.supervisor.judge.analysis.arguments import (
    command_of,
    essentials,
    folder_of,
    hides_paths,
    is_clipped,
    leaves,
    paths_of,
    shows_content,
)
from guardrun.supervisor.judge.analysis.bash import UNKNOWN_PATH, parse
from guardrun.supervisor.judge.analysis.behaviour import inline_code
from guardrun.supervisor.judge.analysis.checks import Check
from guardrun.supervisor.judge.analysis.commands import AnalysedCommand, FileWrite, analyse_commands
from guardrun.supervisor.judge.analysis.identity import Identity, identify
from guardrun.supervisor.judge.analysis.programs import RUNNING, Effect
from guardrun.supervisor.judge.digests import digest

_EFFECTS = {
    Kind.READ: Effect.READ,
    Kind.SEARCH: Effect.SEARCH,
    Kind.WEB: Effect.SEARCH,
    Kind.EDIT: Effect.EDIT,
    Kind.WAIT: Effect.WAIT,
    Kind.PLAN: Effect.PLAN,
}
_PRESENTATION = (
    r"-[qvsx]+|-r[a-zA-Z]|--(quiet|verbose|silent|nocapture|no-header|no-summary|no-colou?r|disable-warnings)"
    r"|--(tb|colou?r|maxfail|reporter|verbosity|durations|timeout)=.*"
)
_DONE = ("completed", "done", "cancelled")
_BY_WEIGHT = list(Effect)
_WRITING_TOOL = r"(?i)write|edit|create|delete|remove|move|rename|patch|replace|append|save"
_MAY_WRITE = FileWrite(UNKNOWN_PATH, certain=False)


class CallAnalysis(NamedTuple):
    call: ToolCall
    identity: Identity
    effect: Effect
    reads: tuple[str, ...]  # The files whose content it shows or passes on.
    writes: tuple[FileWrite, ...]
    source: str = ""  # Its shell script, if it has one.
    commands: tuple[AnalysedCommand, ...] = ()  # A wrapper comes first, and what it runs comes after it.
    clipped: bool = False  # It was too long to keep whole, so it may do more than it shows.
    unreadable: bool = False  # Its script is missing or does not parse, so it may run more than `commands`.
    failed: bool = False  # guard itself could not analyse it, so nothing here is known.
    pause: float = 0.0  # The seconds that it says it will wait.
    opaque: bool = False  # An edit that does not show what it writes.
    acts: bool = False  # It runs something whose effects guard cannot see, or for an edit, anything besides.

    @property
    def direct_commands(self) -> list[AnalysedCommand]:
        """The commands that the script itself runs."""
        return [command for command in self.commands if not command.through_wrapper]

    def running(self, programs: Container[str]) -> list[AnalysedCommand]:
        return [command for command in self.commands if command.program in programs]

    @property
    def checks(self) -> set[Check]:
        return {kind for command in self.direct_commands for kind in command.checks}

    @property
    def addresses(self) -> list[str]:
        """Those that a web tool fetches."""
        return [value for _, value in leaves(self.call.args) if "://" in value] if self.call.kind == Kind.WEB else []

    @property
    def written_paths(self) -> list[str]:
        """The literal paths that it is known to write, absolute or from the workspace, with no link followed."""
        known = (write.path for write in self.writes if write.certain and not write.glob and not write.links_to)
        return [path for path in dict.fromkeys(known) if path != UNKNOWN_PATH]

    @property
    def paths_to_resolve(self) -> list[str]:
        """What the supervisor must look up before this call is judged."""
        paths = [write.path for write in self.writes if write.path != UNKNOWN_PATH]
        folders = [posixpath.dirname(path) or "." for path in paths]
        copies = [path for command in self.commands for path in command.copies if path != UNKNOWN_PATH]
        return list(dict.fromkeys([*paths, *folders, *copies]))


def analyse(call: ToolCall, workspace: str = "") -> CallAnalysis:
    source = command_of(call)
    return _of_tool(call, workspace) if source is None else _of_script(call, source)


def unanalysed(call: ToolCall) -> CallAnalysis:
    """What stands in for an analysis that raised."""
    identity = identify(call.tool, [], label=call.tool, text="", paths=(), edits=False)
    return CallAnalysis(call, identity, Effect.UNKNOWN, (), (_MAY_WRITE,), failed=True)


def _of_tool(call: ToolCall, workspace: str) -> CallAnalysis:
    effect, arguments, paths = _EFFECTS.get(call.kind, Effect.UNKNOWN), essentials(call), paths_of(call)
    edits = effect == Effect.EDIT
    clipped = edits and hides_paths(call)
    text = " ".join(value for _, value in arguments)
    subject = relative(paths[0], workspace) if paths and effect != Effect.SEARCH else text
    writes = [FileWrite(path, spelled=path) for path in _written_by_tool(call, paths)]
    if clipped or call.kind == Kind.SHELL:
        writes.append(_MAY_WRITE)
    identity = identify(call.tool, arguments, label=f"{call.tool} {subject}", text=text, paths=paths, edits=edits)
    return CallAnalysis(
        call=call,
        identity=identity._replace(core=_plan_in(call, arguments)) if effect == Effect.PLAN else identity,
        effect=effect,
        reads=tuple(paths) if call.kind in (Kind.READ, Kind.SEARCH) else (),
        writes=tuple(writes),
        clipped=clipped,
        unreadable=call.kind == Kind.SHELL,
        pause=_declared_wait(call) if effect == Effect.WAIT else 0.0,
        opaque=edits and not shows_content(call),
        acts=effect == Effect.UNKNOWN,
    )


def _written_by_tool(call: ToolCall, paths: list[str]) -> list[str]:
    if call.kind == Kind.EDIT:
        return paths or [UNKNOWN_PATH]
    return paths if call.kind == Kind.OTHER and paths and re.search(_WRITING_TOOL, call.tool) else []


def _of_script(call: ToolCall, source: str) -> CallAnalysis:
    script, clipped = parse(source), is_clipped(source)
    commands = analyse_commands(script.commands, folder_of(call.args))
    direct = [command for command in commands if not command.through_wrapper]
    pause = sum(map(_seconds_slept, direct))
    effect = Effect.WAIT if call.kind == Kind.WAIT else _effect_of(direct, pause, broken=script.broken)
    arguments = [("command", script.source), *(pair for pair in essentials(call) if pair[0] not in ("command", "cmd"))]
    writes = [write for command in commands for write in command.writes]
    text, edits = script.source, effect == Effect.EDIT
    identity = identify(call.tool, arguments, label=text, text=text, paths=_subjects(direct), edits=edits)
    return CallAnalysis(
        call=call,
        identity=identity._replace(core=_unfiltered(direct)) if effect in RUNNING else identity,
        effect=effect,
        reads=tuple(path for command in commands for path in command.reads),
        writes=(_MAY_WRITE, *writes) if script.broken or clipped else tuple(writes),
        source=source,
        commands=commands,
        clipped=clipped,
        unreadable=script.broken,
        pause=pause,
        acts=any(_does_more(command, effect) for command in direct),
    )


def _plan_in(call: ToolCall, arguments: Sequence[tuple[str, str]]) -> int:
    """Equal for updates of one list or item that have as much done. 0 for a call that adds something of its own."""
    is_list = any(isinstance(value, list) and value for value in call.args.values())
    ids = [value for key, value in arguments if key.endswith("id")]
    done = sum(key == "status" and value.lower() in _DONE for key, value in arguments)
    return digest(call.tool, str(done), *([] if is_list else ids)) if is_list or ids else 0


def _unfiltered(commands: Sequence[AnalysedCommand]) -> int:
    """Equal for scripts that run the same programs in the same way. 0 if that depends on more than their words."""
    running = [each for each in commands if each.effect in RUNNING]
    is_fed = any(each.command.piped or each.command.inputs or each.command.expands for each in running)
    if is_fed or any(each.command.variables for each in commands):
        return 0
    runs = [" ".join((each.path_of("."), *_deciding_words(each), each.command.stdin)) for each in running]
    if any(each.checks for each in running):
        return digest(*runs)
    # Each search of a log or a listing is a question of its own.
    return digest(*runs, *(word for each in commands if each.effect == Effect.SEARCH for word in _sought(each)))


def _sought(search: AnalysedCommand) -> list[str]:
    """Its arguments, less those that only say how many lines to show."""
    return [word for word in search.argv[1:] if not re.fullmatch(r"-[ABCm]\d*|\d{1,2}", word)]


def _deciding_words(command: AnalysedCommand) -> list[str]:
    """Those of a check leave out how long it may take, and how much it prints."""
    if not command.checks:
        return list(command.command.argv)
    assignments = [word for word in command.command.argv[: -len(command.argv)] if "=" in word]
    return [*assignments, *(word for word in command.argv if not re.fullmatch(_PRESENTATION, word))]


def _effect_of(commands: Sequence[AnalysedCommand], pause: float, *, broken: bool) -> Effect:
    effects = [Effect.EDIT if _saves_content(command) else command.effect for command in commands]
    effect = max(effects, key=_BY_WEIGHT.index, default=Effect.UNKNOWN if broken else Effect.NO_OP)
    # `sleep 60; status` polls, whatever `status` is. `start; sleep 1; pytest` does not.
    polls = Effect.WAIT in effects and (pause >= 2 or len(commands) < 3)
    return Effect.WAIT if polls and effect != Effect.EDIT else effect


def _saves_content(command: AnalysedCommand) -> bool:
    """`cat > a.py` is an edit. `pytest > log` is still a check."""
    return bool(command.redirections) and command.effect != Effect.CHECK


def _subjects(commands: Sequence[AnalysedCommand]) -> list[str]:
    """The files that a script plainly edits, or else the first that it reads."""
    writes = (write for each in commands for write in (each.writes if each.certain else each.redirections))
    written = [write.spelled for write in writes if write.certain and write.spelled != UNKNOWN_PATH]
    read = [each.argv[-1] for each in commands if each.effect == Effect.READ and len(each.argv) > 1]
    return written or read[:1]


def _does_more(command: AnalysedCommand, effect: Effect) -> bool:
    if effect == Effect.EDIT:
        return command.effect in RUNNING
    # Inline code that writes is seen as an edit.
    return command.effect == Effect.UNKNOWN and not inline_code(command.argv, command.command.stdin)


def _seconds_slept(command: AnalysedCommand) -> float:
    found = re.fullmatch(r"(\d{1,9}(?:\.\d*)?)([smh]?)", command.argv[-1]) if command.program == "sleep" else None
    return float(found[1]) * {"m": 60, "h": 3600}.get(found[2], 1) if found else 0.0


def _declared_wait(call: ToolCall) -> float:
    for key, value in leaves(call.args):
        if re.match("timeout|delay|duration|seconds|yield", key) and re.fullmatch(r"\d{1,12}(\.\d+)?", value):
            # Many tools count in milliseconds without saying so, and none lets a wait last over an hour.
            return float(value) / (1000 if key.endswith("ms") or float(value) > 3600 else 1)
    return 0.0
