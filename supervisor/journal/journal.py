"""A run's journal, as it is written. Every method blocks, and only one thread at a time gets in."""

from __future__ import annotations

import contextlib
import os
import shutil
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from guardrun.drivers.common.shapes import Json
from guardrun.reports.folders import make_private_folder
from guardrun.supervisor.journal import history, shelf
from guardrun.supervisor.journal.baseline import Baseline
from guardrun.supervisor.journal.entries import Change, FileEntry, Stamp, digest_of, fits, inside
from guardrun.supervisor.journal.green import GreenStates
from guardrun.supervisor.journal.history import BEFORE_ANY_CALL, INHERITED_GREEN, JournalHistory, Point
from guardrun.supervisor.journal.ignoring import is_rule_file
from guardrun.supervisor.journal.neighbours import Neighbours
from guardrun.supervisor.journal.reader import ContentReader, in_reading_order, is_unsettled
from guardrun.supervisor.journal.repository import UsersRepository
from guardrun.supervisor.journal.scope import Boundaries, JournalScope
from guardrun.supervisor.journal.store import SHOWN_OF_A_CALL, Store
from guardrun.supervisor.journal.tree import Moves, Tree

SPARE = "spare"  # The folder of all that is needed only until the last look.
START = "start.jsonl"  # In there: enough to take that look later, should guard be killed.
ALIVE = "alive"  # In there: the keeper touches it as it goes, and fills it once the run has no process left.
_VERIFY = "verify"


class Journal:
    def __init__(
        self, folder: Path, workspace: Path, boundaries: Boundaries, limit: int, holds_secret: Callable[[str], bool]
    ) -> None:
        """Raises OSError if `folder` cannot be written."""
        make_private_folder(folder / SPARE)
        (folder / shelf.STARTED).touch(0o600)
        self.folder, self.store = folder, Store(folder, limit)
        self.store.folder.mkdir(0o700)
        self.fault: str | None = None  # Why records are missing from the disk, if any are.
        self._file = shelf.lock(folder)
        self._lock = threading.RLock()
        self._results: deque[Json] = deque()
        self._edited: set[str] = set()
        self._by_verify = self._is_saved = False
        self._net: dict[str, Change] = {}  # Whoever made them.
        self._digest: str | None = None
        self._green = GreenStates()
        self._verified = ""  # The state that `--verify` last began on.
        self._has_verify_failed = False  # Since the last look.
        self._resumes_since: int | None = None  # When the run that this one resumes began.
        self._edited_between: dict[str, bool] = {}  # For each path that that run changed.
        self.repository = UsersRepository.around(workspace, folder / SPARE / "git")
        self.root = self.repository.root if self.repository else workspace
        header = history.header_record(folder.name, str(self.root), str(workspace))
        os.write(self._file, history.line_of(header))
        self.history = JournalHistory(header)
        self._neighbours = Neighbours(folder, self.root)
        self._scope = JournalScope(self.root, self.repository, boundaries)
        self._tree = Tree(self.root, self._scope)
        self._baseline = Baseline(self.root, folder / SPARE, limit // 2)
        self._reader = ContentReader(self.root, self.store, self._baseline)
        self._boundaries, self._limit, self._holds_secret = boundaries, limit, holds_secret
        self._looked_at = time.time_ns()

    def begin(self, named: Iterable[str] = ()) -> None:
        """Take the baseline, or raise TooLarge. The absolute paths that are `named` are followed anywhere."""
        self._baseline.begin(self._tree, self._scope, self.repository, inside(self.root, named))
        self.store.set_aside = self._baseline.held_bytes
        recent = self._looked_at - 2 * 10**9
        self._reader.unsettled = {
            path
            for path, stamp in self._tree.stamps.items()
            if stamp[4] > recent and is_unsettled(stamp, self._looked_at)
        }

    def save_baseline(self) -> None:
        """Once, before the first call. It takes a while in a large tree, so the agent may be starting meanwhile."""
        with self._lock:
            if not self._is_saved:
                self._is_saved = True
                setup = {"boundaries": self._boundaries, "limit": self._limit} | self._scope.dump()
                self._save_start(setup | self._baseline.dump(), self._tree.named)

    def compare_exactly(self, matters: Callable[[str], bool]) -> None:
        """Have these files compared by their content, however large they are."""
        self._baseline.identify(matters)

    def take_over(self, earlier: JournalHistory, store: Store, started_at: float) -> None:
        """Go on from another run's baseline: its changes are this one's too, and so is its last green state."""
        at_green = {} if earlier.green is None else earlier.changes(earlier.green)
        states, before_doubt = earlier.states(), earlier.before_doubt()
        to_green, from_green, doubtful = {}, {}, set()
        for path, change in earlier.changes().items():
            self._follow_by_name(path)
            now, data = self._baseline.original(path)
            green = at_green[path].after if path in at_green else change.before
            self._edited_between[path] = not self._began_as_one_of(path, now, states[path])
            if change.edited:
                self._edited.add(path)
            if green == change.before and green in (now, change.after):
                continue
            self._inherit(path, change._replace(after=now), data, store)
            if green != change.before:
                to_green[path] = change._replace(after=green)
                if green:
                    self.store.take_over(green.content, store)
            if green != now:
                from_green[path] = change._replace(before=green, after=now)
                if self._edited_between[path] or (path in before_doubt and now not in before_doubt[path]):
                    doubtful.add(path)
        self._add_point(Point(INHERITED_GREEN, to_green))
        if earlier.green is not None:
            self.mark_green(INHERITED_GREEN)
        self._add_point(Point(BEFORE_ANY_CALL, from_green, doubtful=doubtful))
        self._note_unfollowed(earlier.changed_unfollowed)
        self._resumes_since = int(started_at * 10**9)

    def edited_between_runs(self, paths: Iterable[str]) -> list[str]:
        """Those of these files that someone changed after the run that this one resumes had seen them."""
        since, stamps = self._resumes_since, self._baseline.stamps
        if since is None:
            return []
        return [path for path in paths if self._edited_between.get(path, path in stamps and stamps[path][4] > since)]

    @property
    def shared_with(self) -> list[str]:
        return self._neighbours.run_ids

    @property
    def stamps_at_start(self) -> Mapping[str, Stamp]:
        return self._baseline.stamps

    def everyones_changes(self) -> dict[str, Change]:
        with self._lock:
            return dict(self._net)

    def began_as_committed(self, paths: Sequence[str]) -> bool:
        """Whether each of these files began as the run's first commit has it, and only this run has changed it."""
        with self._lock:
            changes = self.history.changes()
            by_others = {*self.history.foreign_paths(), *self.history.before_doubt()}
            if not self.repository or any(path not in changes or path in by_others for path in paths):
                return False
            began = {path: entry.content if (entry := changes[path].before) else None for path in paths}
            return began == self.repository.committed_ids(paths)

    def is_ignored(self, path: str) -> bool:
        with self._lock:
            return self._scope.is_ignored(path)

    def expect_call(self, index: int, call_id: str, writes: Sequence[str], *, acts: bool, by_edit_tool: bool) -> None:
        """A call is about to run, and names these absolute paths. What changes from now on is put down to it."""
        with self._lock:
            self.save_baseline()
            self._by_verify = False
            for path in inside(self.root, writes) if by_edit_tool else ():
                self._edited.add(path)
                self._follow_by_name(path)
            span = {"id": call_id, "at": time.time_ns(), "writes": list(writes), "acts": acts}
            self._add({"type": "call", "call": index, **span})

    def expect_verify(self) -> None:
        with self._lock:
            self.save_baseline()
            self._by_verify, self._verified = True, self.digest()
            self._add({"type": "verify", "id": _VERIFY, "at": time.time_ns(), "writes": [], "acts": True})

    def note_result(self, call_id: str = _VERIFY) -> None:
        """The one method that never blocks."""
        self._results.append({"type": "result", "id": call_id, "at": time.time_ns()})

    def note_swap(self, changes: Mapping[str, Change]) -> None:
        """These paths are about to be swapped, or with none, all are back. It is on the disk when this returns."""
        with self._lock:
            self._add(history.swap_record(changes))
            with contextlib.suppress(OSError):
                os.fsync(self._file)

    def mark_green(self, call: int) -> None:
        """A check of this call passed, on the state of the last look."""
        with self._lock:
            self._green.check_passed(self.digest(), call)
            self._note_green()

    def verify_passed(self, call: int) -> None:
        with self._lock:
            self._green.verify_passed(self._verified, call)
            self._note_green()

    def verify_failed(self) -> None:
        """Before the look that follows it. Nor is the same state green with what the command left behind."""
        with self._lock:
            self._green.verify_failed(self._verified)
            self._has_verify_failed = True
            self._note_green()

    def look(self, *, exact: bool) -> bool:
        """Record what has changed. True if that includes changes which earlier looks may have missed."""
        with self._lock:
            while self._results:
                self._add(self._results.popleft())
            began, self._tree.was_misled = time.time_ns(), False
            moves = self._tree.moves(exact=exact)
            rules_moved = any(map(is_rule_file, moves))
            is_regrouped = (exact and self._scope.reread_index()) or rules_moved
            if is_regrouped:
                self._scope.reread_rules()
                moves |= self._tree.scanned_moves()
            self._neighbours.catch_up()
            changes = self._changes_in(moves)
            if is_regrouped:
                changes = self._regrouped() | changes
            self._add_point(Point(self.history.calls - 1, changes, self._by_verify))
            if self._has_verify_failed:
                self._has_verify_failed = False
                self._green.verify_failed(self.digest())
                self._note_green()
            if exact:
                self._note_unfollowed(self._scope.changed_unfollowed())
            self._looked_at = began
            return self._tree.was_misled

    def digest(self) -> str:
        """Equal for equal content of the files that count, as of the last look."""
        with self._lock:
            if self._digest is None:
                self._digest = digest_of({path: each.after for path, each in self._net.items() if each.is_work})
            return self._digest

    def hurry(self, seconds: float) -> None:
        """From any thread: soon read no more of what the agent wrote."""
        self._reader.hurry(seconds)

    def seal(self, new_commits: dict[str, int]) -> None:
        """After the last look. What did not change is let go."""
        with self._lock:
            self._add(history.end_record(len(self.history.points), new_commits))
            self._baseline.close()
            if self.repository:
                self.repository.close()
            self._tree.close()
            shelf.withdraw(self.folder)
            if self.fault is None:
                shutil.rmtree(self.folder / SPARE, ignore_errors=True)
            os.close(self._file)

    def _began_as_one_of(self, path: str, now: FileEntry | None, entries: set[FileEntry | None]) -> bool:
        stamp = self._baseline.stamps.get(path)
        return now in entries or (stamp is not None and any(fits(stamp, entry) for entry in entries))

    def _inherit(self, path: str, change: Change, data: bytes | None, store: Store) -> None:
        if change.before:
            self.store.take_over(change.before.content, store)
        if data is not None:
            self.store.add(data, was_held=self._baseline.is_held(path))
        self._reader.current[path] = change.after
        self._scope.ignored_at_start[path] = change.ignored

    def _note_green(self) -> None:
        if self._green.last_call != self.history.green:
            self._add({"type": "green", "call": self._green.last_call})

    def _note_unfollowed(self, changed: Iterable[str]) -> None:
        if new := set(changed).difference(self.history.changed_unfollowed):
            self._add(history.unfollowed_record(new.union(self.history.changed_unfollowed)))

    def _changes_in(self, moves: Moves) -> dict[str, Change]:
        unsettled, self._reader.unsettled = self._reader.unsettled, set()
        read_again = {path: self._tree.stamps.get(path) for path in unsettled}
        changes = {}
        for path, stamp in in_reading_order(read_again | moves):
            ignored, edited = self._is_ignored(path, stamp), path in self._edited
            if found := self._reader.compare(path, stamp, ignored=ignored and not edited, has_moved=path in moves):
                changes[path] = Change(*found, ignored, edited, self._is_foreign(path, stamp))
        return changes

    def _is_ignored(self, path: str, stamp: Stamp | None) -> bool:
        if stamp is None and path in self._net:  # git cannot say whether what is gone was a folder.
            return self._net[path].ignored
        return self._scope.is_ignored(path)

    def _regrouped(self) -> dict[str, Change]:
        """The files of the run's own making that git has begun or ceased to ignore."""
        return {
            path: change._replace(before=change.after, ignored=not change.ignored)
            for path, change in self._net.items()
            if change.before is None and change.after and self._scope.is_ignored(path) != change.ignored
        }

    def _is_foreign(self, path: str, stamp: Stamp | None) -> bool:
        if not self._neighbours.run_ids:
            return False
        earliest, latest = (stamp[4], stamp[4]) if stamp and stamp[4] else (self._looked_at, time.time_ns())
        return self._neighbours.is_foreign(f"{self.root}/{path}", earliest, latest)

    def _follow_by_name(self, path: str) -> None:
        if path in self._tree.named:
            return
        if stamp := self._tree.name(path):
            self._baseline.stamps[path] = stamp
            with contextlib.suppress(OSError):
                self._baseline.hold([path])
            self.store.set_aside = self._baseline.held_bytes
        if path in self._tree.named and self._is_saved:
            self._save_start(self._baseline.dump([path]), [path])

    def _add_point(self, point: Point) -> None:
        if point.changes:
            self._net, self._digest = history.net([Point(point.call, self._net), point], anyones=True), None
            self._add(history.point_record(point))
            self._clear(change for change in point.changes.values() if not change.ignored)

    def _clear(self, changes: Iterable[Change]) -> None:
        """Record which contents hold no secret. Only the run knows its secrets, and a page is made later."""
        contents = {entry.content for change in changes for entry in change.files} - self.history.cleared
        sizes = {content: self.store.size(content) for content in contents if self.store.has(content)}
        clean, room = [], SHOWN_OF_A_CALL
        for content in sorted(sizes, key=sizes.__getitem__):
            room -= sizes[content]
            with contextlib.suppress(OSError):
                if room >= 0 and not self._holds_secret(self.store.get(content).decode(errors="replace")):
                    clean.append(content)
        if clean:
            self._add({"type": "cleared", "contents": clean})

    def _add(self, record: Json) -> None:
        """A full disk costs the undo. The run's own view of the workspace is in memory, and stays whole."""
        self.history.add(record)
        self._neighbours.own.add(record)
        try:
            history.append(self._file, record)
        except OSError as error:
            self.fault = error.strerror

    def _save_start(self, baseline: Json, named: Iterable[str]) -> None:
        try:
            descriptor = os.open(self.folder / SPARE / START, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            with open(descriptor, "ab") as file:
                file.write(history.line_of(baseline | {"named": list(named)}))
        except OSError as error:
            self.fault = error.strerror
