"""Everything that a call can be seen to write."""

import posixpath
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from guardrun.drivers.events import Kind, ToolCall
from guardrun.supervisor.judge.access.approvals import written_paths
from guardrun.supervisor.judge.analysis.arguments import command_of, folder_of, hides_paths, is_clipped, paths_of
from guardrun.supervisor.judge.analysis.bash import UNKNOWN_PATH, located, parse
from guardrun.supervisor.judge.analysis.checks import names, rewrites_files
from guardrun.supervisor.judge.analysis.paths import HOME
from guardrun.supervisor.judge.analysis.programs import AnalysedCommand, Effect, awk_redirects, operands_of
from guardrun.supervisor.judge.analysis.unwrapping import SHELLS, all_deeds, only_wraps

_OUTPUT_OPTIONS = {"curl": ("-o", "--output"), "wget": ("-O", "--output-document"), "sort": ("-o", "--output")}
_VALUED_OPTIONS = names(
    "--exclude --exclude-from --extend-exclude --include --include-from --files-from --filter --rsh "
    "--link-dest --skip --extend-skip --config --config-path --settings-path --ignore-path"
)
_SHORT_VALUED_OPTIONS = {"rsync": ("-e", "-f"), "install": ("-m", "-o", "-g")}
# Arguments by which a program writes files that it does not name.
_UNNAMED = {
    "find": r"-delete|-fprint\w*|-fls",
    "tar": r"-?[a-zA-Z]{0,3}[xc][a-zA-Z]{0,3}|--(extract|create)",
    "curl": r"-[a-zA-Z]{0,8}[oO]\S*|--(remote-name|output).*",
    "awk": "inplace",
    "sed": r"(?s)-[a-zA-Z]*i.*|--in-place.*|(.*[\d$/;g])?\s{0,8}w .*",
}
_ALWAYS_WRITE = names("wget unzip gunzip ed ex vi vim sponge shred chown rename")
_WRITING_TOOL = r"(?i)write|edit|create|delete|remove|move|rename|patch|replace|append|save"


class FileWrite(NamedTuple):
    path: str  # As it is spelled, from the workspace. `UNKNOWN_PATH` if the call does not show it.
    program: str = ""
    links_to: bool = False  # It is only what a new link points to.


def writes_of(call: ToolCall) -> list[FileWrite]:
    if call.kind == Kind.EDIT:
        return [
            *map(FileWrite, paths_of(call) or [UNKNOWN_PATH]),
            *([FileWrite(UNKNOWN_PATH)] if hides_paths(call) else []),
        ]
    if call.kind == Kind.OTHER:
        paths = paths_of(call)
        return list(map(FileWrite, paths)) if paths and re.search(_WRITING_TOOL, call.tool) else []
    if (command := command_of(call)) is None:
        return [FileWrite(UNKNOWN_PATH)] if call.kind == Kind.SHELL else []
    deeds = all_deeds(command)
    moved_home = any("HOME" in deed.command.variables for deed in deeds)
    found = [FileWrite(UNKNOWN_PATH)] if parse(command).broken or is_clipped(command) else []
    for write in (write for deed in deeds for write in _writes(deed)):
        lost = moved_home and write.path.startswith(HOME)
        found.append(write._replace(path=UNKNOWN_PATH if lost else located(folder_of(call.args), write.path)))
    return found


def paths_to_resolve(call: ToolCall) -> list[str]:
    """What the supervisor must look up before this call is judged."""
    paths = [*written_paths(call), *(write.path for write in writes_of(call) if write.path != UNKNOWN_PATH)]
    folders = [posixpath.dirname(path) or "." for path in paths]
    return list(dict.fromkeys([*paths, *folders]))


def _writes(deed: AnalysedCommand) -> Iterator[FileWrite]:
    yield from map(FileWrite, deed.command.redirects)
    named = _named_by_other_means(deed)
    paths = deed.paths if named is None else [located(deed.command.folder, path) for path in named]
    for at, path in enumerate(paths):
        if path not in ("/dev/null", "/dev/stdout", "/dev/stderr"):
            yield FileWrite(path, deed.program, links_to=deed.program == "ln" and at < max(len(paths) - 1, 1))
    if named is None and not paths and _writes_unseen(deed):
        yield FileWrite(UNKNOWN_PATH, deed.program)


def _named_by_other_means(deed: AnalysedCommand) -> list[str] | None:
    """The files of commands that approvals take as a whole. None for any other command."""
    program, arguments = deed.program, deed.argv[1:]
    operands = operands_of([word for before, word in pairwise(deed.argv) if not _takes_value(program, before)])
    pairs = pairwise(arguments)
    if program == "dd":
        return [word[3:] for word in arguments if word.startswith("of=")]
    if program in _OUTPUT_OPTIONS and (given := [file for option, file in pairs if option in _OUTPUT_OPTIONS[program]]):
        return [file for file in given if file != "-"]
    if program == "wget" and any(re.fullmatch("-[a-z]*O-|--spider", word) for word in arguments):
        return []
    if program in ("install", "rsync"):
        return [UNKNOWN_PATH] if {"-t", "-d"} & set(arguments) else operands[-1:]
    if program == "git" and arguments[:1] in (("mv",), ("rm",)):
        return operands[1:]
    if program == "git" and arguments[:2] in (("checkout", "-b"), ("switch", "-c")) and len(arguments) == 3:
        return []
    if program == "sed" and deed.effect == Effect.EDIT and not deed.paths and len(operands) == 2:
        return [operands[1], UNKNOWN_PATH]  # Its script may write more.
    if rewrites_files(deed.argv):
        return [word for word in operands if word not in ("format", "fmt")] or None
    return None


def _takes_value(program: str, option: str) -> bool:
    """Whether the word after this option is something that is not written, as in `--exclude .git`."""
    return option in _VALUED_OPTIONS or option in _SHORT_VALUED_OPTIONS.get(program, ())


def _writes_unseen(deed: AnalysedCommand) -> bool:
    if deed.effect != Effect.UNKNOWN or only_wraps(deed):
        return deed.effect == Effect.EDIT
    program, arguments = deed.program, deed.argv[1:]
    hidden_code = program in SHELLS and not operands_of(arguments)
    if hidden_code or program in _ALWAYS_WRITE or (deed.argv and deed.argv[0].startswith(("$", "`"))):
        return True
    # A file tool is unknown when it is run from an odd path or with a variable that changes it.
    if program in ("rm", "mv", "cp", "tee", "ln", "touch", "truncate"):
        return True
    if program in ("awk", "gawk") and any(map(awk_redirects, arguments)):
        return True
    return program in _UNNAMED and any(re.fullmatch(_UNNAMED[program], word) for word in arguments)
