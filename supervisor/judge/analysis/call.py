"""What a call means to do, with everything taken out that changes without meaning."""

import re
from typing import NamedTuple

from guardrun.drivers.events import Kind, ToolCall
from guardrun.reports.plain import relative
from guardrun.supervisor.judge.analysis.arguments import command_of, essentials, leaves, paths_of, shows_content
from guardrun.supervisor.judge.analysis.bash import UNKNOWN_PATH, parse
from guardrun.supervisor.judge.analysis.programs import AnalysedCommand, Effect, deeds_of, inline_code, seconds_slept
from guardrun.supervisor.judge.digests import digest

WORD = re.compile(r"[^\W_]+")

_EFFECTS = {
    Kind.READ: Effect.READ,
    Kind.SEARCH: Effect.SEARCH,
    Kind.WEB: Effect.SEARCH,
    Kind.EDIT: Effect.EDIT,
    Kind.WAIT: Effect.WAIT,
    Kind.PLAN: Effect.PLAN,
}
_BY_WEIGHT = list(Effect)
_MAX_CHARACTERS = 16_000  # Of a call's text, when it is split into words.
_LABEL_LENGTH = 80


class Intent(NamedTuple):
    effect: Effect
    label: str  # How messages name the call.
    text: str  # What exemption patterns are matched against.
    key: int  # Equal for the same call.
    shape: int  # Equal for calls that differ only in case, spacing, punctuation or order.
    words: tuple[str, ...]
    paths: tuple[str, ...]  # The files that it edits, or else reads.
    deeds: tuple[AnalysedCommand, ...] = ()
    inverse: int = 0  # The key of the edit that this one would undo.
    pause: float = 0.0  # The seconds that it says it will wait.
    opaque: bool = False  # An edit that does not show what it writes.
    acts: bool = False  # It runs something whose effects guard cannot see, or for an edit, anything besides.


def understand(call: ToolCall, workspace: str = "") -> Intent:
    arguments = essentials(call)
    if (command := command_of(call)) is not None:
        return _of_command(call, command, [pair for pair in arguments if pair[0] not in ("command", "cmd")])
    effect = _EFFECTS.get(call.kind, Effect.UNKNOWN)
    paths = paths_of(call)
    text = " ".join(value for _, value in arguments)
    subject = relative(paths[0], workspace) if paths and effect != Effect.SEARCH else text
    swapped = [(_opposite(key), value) for key, value in arguments]
    return _identified(call, effect, f"{call.tool} {subject}", text, arguments)._replace(
        paths=tuple(paths),
        inverse=_key(call, swapped) if effect == Effect.EDIT and swapped != arguments else 0,
        pause=_declared_wait(call) if effect == Effect.WAIT else 0.0,
        opaque=effect == Effect.EDIT and not shows_content(call),
        acts=effect == Effect.UNKNOWN,
    )


def _of_command(call: ToolCall, command: str, options: list[tuple[str, str]]) -> Intent:
    script = parse(command)
    deeds = deeds_of(command)
    effects = [Effect.EDIT if _saves_content(deed) else deed.effect for deed in deeds]
    effect = max(effects, key=_BY_WEIGHT.index, default=Effect.UNKNOWN if script.broken else Effect.NO_OP)
    pause = sum(map(seconds_slept, deeds))
    # `sleep 60; status` polls, whatever `status` is. `start; sleep 1; pytest` does not.
    if call.kind == Kind.WAIT or (Effect.WAIT in effects and effect != Effect.EDIT and (pause >= 2 or len(deeds) < 3)):
        effect = Effect.WAIT
    written = [path for deed in deeds for path in deed.writes if path != UNKNOWN_PATH]
    read = [deed.argv[-1] for deed in deeds if deed.effect == Effect.READ and len(deed.argv) > 1]
    return _identified(call, effect, script.source, script.source, [("command", script.source), *options])._replace(
        paths=tuple(written or read[:1]),
        deeds=tuple(deeds),
        pause=pause,
        acts=any(_does_more(deed, effect) for deed in deeds),
    )


def _does_more(deed: AnalysedCommand, effect: Effect) -> bool:
    if effect == Effect.EDIT:
        return deed.effect in (Effect.CHECK, Effect.UNKNOWN)
    return deed.effect == Effect.UNKNOWN and not inline_code(deed)  # Inline code that writes is seen as an edit.


def _saves_content(deed: AnalysedCommand) -> bool:
    """`cat > a.py` is an edit. `pytest > log` is still a check."""
    return bool(deed.command.redirects) and deed.effect != Effect.CHECK


def _identified(call: ToolCall, effect: Effect, label: str, text: str, arguments: list[tuple[str, str]]) -> Intent:
    values = " ".join(value for _, value in arguments)
    words = WORD.findall(values[:_MAX_CHARACTERS].lower())
    tool = re.sub(r"[^a-z]|v?\d+$|s$", "", call.tool.lower())
    # Flags and operands may be reordered freely. Reordered code is different code.
    ordered = words if effect == Effect.EDIT else sorted(words)
    label = " ".join(label[: 4 * _LABEL_LENGTH].split())
    return Intent(
        effect=effect,
        label=label if len(label) <= _LABEL_LENGTH else label[: _LABEL_LENGTH - 3] + "...",
        text=text,
        key=_key(call, arguments),
        shape=digest(tool, *ordered, values[_MAX_CHARACTERS:]),
        words=tuple(dict.fromkeys(_edit_words(values) if effect == Effect.EDIT else words)),
        paths=(),
    )


def _edit_words(text: str) -> list[str]:
    """Where an edit lands is not what it says, so line ranges go. Other numbers count, with the word before them."""
    words = WORD.findall(re.sub(r"\b\d+:\d+\b", "", text[:_MAX_CHARACTERS].lower()))
    return [f"{before} {word}" if word.isdigit() else word for before, word in zip(["", *words], words, strict=False)]


def _key(call: ToolCall, arguments: list[tuple[str, str]]) -> int:
    return digest(call.tool, *(f"{key}={value}" for key, value in sorted(arguments, key=lambda pair: pair[0])))


def _opposite(key: str) -> str:
    return {"old": "new", "new": "old"}.get(key[:3], key[:3]) + key[3:]


def _declared_wait(call: ToolCall) -> float:
    for key, value in leaves(call.args):
        if re.match("timeout|delay|duration|seconds", key) and re.fullmatch(r"\d{1,12}(\.\d+)?", value):
            return float(value) / (1000 if key.endswith("ms") else 1)
    return 0.0
