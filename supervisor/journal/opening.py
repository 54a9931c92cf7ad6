"""Finding a run's journal and opening it."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from guardrun.drivers.common.shapes import text
from guardrun.reports import folders
from guardrun.reports.endings import UsageError
from guardrun.supervisor.journal import recovery, shelf
from guardrun.supervisor.journal.history import FILE, JournalHistory, read_history
from guardrun.supervisor.journal.store import Store
from guardrun.supervisor.journal.tree import TooLarge


class OpenJournal(NamedTuple):
    history: JournalHistory
    store: Store
    descriptor: int | None  # For adding to it. None while its run, or an undo, has it.


def find(state: Path, name: str | None, here: Path) -> Path:
    """The journal of a run. With no name: of the latest run in these files, or else of the latest anywhere."""
    journals = shelf.newest_first(state)
    if not name or name == "latest":
        nearby = (each for each in journals if is_around(each, here))
        if found := next(nearby, journals[0] if journals else None):
            return found
    elif len(matches := [each for each in journals if name in each.name]) == 1 and not Path(name).is_dir():
        return matches[0]  # Its run's folder may be gone, as after a `git clean`.
    run_folder = folders.RunIndex(state).find(name)
    run_id = text(folders.read_report(run_folder).get("run_id"))
    if found := next((each for each in journals if each.name == run_id), None):
        return found
    patch = folders.patch_in(run_folder)
    remedy = f"Its changes are in {patch}." if patch.exists() else "Check GUARD_HOME."
    raise UsageError(
        f"the run {run_id or run_folder} has no journal in {state}: it was cleaned away, or the run was made"
        f" elsewhere or by an older guard. {remedy}"
    )


def is_around(folder: Path, here: Path) -> bool:
    """Whether this place is among the files that the journal follows, or those that they are a checkout of."""
    if (folder / shelf.ORIGIN).exists():
        return here.is_relative_to(os.fsdecode((folder / shelf.ORIGIN).read_bytes()))
    return here.is_relative_to(shelf.header_of(folder).get("root") or "-")


@contextlib.contextmanager
def opened(folder: Path) -> Iterator[OpenJournal]:
    """A journal whose run was killed is finished first."""
    with contextlib.ExitStack() as stack:
        descriptor = None
        if (folder / FILE).exists():
            with contextlib.suppress(OSError):
                descriptor = shelf.lock(folder)
                stack.callback(os.close, descriptor)
        history = read_history(folder)
        if descriptor is not None and not history.is_sealed:
            try:
                recovery.finish(folder, history, descriptor)
            except (OSError, TooLarge) as error:
                raise UsageError(f"cannot finish the journal in {folder}: {error}. Check the free space.") from None
        yield OpenJournal(history, Store(folder), descriptor)
