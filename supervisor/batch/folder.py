"""A batch's `--out` folder: holding it, and what it remembers of the times that the batch was run before.

The ledger says which attempts were started, and each attempt's own report how it ended. `batch.json` is only a view
of those, so a kill at any moment loses nothing.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from guardrun.drivers.common.shapes import Json, count, number, obj, text
from guardrun.reports import folders
from guardrun.reports.batch import PAGE, RESULT, TASKS
from guardrun.reports.endings import UsageError
from guardrun.supervisor.batch.attempts import Attempt, attempt_of
from guardrun.supervisor.batch.shards import Shard
from guardrun.supervisor.batch.taskfile import is_id
from guardrun.supervisor.branch import orphans
from guardrun.supervisor.live.limits.ledger import SPENT, TOTAL_FLAGS, Amounts, Ledger

LEDGER, _LOCK, _VERSION = "ledger.jsonl", ".batch.lock", 1
_PATIENCE = 90  # Seconds for the runs of a killed batch to end.


class Busy(Exception):
    """Another batch has the folder."""


class BatchFolder:
    def __init__(self, path: Path, ledger: Ledger) -> None:
        self.path, self.ledger = path, ledger
        self.shard: str | None = None
        self.bases: dict[str, str] = {}  # The commit that tasks start from, by repository.
        self.attempts: dict[str, list[Attempt]] = defaultdict(list)  # By task, the oldest first.
        self._numbers: Counter[str] = Counter()
        self._told: dict[str, Counter[str]] = defaultdict(Counter)

    def recall(self, state: Path) -> None:
        """Read what earlier runs of the batch did, once the work of those that were killed is on their branches."""
        started: dict[str, tuple[str, Json]] = {}  # By run, since a line that is there twice is still one attempt.
        for line in self._lines():
            match line.get("type"):
                case "batch" if count(line.get("version")) > _VERSION:
                    raise UsageError(f"{self.path} was written by a later guard. Upgrade guard.")
                case "batch":
                    self.shard = text(line.get("shard"))
                case "base":
                    self.bases[text(line.get("repository"))] = text(line.get("commit"))
                case "start" if is_id(task := text(line.get("task"))):
                    self._numbers[task] = count(line.get("attempt"))
                    started[f"{task}/{self._numbers[task]}"] = task, line
        if started:
            orphans.recover(state)
        for run, (task, line) in started.items():
            if run in self._told or self.folder_of(run).exists():
                caps = {name: cap for name in TOTAL_FLAGS if (cap := number(obj(line.get("caps")).get(name)))}
                self.settle(task, run, text(line.get("prompt")), caps)

    def begin(self, shard: Shard, bases: dict[str, str]) -> None:
        if self.shard is None:
            self.ledger.append("batch", version=_VERSION, shard=str(shard))
        for repository, commit in bases.items() - self.bases.items():
            self.ledger.append("base", repository=repository, commit=commit)
        self.bases |= bases

    def start(self, task: str, digest: str, caps: Amounts) -> str:
        """Enter a new attempt, and return its run's name."""
        self._numbers[task] += 1
        while os.path.lexists(self.folder_of(run := f"{task}/{self._numbers[task]}")):
            self._numbers[task] += 1  # A disk that ignores case gives a renamed task its old folder.
        folders.make_private_folder(self.folder_of(run).parent)
        self.ledger.append("start", task=task, attempt=self._numbers[task], prompt=digest, caps=caps)
        return run

    def spending(self) -> Iterator[tuple[str, Json]]:
        """What runs have entered since this was last asked, by task."""
        return ((text(line.get("run")).partition("/")[0], line) for line in self._lines() if line.get("type") == SPENT)

    def settle(self, task: str, run: str, digest: str, caps: Amounts) -> Attempt:
        """Take in an attempt that has ended."""
        folder, told = self.folder_of(run), self._told.pop(run, Counter())
        self.attempts[task].append(attempt_of(folder, digest, caps, folders.read_report(folder), told))
        return self.attempts[task][-1]

    def folder_of(self, run: str) -> Path:
        return self.path / TASKS / run

    def _lines(self) -> Iterator[Json]:
        for line in self.ledger.news():
            if line.get("type") == SPENT:
                figures = {name: figure for name, figure in line.items() if number(figure) is not None}
                self._told[text(line.get("run"))].update(figures)
            yield line


@contextlib.contextmanager
def held(path: Path) -> Iterator[BatchFolder]:
    """Raises Busy or UsageError. A folder in which no batch began is left as it was found."""
    if not _is_a_batchs(path):
        refuse_to_replace(path, RESULT, PAGE, TASKS, LEDGER)
    with contextlib.ExitStack() as stack:
        is_new = not path.exists()
        try:
            folders.make_private_folder(path)
            stack.callback(os.close, lock := os.open(path / _LOCK, os.O_RDWR | os.O_CREAT, 0o600))
            if not _takes(lock) or os.fstat(lock).st_nlink == 0:
                raise Busy(f"Another batch is running in {path}. Try again when it has ended.")
            stack.callback(os.close, ledger := os.open(path / LEDGER, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600))
            stack.callback(_remove_if_unused, path, is_new=is_new)
            _wait_for_runs(ledger, path)
            if is_new:  # In a repository, it is then no change of the user's.
                (path / ".gitignore").write_text("*\n")
        except OSError as error:
            raise folders.unwritable(path, error) from None
        yield BatchFolder(path, Ledger(ledger))


def _is_a_batchs(path: Path) -> bool:
    """The user may have a ledger too. The lock's file alone would not do, since a copy may lack hidden files."""
    if not (path / LEDGER).is_file():
        return False
    with contextlib.suppress(OSError), open(path / LEDGER, "rb") as file:
        return (path / _LOCK).exists() or any(
            line.get("type") == "batch" and "shard" in line for line in Ledger(file.fileno()).news()
        )
    return False


def refuse_to_replace(path: Path, *names: str) -> None:
    for name in names:
        if os.path.lexists(path / name):
            raise UsageError(f"{path / name} is in the way, and is not this batch's. Give another --out folder.")


def _wait_for_runs(ledger: int, path: Path) -> None:
    """Every run inherits the ledger, and with it this lock, which therefore ends with the last of them."""
    deadline = time.monotonic() + _PATIENCE
    while not _takes(ledger):
        if time.monotonic() > deadline:
            raise Busy(f"Runs of an earlier batch in {path} have not ended. `guard runs` lists them.")
        time.sleep(0.1)


def _takes(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _remove_if_unused(path: Path, *, is_new: bool) -> None:
    with contextlib.suppress(OSError):
        if (path / LEDGER).stat().st_size:
            return
        (path / LEDGER).unlink()
        (path / _LOCK).unlink()
        if is_new:
            (path / ".gitignore").unlink()
            path.rmdir()
