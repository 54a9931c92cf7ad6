"""Taking the last look of a run that was killed, whenever its journal is next opened."""

from __future__ import annotations

import contextlib
import os
import shutil
import time
from pathlib import Path

from guardrun.drivers.common.shapes import Json
from guardrun.supervisor.journal import history, shelf
from guardrun.supervisor.journal.baseline import Baseline
from guardrun.supervisor.journal.entries import OVERWRITTEN, Change, FileEntry, Stamp, fits, folder_stamp
from guardrun.supervisor.journal.history import JournalHistory, Point
from guardrun.supervisor.journal.journal import ALIVE, SPARE, START
from guardrun.supervisor.journal.neighbours import CallSpans
from guardrun.supervisor.journal.reader import ContentReader, in_reading_order
from guardrun.supervisor.journal.repository import UsersRepository
from guardrun.supervisor.journal.scope import Boundaries, JournalScope
from guardrun.supervisor.journal.store import Store
from guardrun.supervisor.journal.tree import Tree

_KEEPER_SECONDS = 5


def finish(folder: Path, past: JournalHistory, descriptor: int) -> None:
    """Record what the last call changed, and seal the journal, whose lock the caller holds."""
    spare = folder / SPARE
    saved = history.records_in((spare / START).read_bytes()) if (spare / START).exists() else []
    if not saved:  # It was killed before its agent started.
        records = [history.end_record(len(past.points), {})]
    elif os.path.isdir(past.root):
        records = [*_last_look(folder, past, saved), history.end_record(len(past.points) + 1, {})]
    else:
        return  # The workspace may be on a disk that is not there just now.
    history.append(descriptor, *records)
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


def _last_look(folder: Path, past: JournalHistory, saved: list[Json]) -> list[Json]:
    """The records of it, with one point among them."""
    root, setup, blame = Path(past.root), saved[0], _Blame(folder, past)
    baseline = Baseline(root, folder / SPARE, 0)
    repository = UsersRepository.around(root, folder / SPARE / "git")
    with contextlib.ExitStack() as stack:
        stack.callback(baseline.close)
        if repository:
            stack.callback(repository.close)
        scope = JournalScope(root, repository, Boundaries(*setup["boundaries"]))
        scope.load(setup)
        tree = Tree(root, scope)
        for part in saved:
            baseline.load(part)
            tree.named.update(part["named"])
        known = history.net(past.points, anyones=True)
        tree.stamps = _stamps_after(baseline.stamps, known)
        reader = ContentReader(root, Store(folder, setup["limit"]), baseline)
        reader.current = {path: change.after for path, change in known.items()}
        for path, stamp in in_reading_order(tree.scanned_moves()):
            if stamp and path in known and (fits(stamp, known[path].after) or blame.is_late(path)):
                continue  # If it is late, an undo finds that it is not as the run left it.
            ignored = known[path].ignored if path in known else scope.is_ignored(path)
            edited = path in known and known[path].edited
            if found := reader.compare(path, stamp, ignored=ignored and not edited):
                blame.add(path, Change(*found, ignored, edited), stamp)
        return [
            history.point_record(Point(past.calls - 1, blame.changes, doubtful=blame.doubtful)),
            history.unfollowed_record(scope.changed_unfollowed().union(past.changed_unfollowed)),
            {"type": "obscured", "paths": sorted(blame.obscured)},
        ]


class _Blame:
    """Tells the killed run's last changes from those that were made since, by their times."""

    def __init__(self, folder: Path, past: JournalHistory) -> None:
        self._root, self._expected = Path(past.root), past.expected
        self._started_at, self._ended_at = int(shelf.started_at(folder) * 10**9), _end_of_run(folder)
        self._spans = CallSpans()
        for record in history.records_in((folder / history.FILE).read_bytes()):
            self._spans.add(record)
        self.changes: dict[str, Change] = {}
        self.doubtful: list[str] = []
        self.obscured: list[str] = []

    def is_late(self, path: str) -> bool:
        """Whether it has been touched since the run. For what is gone, the nearest folder that is left must tell."""
        for place in (Path(path), *Path(path).parents):
            with contextlib.suppress(OSError):
                return (self._root / place).lstat().st_ctime_ns > self._ended_at and not self._is_made_anew(place)
        return False

    def add(self, path: str, change: Change, stamp: Stamp | None) -> None:
        self.changes[path] = self._as_late(path, change, stamp) if self.is_late(path) else change

    def _as_late(self, path: str, change: Change, stamp: Stamp | None) -> Change:
        if stamp is None or self._may_have_written(change, modified=stamp[2]):
            self.doubtful.append(path)
            return change
        full = str(self._root / path)
        if full in self._expected and change.after and not change.after.is_folder:
            return change._replace(after=FileEntry(change.after.mode, OVERWRITTEN))
        was_open = self._spans.claim(full, self._ended_at, self._ended_at)
        if was_open and change.status == "M" and _has_new_content(change):
            self.obscured.append(path)
        return change._replace(foreign=True)

    def _may_have_written(self, change: Change, modified: int) -> bool:
        """A `chmod` or a move leaves the time of the last write as it was."""
        if modified > self._ended_at or not _has_new_content(change):
            return False
        return change.before is not None or modified >= self._started_at

    def _is_made_anew(self, place: Path) -> bool:
        """A workspace that was deleted whole must be made again before it can be restored."""
        return place == Path() and not os.listdir(self._root)


def _has_new_content(change: Change) -> bool:
    before, after = change.before, change.after
    return after is not None and not after.is_folder and (before is None or before.content != after.content)


def _stamps_after(at_start: dict[str, Stamp], changes: dict[str, Change]) -> dict[str, Stamp]:
    """A changed file's stamp was not stored, so it gets one that no file has, and is read again."""
    stamps = {path: stamp for path, stamp in at_start.items() if path not in changes}
    for path, change in changes.items():
        if change.after and change.after.is_folder:
            stamps[path] = folder_stamp(change.after.mode, followed=not change.after.is_unfollowed)
        elif change.after:
            stamps[path] = (change.after.mode, 0, 0, 0, 0)
    return stamps
