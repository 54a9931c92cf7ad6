"""Taking the last look of a run that was killed, whenever its journal is next opened."""

from __future__ import annotations

import contextlib
import os
import shutil
import time
from pathlib import Path

from guardrun.drivers.common.shapes import Json
from guardrun.supervisor.journal import history
from guardrun.supervisor.journal.baseline import Baseline
from guardrun.supervisor.journal.entries import UNREAD, Change, Entry, Stamp, fits, folder_stamp
from guardrun.supervisor.journal.history import History, Point
from guardrun.supervisor.journal.journal import ALIVE, SPARE, START
from guardrun.supervisor.journal.reader import ContentReader, in_reading_order
from guardrun.supervisor.journal.repository import Repository
from guardrun.supervisor.journal.scope import Boundaries, Scope
from guardrun.supervisor.journal.store import Store
from guardrun.supervisor.journal.tree import Tree

_KEEPER_SECONDS = 5


def finish(folder: Path, past: History, descriptor: int) -> None:
    """Record what the last call changed, and seal the journal, whose lock the caller holds."""
    spare = folder / SPARE
    saved = history.records_in((spare / START).read_bytes()) if (spare / START).exists() else []
    records = []
    if saved and os.path.isdir(past.root):  # Or else it was killed before its agent started.
        changes = _last_changes(folder, past, saved, _end_of_run(folder))
        records.append(history.point_record(Point(past.calls - 1, changes)))
    elif saved:
        return  # The workspace may be on a disk that is not there just now.
    records.append(history.end_record(len(past.points) + len(records), {}))
    with open(descriptor, "ab", closefd=False) as file:
        file.write(b"".join(map(history.line_of, records)))
    os.fsync(descriptor)
    for record in records:
        past.add(record)
    shutil.rmtree(spare, ignore_errors=True)


def _end_of_run(folder: Path) -> int:
    """The last time at which a process of the run can have written. The keeper may still be burying them."""
    alive, deadline = folder / SPARE / ALIVE, time.monotonic() + _KEEPER_SECONDS
    if not alive.exists():
        return (folder / history.FILE).stat().st_mtime_ns
    while not alive.stat().st_size and time.monotonic() < deadline:
        time.sleep(0.05)
    return max(alive.stat().st_mtime_ns, (folder / history.FILE).stat().st_mtime_ns)


def _last_changes(folder: Path, past: History, saved: list[Json], ended_at: int) -> dict[str, Change]:
    root, setup = Path(past.root), saved[0]
    baseline = Baseline(root, folder / SPARE, 0)
    repository = Repository.around(root, folder / SPARE / "git")
    with contextlib.ExitStack() as stack:
        stack.callback(baseline.close)
        if repository:
            stack.callback(repository.close)
        scope = Scope(root, repository, Boundaries(*setup["boundaries"]))
        scope.load(setup)
        tree = Tree(root, scope)
        for part in saved:
            baseline.load(part)
            tree.named.update(part["named"])
        known = history.net(past.points, anyones=True)
        tree.stamps = _stamps_after(baseline.stamps, known)
        reader = ContentReader(root, Store(folder, setup["limit"]), baseline)
        reader.current = {path: change.after for path, change in known.items()}
        changes = {}
        for path, stamp in in_reading_order(tree.scanned_moves()):
            if stamp and path in known and fits(stamp, known[path].after):
                continue
            ignored, edited = known[path][2:4] if path in known else (scope.is_ignored(path), False)
            is_late = stamp is not None and _changed_at(root / path) > ended_at
            if not (is_late and path in known) and (
                found := reader.compare(path, stamp, ignored=ignored and not edited)
            ):
                change = Change(*found, ignored, edited)
                changes[path] = _as_late(change, f"{root}/{path}" in past.expected) if is_late else change
        return changes


def _stamps_after(at_start: dict[str, Stamp], changes: dict[str, Change]) -> dict[str, Stamp]:
    """A changed file's stamp was not stored, so it gets one that no file has, and is read again."""
    stamps = {path: stamp for path, stamp in at_start.items() if path not in changes}
    for path, change in changes.items():
        if change.after and change.after.is_folder:
            stamps[path] = folder_stamp(change.after.mode, followed=not change.after.is_unfollowed)
        elif change.after:
            stamps[path] = (change.after.mode, 0, 0, 0, 0)
    return stamps


def _as_late(change: Change, was_expected: bool) -> Change:
    """Someone has changed it since the run. If the last call was to write it too, what that call wrote is unknown."""
    if was_expected and change.after and not change.after.is_folder:
        return change._replace(after=Entry(change.after.mode, f"{UNREAD}overwritten"))
    return change._replace(foreign=True)


def _changed_at(path: Path) -> int:
    try:
        return path.lstat().st_ctime_ns
    except OSError:
        return 0
