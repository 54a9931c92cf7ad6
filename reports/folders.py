"""A run's folder: making one, writing in it safely, and finding it again."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path

from guardrun.drivers.common.shapes import Json, obj, text
from guardrun.reports.endings import UsageError

REPORT, EVENTS, CHECKPOINT, PATCH = "report.json", "events.jsonl", "checkpoint.md", "changes.patch"


def new_run_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(3).hex()}"


def make_private_folder(folder: Path) -> None:
    for path in [*reversed(folder.parents), folder]:
        if not path.is_dir():
            path.mkdir(0o700, exist_ok=True)


def prepare(folder: Path) -> None:
    """Make the folder ready for a new run, whose files replace those of an earlier one."""
    if is_live(folder):
        raise UsageError(f"another run is writing to {folder}. Give this one its own --out folder.")
    try:
        make_private_folder(folder)
        for name in (REPORT, EVENTS, CHECKPOINT, PATCH):
            (folder / name).unlink(missing_ok=True)
        if not any(folder.iterdir()):  # A folder that holds other things is not guard's to lock down.
            with contextlib.suppress(PermissionError):
                folder.chmod(0o700)
    except OSError as error:
        raise unwritable(folder, error) from None


def unwritable(folder: Path, error: OSError) -> UsageError:
    return UsageError(f"cannot write to {folder}: {error.strerror}. Choose another folder with --out or GUARD_HOME.")


def temporary_for(path: Path) -> Path:
    return path.with_name(f".{path.name}.{os.getpid()}")


def write_atomically(path: Path, data: bytes) -> None:
    """Owner-only, and never seen half written."""
    temporary = temporary_for(path)
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW, 0o600), "wb") as file:
            file.write(data)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def is_live(folder: Path) -> bool:
    """A run holds a lock on its log. Unlike a pid, that ends with the process and means the same in any container."""
    try:
        with open(folder / EVENTS, "rb") as log:
            fcntl.flock(log, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def read_report(folder: Path) -> Json:
    """The stored report, or {} if there is none. Its status is `died` if it says `running` and nothing is."""
    live = is_live(folder)
    try:
        report = obj(json.loads((folder / REPORT).read_bytes()))
    except (OSError, ValueError, RecursionError):
        return {}
    return report | {"status": "died"} if report.get("status") == "running" and not live else report


class RunIndex:
    """The runs in a state folder. One that was written elsewhere with `--out` is there as a link."""

    def __init__(self, state: Path) -> None:
        self.root = state / "runs"

    def link(self, run_id: str, folder: Path) -> None:
        with contextlib.suppress(OSError):  # A run with its own folder needs no writable home.
            make_private_folder(self.root)
            (self.root / run_id).symlink_to(folder)

    def newest_first(self) -> Iterator[tuple[Path, Json]]:
        entries = sorted(self.root.iterdir(), key=_started, reverse=True) if self.root.is_dir() else []
        for entry in entries:
            report = read_report(entry)
            if report.get("run_id") == entry.name:  # A later run may have reused an `--out` folder.
                yield entry.resolve(), report

    def find(self, name: str | None) -> Path:
        """The folder of the latest run, or of the one named by a path, its id or an unambiguous part of its id."""
        if name and name != "latest" and ((path := Path(name).expanduser()) / EVENTS).is_file():
            return path
        if not name or name == "latest":
            for folder, _ in self.newest_first():
                return folder
            raise UsageError(f"no runs yet in {self.root}. Start one with `guard run`, or try `guard demo`.")
        found = [folder for folder, report in self.newest_first() if name in text(report.get("run_id"))]
        if len(found) != 1:
            problem = f"{len(found)} runs match {name!r}" if found else f"no run, run folder or file named {name!r}"
            raise UsageError(f"{problem}. `guard runs` lists the runs.")
        return found[0]


def _started(entry: Path) -> tuple[str, float]:
    try:
        return entry.name[:15], entry.lstat().st_mtime
    except OSError:
        return entry.name[:15], 0.0
