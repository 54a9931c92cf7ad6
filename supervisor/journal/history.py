"""`journal.jsonl`: what changed at each call, and what was undone since. It is only ever added to."""

from __future__ import annotations

import contextlib
import json
import time
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from guardrun.drivers.common.shapes import Json
from guardrun.reports.endings import UsageError
from guardrun.supervisor.journal.entries import Change, FileEntry

FILE = "journal.jsonl"
FORMAT, VERSION = "guard-journal", 1
BEFORE_ANY_CALL = -1
INHERITED_GREEN = -2  # In place of a call: the last green state of the run that this one resumes.


class Point(NamedTuple):
    """What one look at the workspace found."""

    call: int  # The latest that had begun.
    changes: Mapping[str, Change]
    by_verify: bool = False
    doubtful: Collection[str] = ()  # The paths whose change may be the user's, in whole or in part.


class JournalHistory:
    """The records of a journal, folded. Adding one here writes nothing."""

    def __init__(self, header: Json) -> None:
        self.run_id: str = header["run_id"]
        self.root: str = header["root"]  # The top of the repository, or else the workspace.
        self.workspace: str = header["workspace"]
        self.points: list[Point] = []
        self.undos: list[Mapping[str, Change]] = []
        self._swapped: Mapping[str, Change] = {}  # For a check, and not yet put back.
        self.calls = 0
        self.green: int | None = None
        self.expected: list[str] = []  # What the latest call said that it would write.
        self.new_commits: dict[str, int] = {}
        self.changed_unfollowed: list[str] = []  # Folders in which something changed, though nobody knows what.
        self.obscured: list[str] = []  # Edited after a kill, which hides whether the last call wrote them too.
        self.cleared: set[str] = set()  # The contents in which the run found none of its secrets.
        self.is_sealed = False  # The last look has been taken.

    def add(self, record: Json) -> None:
        match record["type"]:
            case "call":
                self.calls, self.expected = record["call"] + 1, record["writes"]
            case "point":
                point = Point(record["call"], _changes_in(record), record["by_verify"], record.get("doubtful", ()))
                self.points.append(self._during_swap(point) if self._swapped else point)
            case "swap":
                self._swapped = _changes_in(record)
            case "unfollowed":
                self.changed_unfollowed = record["paths"]
            case "obscured":
                self.obscured = record["paths"]
            case "cleared":
                self.cleared.update(record["contents"])
            case "green":
                self.green = record["call"]
            case "end":
                self._seal(record)
            case "undo":
                self.undos.append(_changes_in(record))

    def _seal(self, record: Json) -> None:
        if record["points"] != len(self.points):  # A line that cannot be read is skipped, as after a kill.
            raise ValueError("a record is missing")
        self.is_sealed, self.new_commits = True, record["new_commits"]

    def _during_swap(self, found: Point) -> Point:
        """The swap never ended, so it counts as an undo. The agent's files stay, on record, as it left them."""
        own = self._swapped.keys() | {path for path, change in self.agents_changes().items() if change.is_work}
        undone = {path: change for path, change in found.changes.items() if path in own}
        self.undos.append({**self._swapped, **undone})
        self._swapped = {}
        back = {path: each._replace(before=each.after, after=each.before) for path, each in undone.items()}
        doubtful = [path for path in found.doubtful if path not in own]
        return Point(found.call, {**found.changes, **back}, by_verify=True, doubtful=doubtful)

    def changes(self, up_to: int | None = None) -> dict[str, Change]:
        """The run's own changes from the start to the state after a call, or to the end."""
        if up_to is None:
            return net(self.points)
        return net(point for point in self.points if (point.call, point.by_verify) <= (up_to, False))

    def agents_changes(self) -> dict[str, Change]:
        """The same to the end, less what `--verify` did."""
        return net(point for point in self.points if not point.by_verify)

    def changes_by_call(self) -> dict[int, dict[str, Change]]:
        grouped: dict[int, list[Point]] = {}
        for point in self.points:
            if point.call > BEFORE_ANY_CALL and not point.by_verify:
                grouped.setdefault(point.call, []).append(point)
        return {call: net(points) for call, points in grouped.items()}

    def states(self) -> dict[str, set[FileEntry | None]]:
        """All that each path has held, before or after a change of the run's own."""
        return _states_in(self.points)

    def before_doubt(self) -> dict[str, set[FileEntry | None]]:
        """The same up to a path's last doubtful change. To go back to one of these may undo the user's work."""
        found = {}
        for index, point in enumerate(self.points):
            earlier = _states_in(self.points[:index]) if point.doubtful else {}
            for path in point.doubtful:
                change = point.changes[path]
                found[path] = {change.before, *earlier.get(path, ())} - {change.after}
        return found

    def foreign_paths(self) -> list[str]:
        found = {path for point in self.points for path, each in point.changes.items() if each.foreign and each.is_work}
        return sorted(found)


def net(points: Iterable[Point], *, anyones: bool = False) -> dict[str, Change]:
    """Each path's first `before` with its last `after`, even where they are equal."""
    found: dict[str, Change] = {}
    for point in points:
        for path, change in point.changes.items():
            if anyones or not change.foreign:
                found[path] = change._replace(before=found[path].before) if path in found else change
    return found


def _states_in(points: Iterable[Point]) -> dict[str, set[FileEntry | None]]:
    states: dict[str, set[FileEntry | None]] = {}
    for point in points:
        for path, change in point.changes.items():
            if not change.foreign:
                states.setdefault(path, set()).update((change.before, change.after))
    return states


def header_record(run_id: str, root: str, workspace: str) -> Json:
    return {"format": FORMAT, "version": VERSION, "run_id": run_id, "root": root, "workspace": workspace}


def point_record(point: Point) -> Json:
    record = {"type": "point", "call": point.call, "by_verify": point.by_verify, "changes": _stored(point.changes)}
    return record | {"doubtful": sorted(point.doubtful)} if point.doubtful else record


def unfollowed_record(changed: Iterable[str]) -> Json:
    return {"type": "unfollowed", "paths": sorted(changed)}


def end_record(points: int, new_commits: Mapping[str, int]) -> Json:
    return {"type": "end", "at": time.time_ns(), "points": points, "new_commits": new_commits}


def undo_record(changes: Mapping[str, Change]) -> Json:
    return {"type": "undo", "changes": _stored(changes)}


def swap_record(changes: Mapping[str, Change]) -> Json:
    return {"type": "swap", "changes": _stored(changes)}


def line_of(record: Json) -> bytes:
    """It starts on a fresh line, since a kill may have cut the last one short. File names need not be UTF-8."""
    return b"\n" + json.dumps(record, separators=(",", ":")).encode() + b"\n"


def append(descriptor: int, *records: Json) -> None:
    with open(descriptor, "ab", closefd=False) as file:
        file.write(b"".join(map(line_of, records)))


def records_in(data: bytes) -> list[Json]:
    records = []
    for line in filter(None, data.split(b"\n")):
        with contextlib.suppress(ValueError):
            records.append(json.loads(line))
    return [record for record in records if isinstance(record, dict)]


def read_history(folder: Path) -> JournalHistory:
    path = folder / FILE
    try:
        header, *records = records_in(path.read_bytes())
        if header["version"] != VERSION:
            raise UsageError(f"{path} has version {header['version']}, and this guard reads {VERSION}. Upgrade guard.")
        history = JournalHistory(header)
        for record in records:
            history.add(record)
    except UsageError:
        raise
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}. Run guard as the user who started the run.") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise UsageError(f"{path} is damaged. The run's folder may still have its patch.") from None
    return history


def _stored(changes: Mapping[str, Change]) -> Json:
    return {
        path: [_entry_row(each.before), _entry_row(each.after), each.ignored, each.edited, each.foreign]
        for path, each in changes.items()
    }


def _changes_in(record: Json) -> dict[str, Change]:
    return {
        path: Change(_entry_in(before), _entry_in(after), ignored=ignored, edited=edited, foreign=foreign)
        for path, (before, after, ignored, edited, foreign) in record["changes"].items()
    }


def _entry_row(entry: FileEntry | None) -> list[Any] | None:
    return None if entry is None else [entry.mode, entry.content]


def _entry_in(row: list[Any] | None) -> FileEntry | None:
    return None if row is None else FileEntry(mode=row[0], content=row[1])
