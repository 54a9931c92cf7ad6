"""The custodian: a process that makes one checkout, and saves and removes it however its run ends.

It runs as `python -m ...custodian FOLDER` in a session of its own. Orders and answers are JSON lines on its standard
streams. guard and its keeper both hold its input open, so the end of that means that the run's last process is gone.
"""

from __future__ import annotations

import contextlib
import json
import signal
import sys
from dataclasses import asdict
from pathlib import Path

from guardrun.reports.endings import UsageError
from guardrun.supervisor.branch.changes import note_prepared
from guardrun.supervisor.branch.making import make
from guardrun.supervisor.branch.record import Record, read_record
from guardrun.supervisor.branch.saving import CommitVerdict
from guardrun.supervisor.branch.settling import KILLED, settle
from guardrun.supervisor.journal.git import GitFailed

GIVE_UP = signal.SIGUSR1  # Heeded only while it makes the checkout, which may take minutes.


def serve(record: Record) -> None:
    verdict = KILLED
    try:
        _answer(_made(record))
        for order in map(json.loads, sys.stdin):
            if "verdict" in order:
                verdict, record.made_by_the_check = CommitVerdict(*order["verdict"]), order["made_by_the_check"]
                break
            _answer(_readied(record))
    finally:
        _answer({"saved": asdict(settle(record, verdict))})


def _made(record: Record) -> dict[str, object]:
    try:
        try:
            signal.signal(GIVE_UP, signal.default_int_handler)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [GIVE_UP])
            return {"notes": make(record)}
        finally:
            signal.signal(GIVE_UP, signal.SIG_IGN)
    except (GitFailed, OSError, UsageError, KeyboardInterrupt) as error:
        return {"error": str(error) or "it was interrupted"}


def _readied(record: Record) -> dict[str, object]:
    try:
        note_prepared(record)
        record.is_ready = True
        record.store()
    except (GitFailed, OSError) as error:
        return {"error": str(error)}
    return {}


def _answer(message: dict[str, object]) -> None:
    with contextlib.suppress(OSError), open(sys.stdout.fileno(), "w", encoding="ascii", closefd=False) as output:
        output.write(json.dumps(message) + "\n")


if __name__ == "__main__":
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)  # A service manager sends these to every process at once.
    if found := read_record(Path(sys.argv[1])):
        serve(found)
