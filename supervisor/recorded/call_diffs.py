"""What each call of a run changed, for a page that may be passed on."""

from __future__ import annotations

import os
from collections.abc import Mapping
from itertools import islice
from pathlib import Path

from guardrun.reports.endings import UsageError
from guardrun.reports.plain import one_line
from guardrun.reports.redaction.redactor import Redactor
from guardrun.reports.redaction.variables import secrets_in
from guardrun.supervisor.journal import opening, shelf
from guardrun.supervisor.journal.entries import Change
from guardrun.supervisor.journal.patch import diffs_of, fit_to_share
from guardrun.supervisor.journal.store import SHOWN_OF_A_CALL

_NOT_CLEARED = "it may hold a secret"
_MAX_CALLS = 500


def call_diffs(state: Path, run_id: str) -> dict[int, bytes]:
    """Nothing if the run has no journal here."""
    try:
        with opening.opened(shelf.journals_in(state) / Path(run_id).name) as journal:
            by_call = journal.history.changes_by_call().items()
            changing = ((call, changes) for call, changes in by_call if any(each.is_work for each in changes.values()))
            return {call: _shown(changes, journal) for call, changes in islice(changing, _MAX_CALLS)}
    except UsageError:
        return {}


def _shown(changes: Mapping[str, Change], journal: opening.OpenJournal) -> bytes:
    """The run's secrets are not known here, so a file is shown only if the run cleared both sides of it."""
    cleared, redactor = journal.history.cleared, Redactor(secrets_in(os.environ))
    diffs = fit_to_share(
        diffs_of(changes, journal.store, SHOWN_OF_A_CALL), changes, journal.store, redactor.holds_secret
    )
    left_out = dict(diffs.left_out)
    for path in diffs.by_path:
        if any(entry.content not in cleared for entry in changes[path].files):
            left_out[path] = _NOT_CLEARED
    notes = "".join(f"# {one_line(path)}: {reason}\n" for path, reason in sorted(left_out.items()))
    shown = (diff for path, diff in diffs.by_path.items() if path not in left_out)
    return redactor.redact(notes).encode(errors="replace") + b"".join(shown)
