"""`guard diff` and `guard undo`."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, TextIO

import typer

from guardrun.reports.endings import UsageError
from guardrun.reports.plain import counted, one_line, printable
from guardrun.supervisor.cli.common import warn
from guardrun.supervisor.config.paths import state_folder
from guardrun.supervisor.journal import opening, shelf, undo_plan
from guardrun.supervisor.journal.history import History
from guardrun.supervisor.journal.opening import OpenJournal
from guardrun.supervisor.journal.patch import diffs_of
from guardrun.supervisor.journal.store import MB
from guardrun.supervisor.journal.undo import Undone, carry_out, remove_leftovers
from guardrun.supervisor.journal.undo_plan import Plan, Planner, Wanted

_MAX_DIFF = 1024 * MB
_LISTED = 30
_FAILED = 1

Run = Annotated[
    str | None,
    typer.Argument(metavar="RUN", help="A run's id, part of it, or its folder. The default is the latest run here."),
]


def diff(
    run: Run = None,
    to: Annotated[
        str | None, typer.Option(metavar="CALL|green", help="Only up to this call, or the last that passed a check.")
    ] = None,
) -> int:
    """Print what a run changed, as a patch. Unlike changes.patch, it may hold secrets."""
    with opening.opened(_journal_of(run)) as journal:
        history, target = journal.history, (to or "end").strip().lower()
        changes = (
            {} if target == "start" else history.changes(None if target == "end" else _call_named(target, history))
        )
        diffs = diffs_of(changes, journal.store, _MAX_DIFF)
    _print_patch(diffs.patch)
    for path, reason in sorted(diffs.left_out.items()):
        warn(f"{path} is left out, because {reason}.")
    return _FAILED if diffs.left_out else 0


def undo(
    run: Run = None,
    to: Annotated[
        str | None,
        typer.Option(metavar="CALL|green", help="The state after this call, or after the last that passed a check."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be done.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Also replace what was edited after the run.")] = False,
) -> int:
    """Put the files back as they were before a run, or after one of its calls."""
    folder = _journal_of(run)
    with opening.opened(folder) as journal:
        history = journal.history
        _require_quiet(folder, journal, force=force)
        wanted, when = _state_named((to or "start").strip().lower(), history)
        if not dry_run:
            remove_leftovers(history)
        try:
            plan = Planner(history, journal.store, shelf.started_at(folder), force=force).plan(wanted)
        except OSError as error:
            raise UsageError(f"cannot read {error.filename}: {error.strerror}. Nothing was changed.") from None
        if plan.conflicts and not force:
            _list("Edited after the run", plan.conflicts, to=sys.stderr)
            warn("Nothing was changed. --force replaces those edits too, and can itself be undone.")
            return _FAILED
        return _undo(plan, journal, when, dry_run=dry_run)


def _undo(plan: Plan, journal: OpenJournal, when: str, *, dry_run: bool) -> int:
    history, (failures, folders_left) = journal.history, Undone({}, [])
    if plan.restorations and not dry_run:
        try:
            failures, folders_left = carry_out(plan, journal)
        except OSError as error:
            warn(f"cannot keep what would be replaced: {error}. Nothing was changed.")
            return _FAILED
    _show_restorations(plan, history, when, skipped={*failures, *folders_left}, dry_run=dry_run)
    _list("Could not be restored", [f"{path}: {reason}" for path, reason in failures.items()])
    _list("Cannot be brought back, as the journal does not have what was there", plan.lost)
    _list("Left, as they are older than the run and may be that under another name", plan.older)
    _list("Left, as they are ignored and were edited after the run (--force restores them)", plan.passed_over)
    _list("Left, as the journal does not follow what is in them", [f"{path}/" for path in plan.unfollowed])
    _list("Left, as they hold other files", [f"{path}/" for path in folders_left])
    _list("Left, as someone else changed them", history.foreign_paths())
    commits = [f"{counted(count, 'commit')} on {branch}" for branch, count in history.new_commits.items()]
    if commits:
        print(f"Left in git: {one_line(', '.join(commits), 2000)}.")
    if os.path.lexists(f"{history.root}/.git"):
        print("Only files are restored. Commits, branches, the index and stashes stay as they are.")
    if plan.restorations and not dry_run:
        print(f"To take this back: guard undo {history.run_id} --to before-undo-{len(history.undos)}")
    return _FAILED if failures or plan.lost else 0


def _show_restorations(plan: Plan, history: History, when: str, *, skipped: set[str], dry_run: bool) -> None:
    where = f"{one_line(history.root, 4096)} as {when} of run {history.run_id}"
    if not plan.restorations:
        print(f"Nothing to restore in {where}.")
        return
    lines = []
    for path, restoration in sorted(plan.restorations.items()):
        is_folder = any(entry and entry.is_folder for entry in (restoration.wanted or restoration.found,))
        action = "restore" if restoration.wanted else "remove"
        if path not in skipped:
            lines.append(f"{action:<8}{path}{'/' if is_folder else ''}")
    _list(f"{'Would put' if dry_run else 'Put'} the files in {where}", lines, most=None if dry_run else _LISTED)


def _list(title: str, lines: Iterable[str], *, most: int | None = _LISTED, to: TextIO | None = None) -> None:
    listed = list(lines)
    shown = [f"  {one_line(line, 4096)}" for line in listed[:most]]
    if len(listed) > len(shown):
        shown.append(f"  and {len(listed) - len(shown):,} more")
    if listed:
        print(f"{title}:", *shown, sep="\n", file=to)


def _journal_of(run: str | None) -> Path:
    return opening.find(state_folder(os.environ), run, Path.cwd())


def _require_quiet(folder: Path, journal: OpenJournal, *, force: bool) -> None:
    history = journal.history
    if journal.descriptor is None and shelf.is_in_use(folder):
        raise UsageError(f"the run {history.run_id} is still going, or is being undone. Wait for it, or stop it first.")
    if journal.descriptor is None:
        raise UsageError(f"cannot write to {folder}, so this could not be taken back. Check its permissions.")
    if not os.path.isdir(history.root):
        raise UsageError(f"the run's workspace, {history.root}, is gone. Make that folder, and undo again.")
    for other, root in () if force else shelf.live_in(folder.parent):
        if other != folder and (Path(root).is_relative_to(history.root) or Path(history.root).is_relative_to(root)):
            raise UsageError(f"the run {other.name} is at work in these files. Wait for it, or use --force.")


def _state_named(target: str, history: History) -> tuple[Wanted, str]:
    """The state, and words for when it was."""
    if target == "start":
        return undo_plan.state_at(history, None), "at the start"
    if target == "end":
        return undo_plan.state_at_end(history), "at the end"
    if found := re.fullmatch(r"before-undo-(\d{1,9})", target, re.ASCII):
        if not 1 <= int(found[1]) <= len(history.undos):
            raise UsageError(f"--to {target}: this run has had {counted(len(history.undos), 'undo')}.")
        return undo_plan.state_before_undo(history, int(found[1])), f"before undo {found[1]}"
    call = _call_named(target, history)
    return undo_plan.state_at(history, call), f"after call {call}"


def _call_named(target: str, history: History) -> int:
    if target == "green":
        if history.green is None:
            raise UsageError(f"no check passed in the run {history.run_id}. `guard replay` shows its calls for --to.")
        return history.green
    found = re.fullmatch(r"#?(\d{1,9})", target, re.ASCII)
    if found is None:
        raise UsageError(
            f"--to takes `start`, `end`, `green` or a call's number from `guard replay`, not {target[:80]!r}."
        )
    if int(found[1]) >= history.calls:
        made = f"its calls are 0 to {history.calls - 1}" if history.calls else "it made no call"
        raise UsageError(f"--to {target}: the run {history.run_id} has no such call: {made}.")
    return int(found[1])


def _print_patch(patch: bytes) -> None:
    """Exact in a pipe or a file. A terminal would obey what is in the files."""
    if sys.stdout.isatty():
        print(printable(patch.decode(errors="replace")), end="")
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(patch)
