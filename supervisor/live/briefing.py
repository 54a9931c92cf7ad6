"""What the model is told before its first step: the terms that the run will hold it to."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from guardrun.reports.plain import counted, printable
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.judge.access.modes.catalogue import mode_named

_OPENING = (
    "This is an unattended run, which guard supervises. Nobody will answer a question or approve a plan:"
    " decide for yourself, and state your assumptions."
)
_ORIGINAL_TESTS = "You may add tests, but the check must also pass with the original tests and their configuration."
_STATUS = """\
GUARD-STATUS: done
GUARD-STATUS: partial: what remains
GUARD-STATUS: blocked: what stops you"""
# With these limits the whole stays under 250 words, whatever the settings.
_LIST_WORDS, _CHECK_WORDS, _NAME_WORDS = 14, 25, 2
_CHARACTERS_A_WORD = 16


def briefing(settings: Settings, redact: Callable[[str], str]) -> str:
    """The briefing, redacted, or nothing if it is turned off. Secrets go before a cut can leave half of one."""
    if not settings.briefing:
        return ""
    terms = [
        _approvals(settings.approve, [*map(redact, settings.allow)]),
        _mode(settings, redact),
        _confinement(settings, redact),
        _protection([*map(redact, settings.protect)]),
        _ORIGINAL_TESTS if settings.protect_tests else "",
        _check(redact(settings.verify)),
        _caps(settings),
    ]
    place = ", after the JSON" if settings.output_schema else ""
    ending = f"End your final answer to the user with whichever one of these lines is true{place}:"
    return "\n".join([_OPENING, *(f"- {term}" for term in terms if term), ending, _STATUS])


def _approvals(approve: str, allow: Sequence[str]) -> str:
    if approve in ("workspace", "all"):
        return "You may edit files and run commands without asking."
    edits = "and edit the workspace" if approve == "edits" else "but not edit"
    commands = f" Also use commands and tools matching {_listed(allow)}." if allow else ""
    return f"You may read, search, write scratch files in /tmp, {edits}.{commands} The rest is refused."


def _mode(settings: Settings, redact: Callable[[str], str]) -> str:
    mode = mode_named(settings.policy.mode, settings.policy)
    if mode.writable is None:
        return "Write only in the workspace and temporary folders." if settings.policy.confine_writes else ""
    scope = f"only to {_listed([*map(redact, mode.writable)])}" if mode.writable else "nothing but scratch files"
    return f"In the mode {_quoted(redact(mode.name), _NAME_WORDS)} you may write {scope}."


def _confinement(settings: Settings, redact: Callable[[str], str]) -> str:
    if not settings.is_confined:
        return ""
    extra = f", {_listed([*map(redact, settings.policy.writable)])}" if settings.policy.writable else ""
    return f"Writes outside the workspace fail, except to $TMPDIR{extra} and caches. No sudo or credentials."


def _protection(globs: Sequence[str]) -> str:
    return f"Protected, so never change: {_listed(globs)}." if globs else ""


def _check(command: str) -> str:
    return (
        f"When you finish, guard runs this check, which must pass: {_quoted(command, _CHECK_WORDS)}" if command else ""
    )


def _caps(settings: Settings) -> str:
    caps = [
        (settings.max_steps, counted(settings.max_steps, "model request")),
        (settings.max_minutes, f"{settings.max_minutes:g} minute{'' if settings.max_minutes == 1 else 's'}"),
        (settings.max_tokens, counted(settings.max_tokens, "token")),
        (settings.max_cost, f"${settings.max_cost:g}"),
        (settings.max_memory, f"{settings.max_memory} MB of memory"),
    ]
    named = ", ".join(words for cap, words in caps if cap)
    return f"The run is cut off at: {named}." if named else ""


def _listed(items: Sequence[str]) -> str:
    """As many as fit, and the number of the rest."""
    shown = [_quoted(items[0], _LIST_WORDS)]
    for item in items[1:]:
        longer = [*shown, _quoted(item, _LIST_WORDS)]
        if _fitted(joined := " ".join(longer), _LIST_WORDS) != joined:
            return f"{', '.join(shown)} and {len(items) - len(shown)} more"
        shown = longer
    return ", ".join(shown)


def _quoted(text: str, words: int) -> str:
    whole = printable(text).strip()
    start = _fitted(whole, words)
    return f"`{start}`" if start == whole else f"`{start}…`"


def _fitted(text: str, words: int) -> str:
    start = text[: words * _CHARACTERS_A_WORD]
    ends = [word.end() for word in re.finditer(r"\S+", start)]
    return start[: ends[words - 1]] if len(ends) > words else start.rstrip()
