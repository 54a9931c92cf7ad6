"""What guard says to an agent that has given its answer, and is to go on."""

from __future__ import annotations

from collections.abc import Sequence

from guardrun.reports.plain import listed

_STATUS = (
    "End with one of these lines:\n"
    "GUARD-STATUS: done\nGUARD-STATUS: partial: what is left\nGUARD-STATUS: blocked: what stops you"
)
HEEDING = "Note from guard: the user has more to say. Act on it, then give your full final answer."


def asking(doubt: str) -> str:
    return (
        f"Note from guard: it is not clear that the task is done. {doubt} Nobody is here to answer or approve anything,"
        " so if work remains that you can do, decide for yourself, go on with it now, and give your full final answer."
        f" If your answer above is final, reply with the status line alone. {_STATUS}"
    )


def finishing(reason: str, failed_check: str | None) -> str:
    left = f" ({reason})" if reason else ""
    check = f"\n\n{failed_check}" if failed_check else ""
    return (
        f"Note from guard: you say that the work is only partly done{left}. Go on and finish it, then give your full"
        f" final answer. {_STATUS}{check}"
    )


def restoring(paths: Sequence[str]) -> str:
    return (
        f"Note from guard: these paths are protected, and have changed: {listed(list(paths), 20, 200)}. The run fails"
        " unless you restore each exactly as it was when you began, and delete any that is new. The original may have"
        " had uncommitted edits. Keep the rest of your work, and make it hold without those changes."
        f" {_STATUS}"
    )


def refitting(misfit: str, instruction: str) -> str:
    return f"Note from guard: your answer does not fit its schema: {misfit}. Give all of it again. {instruction}"
