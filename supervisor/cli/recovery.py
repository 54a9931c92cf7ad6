"""`guard checkpoint` and `guard resume`."""

from __future__ import annotations

from guardrun.reports import folders
from guardrun.reports.endings import UsageError
from guardrun.reports.plain import printable
from guardrun.supervisor.cli.common import RunName, run_index, warn


def checkpoint(run: RunName = None) -> None:
    """Write a run's checkpoint now, even if the run is still going or has died, and print its path."""
    from guardrun.supervisor.recorded.recovery import checkpoint_of

    folder = run_index().find(run)
    markdown = checkpoint_of(folder, fresh=True).markdown
    path = folders.checkpoint_in(folder)
    try:
        folders.write_atomically(path, markdown.encode(errors="replace"))
    except OSError as error:
        raise UsageError(f"cannot write to {folder}: {error.strerror}. `guard resume` prints the checkpoint.") from None
    print(path)


def resume(run: RunName = None) -> None:
    """Print the latest checkpoint, of a run or a hooked session. `guard run --resume RUN` goes on from it."""
    from guardrun.supervisor.hooks.checkpoints import latest_checkpoint
    from guardrun.supervisor.recorded.recovery import checkpoint_of

    index = run_index()
    with_checkpoint = (
        folder
        for folder, report in index.newest_first()
        if folders.stored_checkpoint(folder) or report.get("status") == "died"
    )
    hooked = latest_checkpoint(index.root.parent, run or "")
    try:
        folder = index.find(run) if run else next(with_checkpoint, None)
    except UsageError:
        if not hooked:
            raise
        folder = None
    if hooked and (folder is None or (not run and hooked.stat().st_mtime > folder.stat().st_mtime)):
        print(printable(hooked.read_text(encoding="utf-8", errors="replace")), end="", flush=True)
        warn(f"That was a session of your own. To go on, give an agent {hooked}")
        return
    if folder is None:
        raise UsageError("no run has left a checkpoint. `guard checkpoint` makes one for the latest run.")
    found = checkpoint_of(folder)
    print(printable(found.markdown), end="", flush=True)
    warn(f"To go on: guard run --resume {run or found.report.get('run_id')}")
