"""Finding the command, the paths and the content in a call's arguments, however an agent spells them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from guardrun.drivers.events import CLIPPED, Kind, ToolCall
from guardrun.supervisor.judge.analysis.behaviour import patched_paths
from guardrun.supervisor.judge.analysis.programs import names

_PATH_KEYS = names("path paths filepath file filename notebookpath absolutepath targetfile movepath")
_FOLDER_KEYS = ("workdir", "cwd", "dir_path", "directory")
# They say why or how patiently, not what.
_INCIDENTAL_KEYS = names(
    "description instruction explanation justification reason thought waitforprevious timeout timeoutms yieldtimems "
    "maxoutputtokens requestid callid toolcallid"
)
_MAX_DEPTH = 8


def leaves(value: object, key: str = "", depth: int = 0) -> Iterator[tuple[str, str]]:
    """Every scalar with its key, in a stable order. Keys are lower case, without separators."""
    if depth > _MAX_DEPTH:
        return
    if isinstance(value, str):  # Most are, and asking whether something is a Mapping is slow.
        yield key, str(value)
    elif isinstance(value, Mapping):
        for name in sorted(value, key=str):
            yield from leaves(value[name], str(name).lower().replace("_", "").replace("-", ""), depth + 1)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from leaves(item, key, depth + 1)
    elif value is not None:
        yield key, str(value)


def essentials(call: ToolCall) -> list[tuple[str, str]]:
    """The arguments that decide what a call does."""
    found = list(leaves(call.args))
    if call.kind == Kind.OTHER:  # An unknown tool's `description` may be its whole point.
        return found
    return [(key, value) for key, value in found if key not in _INCIDENTAL_KEYS]


def command_of(call: ToolCall) -> str | None:
    """The shell command that a call runs. A tool that waits may run one too."""
    if call.kind not in (Kind.SHELL, Kind.WAIT):
        return None
    command = call.args.get("command", call.args.get("cmd"))
    if isinstance(command, list | tuple):
        import shlex  # Few agents send a list, and every hook imports this module.

        return shlex.join(map(str, command))
    return command if isinstance(command, str) else None


def folder_of(args: Mapping[str, Any]) -> str:
    return next((args[key] for key in _FOLDER_KEYS if isinstance(args.get(key), str)), "")


def paths_of(call: ToolCall) -> list[str]:
    """The files that a call names, in an argument or, if it names none there, in a patch."""
    found = list(leaves(call.args))
    named = [value for key, value in found if key in _PATH_KEYS and value]
    return named or [path for _, value in found for path in patched_paths(value)]


def hides_paths(call: ToolCall) -> bool:
    """Whether this is a patch whose middle was clipped, so that it may name more files than it shows."""
    found = list(leaves(call.args))
    return not any(key in _PATH_KEYS and value for key, value in found) and any(is_clipped(text) for _, text in found)


def is_clipped(text: str) -> bool:
    """Whether the middle of a text was cut out. Only a long one's is, so a short one may quote the marker."""
    return len(text) > 2**16 and f"\n{CLIPPED}" in text


def shows_content(call: ToolCall) -> bool:
    """Whether an edit says what it writes. Some streams name only the file."""
    return any(key not in _PATH_KEYS and key not in ("kind", "type", "status") for key, _ in essentials(call))
