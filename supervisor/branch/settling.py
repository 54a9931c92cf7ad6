"""The end of a checkout: its work is made safe, and only then is it removed."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import stat
from pathlib import Path

from guardrun.reports import folders, ownership
from guardrun.reports.endings import UsageError
from guardrun.reports.plain import listed
from guardrun.supervisor.branch.record import Record, Saved, forget, unsaved_in
from guardrun.supervisor.branch.saving import CommitVerdict, as_it_was, save
from guardrun.supervisor.journal.git import GitFailed

KILLED = CommitVerdict("killed", "guard was killed before the run had ended.")


def settle(record: Record, verdict: CommitVerdict) -> Saved:
    """The caller holds the checkout's lock, and no process of its run is left."""
    if verdict is KILLED:
        _finish_journal(record)
    if record.saved is None:
        record.saved = _saved_or_kept(record, verdict)
        with contextlib.suppress(OSError):
            record.store()
    _amend_report(record, record.saved)  # guard may be killed before it can write that itself.
    if not (record.saved.must_keep_files and record.tree.exists()):
        remove(Path(record.folder))
    return record.saved


def remove(folder: Path) -> None:
    """The record goes last, so that whoever comes next can finish this."""
    shutil.rmtree(folder / "tree", ignore_errors=True)
    if (folder / "tree").exists():  # Go and Bazel leave folders read-only.
        _make_writable(folder / "tree")
        shutil.rmtree(folder / "tree", ignore_errors=True)
    forget(folder)
    shutil.rmtree(folder, ignore_errors=True)


def _saved_or_kept(record: Record, verdict: CommitVerdict) -> Saved:
    saved = as_it_was(record)
    if not record.is_ready:
        return saved
    for lock in Path(record.folder).glob("index-*.lock"):  # Of an earlier try.
        lock.unlink()
    try:
        saved = save(record, verdict)
    except (GitFailed, OSError) as error:
        saved.failure, saved.must_keep_files = f"The work could not be put on a branch, because {error}.", True
    if saved.must_keep_files:
        saved.failure += f" Its files are kept in {_kept(record)}."
    if record.aside.exists():
        names = listed(sorted(path.name for path in record.aside.iterdir()))
        saved.notes.append(f"What git ignores or cannot store is not on the branch, but in {record.aside}: {names}.")
    return saved


def _kept(record: Record) -> Path:
    """Out of the way of the next run on this branch."""
    target = unsaved_in(Path(record.folder).parents[1], record.run_id)
    with contextlib.suppress(OSError):
        folders.make_private_folder(target.parent)
        return record.tree.rename(target)
    return record.tree


def _finish_journal(record: Record) -> None:
    """It takes its last look when it is next opened, and by then the files would be gone."""
    from guardrun.supervisor.journal import opening  # Only a kill pays for it.

    if record.is_ready:
        with contextlib.suppress(UsageError, OSError), opening.opened(Path(record.journal)):
            pass


def _amend_report(record: Record, saved: Saved) -> None:
    path = Path(record.run_folder, folders.REPORT)
    report = ownership.own_report(path)
    if report.get("run_id") == record.run_id:
        report["git"] |= {"base": record.base, "head": saved.head, "branch": saved.branch}
        report["notes"] += filter(None, [*saved.notes, saved.failure])
        with contextlib.suppress(OSError):
            folders.write_atomically(path, json.dumps(report, indent=2).encode() + b"\n")


def _make_writable(top: Path) -> None:
    for place, names, _ in os.walk(top):
        for path in (os.path.join(place, name) for name in names):
            if not os.path.islink(path):
                with contextlib.suppress(OSError):
                    os.chmod(path, stat.S_IRWXU)
