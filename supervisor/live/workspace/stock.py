"""What a run has done to its workspace, as its verdict and its report need it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from guardrun.reports.redaction.redactor import Redactor
from guardrun.reports.report import GitState, JournalState, Patch, TestChanges
from guardrun.supervisor.journal.entries import Change, FileEntry, id_of
from guardrun.supervisor.journal.generated import is_built, is_generated
from guardrun.supervisor.journal.history import INHERITED_GREEN, JournalHistory
from guardrun.supervisor.journal.journal import SPARE, Journal
from guardrun.supervisor.journal.patch import diffs_of, fit_to_share
from guardrun.supervisor.journal.store import Store
from guardrun.supervisor.live.workspace.originals import Originals
from guardrun.supervisor.live.workspace.protection import Protection
from guardrun.supervisor.live.workspace.tampering import tampering

_LISTED = 5000


@dataclass(frozen=True)
class Stock:
    """Paths are from the workspace."""

    changed_files: list[str] = field(default_factory=list)
    protected_changes: list[str] = field(default_factory=list)
    has_work: bool = False  # The agent itself has changed a file, or committed a change.
    made_by_the_check: list[str] = field(default_factory=list)  # From the root: new files that only --verify wrote.
    is_complete: bool = False  # Otherwise more may have changed.
    digest: str | None = None  # Of the content.
    git: GitState = field(default_factory=GitState)
    journal: JournalState = field(default_factory=JournalState)
    # Only at the end:
    test_changes: TestChanges = field(default_factory=TestChanges)
    patch: Patch = field(default_factory=Patch)


class FinalStock(NamedTuple):
    stock: Stock
    patch: bytes


def stock_of(journal: Journal, protection: Protection | None, *, kept: bool) -> Stock:
    """As of the journal's last look."""
    history = journal.history
    changes = history.changes()
    work = {path for path, change in changes.items() if change.is_work}
    agents = history.agents_changes()
    by_agent = any(change.is_work and path in work for path, change in agents.items())
    still_there = {change.after.content for change in changes.values() if change.after}
    lost = [path for path, change in changes.items() if _is_lost(change, journal.store, still_there)]
    ignored = {path: changes[path] for path in changes.keys() - work - set(lost) if changes[path].ignored}
    return Stock(
        changed_files=_shown(work, history),
        protected_changes=protection.broken_by(journal.everyones_changes()) if protection else [],
        has_work=by_agent,
        made_by_the_check=sorted(path for path in work - agents.keys() if changes[path].status == "A"),
        digest=journal.digest(),
        journal=JournalState(
            kept=kept,
            lost=_shown(lost, history),
            shared_with=journal.shared_with,
            ignored_deleted=_shown((path for path, each in ignored.items() if _is_users_deleted(path, each)), history),
            ignored_overwritten=_shown(
                (path for path, each in ignored.items() if _is_users_overwritten(path, each)), history
            ),
            unfollowed=_shown((path for path in history.changed_unfollowed if not is_built(path)), history),
            edited_between=_shown(journal.edited_between_runs(work), history),
            inherits_green=history.green == INHERITED_GREEN,
        ),
    )


def completed(
    stock: Stock, journal: Journal, redactor: Redactor, patch_name: str, limit: int, verify: str
) -> FinalStock:
    """With the patch, and what takes reading it."""
    history, changes = journal.history, journal.history.changes()
    diffs = diffs_of(changes, journal.store, limit, journal.folder / SPARE)
    statuses = {_from_workspace(path, history): change.status for path, change in changes.items() if change.is_work}
    texts = {_from_workspace(path, history): diff.decode(errors="replace") for path, diff in diffs.by_path.items()}
    shared = fit_to_share(diffs, changes, journal.store, redactor.holds_secret)
    reasons = dict(sorted((_from_workspace(path, history), why) for path, why in shared.left_out.items())[:_LISTED])
    if not shared.by_path:
        patch = Patch("none", None, list(reasons), reasons)
    else:
        patch = Patch("partial" if reasons else "exact", patch_name, list(reasons), reasons)
    state = replace(stock.journal, discarded=_shown(_discarded(changes, journal), history))
    test_changes = tampering(statuses, texts, Originals(journal, verify).changed_verify_files())
    return FinalStock(replace(stock, test_changes=test_changes, patch=patch, journal=state), shared.patch)


def _is_lost(change: Change, store: Store, still_there: set[str]) -> bool:
    if change.before is None:
        return False
    if change.before.is_folder:
        return change.before.is_unfollowed and not (change.after and change.after.is_folder)
    return change.before.content not in still_there and not store.has(change.before.content)


def _is_users_deleted(path: str, change: Change) -> bool:
    return change.alters_a_file and change.status == "D" and not is_built(path)


def _is_users_overwritten(path: str, change: Change) -> bool:
    if change.status != "M" or is_generated(path):
        return False
    before, after = change.files
    return before.content != after.content and after.git_mode != "100755"  # An ignored program is most likely built.


def _discarded(changes: Mapping[str, Change], journal: Journal) -> list[str]:
    """The files whose uncommitted content is gone: they were deleted, or set back to the commit."""
    still_there = {change.after.content for change in changes.values() if change.after}
    replaced = [
        path
        for path, change in changes.items()
        if change.is_work and change.before and change.status != "A" and change.before.content not in still_there
    ]
    if journal.repository is None:
        return []
    committed = journal.repository.committed_ids(replaced) or {}
    found = [path for path, id_ in committed.items() if _is_discarded(changes[path], id_, journal.store)]
    return journal.repository.stored_as_is(found)


def _is_discarded(change: Change, committed: str | None, store: Store) -> bool:
    def is_committed(entry: FileEntry) -> bool:
        if entry.content == committed or not store.has(entry.content):
            return entry.content == committed
        return id_of(store.get(entry.content).replace(b"\r\n", b"\n")) == committed

    if change.before is None or not store.has(change.before.content) or is_committed(change.before):
        return False
    return change.after is None or change.after.is_folder or is_committed(change.after)


def _shown(paths: Iterable[str], history: JournalHistory) -> list[str]:
    return sorted(_from_workspace(path, history) for path in paths)[:_LISTED]


def _from_workspace(path: str, history: JournalHistory) -> str:
    if history.root == history.workspace:
        return path
    return os.path.relpath(os.path.join(history.root, path), history.workspace)
