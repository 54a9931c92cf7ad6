"""What a run that `guard batch` started is told of that batch."""

from __future__ import annotations

import json
import os
import signal
import threading
from typing import NamedTuple

VARIABLE = "GUARD_IN_BATCH"


class Membership(NamedTuple):
    run: str  # Its name in the ledger.
    base: str  # The commit to start from.
    lifeline: int  # A pipe. A byte is the number of a signal to end by, and its end means that the batch is gone.
    ledger: int
    offset: int
    left: dict[str, float]  # Of each total, when the ledger ended at that offset.

    def as_variable(self) -> dict[str, str]:
        return {VARIABLE: json.dumps(self._asdict())}


def join() -> Membership | None:
    """If a batch started this process, end when it says so or dies. Nothing that the run starts inherits this."""
    if not (told := os.environ.pop(VARIABLE, "")):
        return None
    membership = Membership(**json.loads(told))
    for descriptor in (membership.lifeline, membership.ledger):
        os.set_inheritable(descriptor, False)
    threading.Thread(target=_end_with, args=(membership.lifeline,), daemon=True).start()
    return membership


def _end_with(lifeline: int) -> None:
    said = os.read(lifeline, 1)
    os.kill(os.getpid(), said[0] if said else signal.SIGTERM)
