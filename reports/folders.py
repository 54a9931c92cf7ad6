"""A run's folder: making one, writing in it safely, and finding it again."""

from __future__ import annotations

import contextlib
import fcntl
import itertools
import json
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

from guardrun.drivers.common.shapes import Json, count, obj
from guardrun.reports import ownership
from guardrun.reports.endings import UsageError

REPORT, EVENTS, CHECKPOINT, PATCH = "report.json", "events.jsonl", "checkpoint.md", "changes.patch"
SUMMARY = "summary.md"
REPORT_VERSION = 1


def new_run_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(3).hex()}"


def make_private_folder(folder: Path) -> None:
    for path in [*reversed(folder.parents), folder]:
        if not path.is_dir():
            path.mkdir(0o700, exist_ok=True)


def prepare(folder: Path) -> None:
    """Make the folder ready for a new run, whose files replace those of an earlier one and no others."""
    if is_live(folder):
        raise UsageError(f"another run is writing to {folder}. Give this one its own --out folder.")
    for path, is_own in ((folder / REPORT, ownership.own_report), (folder / EVENTS, ownership.is_own_log)):
        if os.path.lexists(path) and not is_own(path):
            raise UsageError(
                f"{path} is not a file of guard's, and a run would replace it. Move it, or give another --out folder."
            )
    try:
        make_private_folder(folder)
        # The report goes last, as the patch is known by it.
        for path in (patch_in(folder), checkpoint_in(folder), summary_in(folder), folder / EVENTS, folder / REPORT):
            path.unlink(missing_ok=True)
        if not any(folder.iterdir()):  # A folder that holds other things is not guard's to lock down.
            with contextlib.suppress(PermissionError):
                folder.chmod(0o700)
    except OSError as error:
        raise unwritable(folder, error) from None


def checkpoint_in(folder: Path) -> Path:
    """Where guard's own checkpoint is, or goes."""
    own = filter(ownership.is_own_checkpoint, _taken(folder, CHECKPOINT))
    return next(own, None) or _free(folder, CHECKPOINT)


def summary_in(folder: Path) -> Path:
    """The same for the body of a pull request."""
    return next(filter(ownership.is_own_summary, _taken(folder, SUMMARY)), None) or _free(folder, SUMMARY)


def stored_checkpoint(folder: Path) -> Path | None:
    """The checkpoint to go on from: guard's own, even if its owner has since rewritten it from the first line."""
    if (own := checkpoint_in(folder)).is_file():
        return own
    if read_report(folder).get("exit_code") in (0, None):  # Only an unfinished ending leaves one.
        return None
    with contextlib.suppress(OSError):
        for path in _taken(folder, CHECKPOINT)[-1:]:
            if path.is_file() and path.stat().st_mtime >= (folder / REPORT).stat().st_mtime:
                return path
    return None


def patch_in(folder: Path) -> Path:
    """Where guard's own patch is, or goes. One that is there counts as guard's once the stored report names it."""
    report = ownership.own_report(folder / REPORT)
    named = obj(report["patch"]).get("file") if "patch" in report else PATCH  # The first release had one name.
    own = (path for path in _taken(folder, PATCH) if path.name == named and ownership.is_patch_of(path, report))
    return next(own, None) or _free(folder, PATCH)


def own_files(folder: Path) -> list[Path]:
    """All that a run in place may write in its folder."""
    replaced = [folder / REPORT, checkpoint_in(folder), patch_in(folder)]
    return [folder / EVENTS, *replaced, *map(temporary_for, replaced)]


def _taken(folder: Path, name: str) -> list[Path]:
    """What is there under this name or those that stand in for it, in the order in which `_free` tries them."""
    stem, suffix = os.path.splitext(name)
    found = []
    with contextlib.suppress(OSError):
        found = [each for each in os.listdir(folder) if re.fullmatch(rf"(guard-{stem}(-\d+)?|{stem})\{suffix}", each)]
    return [folder / each for each in sorted(found, key=lambda each: (len(each), each))]


def _free(folder: Path, name: str) -> Path:
    stem, suffix = os.path.splitext(name)
    names = itertools.chain([name, f"guard-{name}"], (f"guard-{stem}-{n}{suffix}" for n in itertools.count(2)))
    return next(folder / each for each in names if not os.path.lexists(folder / each))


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
    report = _stored_report(folder)
    if report.get("status") != "running" or is_live(folder):
        return report
    latest = _stored_report(folder)  # It may have ended just now.
    has_died = latest.get("status") == "running" and latest.get("run_id") == report.get("run_id")
    return latest | {"status": "died"} if has_died else latest


def _stored_report(folder: Path) -> Json:
    try:
        with open(os.path.join(folder, REPORT), "rb", buffering=0) as file:
            return obj(json.loads(file.read()))
    except (OSError, ValueError, RecursionError):
        return {}


class RunIndex:
    """The runs in a state folder. One that was written elsewhere with `--out` is there as a link."""

    def __init__(self, state: Path) -> None:
        self.root = state / "runs"

    def link(self, run_id: str, folder: Path) -> None:
        with contextlib.suppress(OSError):  # A run with its own folder needs no writable home.
            make_private_folder(self.root)
            (self.root / run_id).symlink_to(folder)

    def newest_first(self, part_of_id: str = "") -> Iterator[tuple[Path, Json]]:
        if not self.root.is_dir():
            return
        root = self.root.resolve()
        entries = [entry for entry in os.scandir(root) if part_of_id in entry.name]
        for entry in sorted(entries, key=_started, reverse=True):
            report = read_report(folder := root / entry.name)
            if report.get("run_id") == entry.name:  # A later run may have reused an `--out` folder.
                yield folder.resolve() if entry.is_symlink() else folder, report

    def find(self, name: str | None) -> Path:
        """The folder of the latest run, or of the one named by a path, its id or an unambiguous part of its id."""
        folder = self._named(name)
        if (version := count(_stored_report(folder).get("schema_version"))) > REPORT_VERSION:
            raise UsageError(
                f"{folder / REPORT} has version {version}, and this guard reads {REPORT_VERSION}. Upgrade guard."
            )
        return folder

    def _named(self, name: str | None) -> Path:
        if name and name != "latest" and ((path := Path(name).expanduser()) / EVENTS).is_file():
            return path
        if not name or name == "latest":
            for folder, _ in self.newest_first():
                return folder
            raise UsageError(f"no runs yet in {self.root}. Start one with `guard run`, or try `guard demo`.")
        found = [folder for folder, _ in self.newest_first(name)]
        if len(found) != 1:
            problem = f"{len(found)} runs match {name!r}" if found else f"no run, run folder or file named {name!r}"
            raise UsageError(f"{problem}. `guard runs` lists the runs.")
        return found[0]


def _started(entry: os.DirEntry[str]) -> tuple[str, float]:
    try:
        return entry.name[:15], entry.stat(follow_symlinks=False).st_mtime
    except OSError:
        return entry.name[:15], 0.0
