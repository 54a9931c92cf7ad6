"""`guard diff` and `guard undo`."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, TextIO

import typer

from guardrun.reports import folders
from guardrun.reports.endings import UsageError
from guardrun.reports.plain import counted, one_line, printable
from guardrun.supervisor.cli.common import warn
from guardrun.supervisor.config.paths import state_folder
from guardrun.supervisor.journal import opening, shelf, undo_plan
from guardrun.supervisor.journal.generated import is_generated
from guardrun.supervisor.journal.history import INHERITED_GREEN, JournalHistory
from guardrun.supervisor.journal.opening import OpenJournal
from guardrun.supervisor.journal.patch import diffs_of
from guardrun.supervisor.journal.restoring import Undone
from guardrun.supervisor.journal.store import MB
from guardrun.supervisor.journal.undo import carry_out, remove_leftovers
from guardrun.supervisor.journal.undo_plan import Planner, UndoPlan, Wanted

_MAX_DIFF = 1024 * MB
_LISTED = 30
_FAILED = 1
_STATES = "`start`, `end`, `green`"

Run = Annotated[
    str | None,
    typer.Argument(metavar="RUN", help="A run's id, part of it, or its folder. The default is the latest run here."),
]


def diff(
    run: Run = None,
    to: Annotated[
        str | None,
        typer.Option(
            metavar="STATE",
            help="Only up to a call's number, `green` (the last check that passed), `start` or `end` (the default).",
        ),
    ] = None,
) -> int:
    """Print what a run changed, as a patch. Unlike changes.patch, it may hold secrets."""
    with opening.opened(_journal_of(run)) as journal:
        history, target = journal.history, _target(to, "end")
        changes = (
            {}
            if target == "start"
            else history.changes(None if target == "end" else _call_named(target, history, _STATES))
        )
        diffs = diffs_of(changes, journal.store, _MAX_DIFF)
    _print_patch(diffs.patch)
    for path, reason in sorted(diffs.left_out.items()):
        warn(f"{path} is left out, because {reason}.")
    for path in sorted(diffs.by_path.keys() & history.before_doubt().keys()):
        warn(f"The change to {path} may be yours, in whole or in part.")
    return _FAILED if diffs.left_out else 0


def undo(
    run: Run = None,
    to: Annotated[
        str | None,
        typer.Option(
            metavar="STATE",
            help="A call's number, `green` (the last check that passed), `start` (the default), `end`,"
            " or `before-undo-N` to take an undo back.",
        ),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be done.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Also replace what was edited after the run.")] = False,
    everything: Annotated[
        bool, typer.Option("--all", help="After a kill, include the edited files that the last call may have written.")
    ] = False,
) -> int:
    """Put the files back as they were before a run, or after one of its calls."""
    folder = _journal_of(run)
    if run in (None, "latest"):
        _require_here(folder)
    with opening.opened(folder) as journal:
        history = journal.history
        _require_quiet(folder, journal, force=force)
        wanted, when = _state_named(_target(to, "start"), history)
        if everything:
            wanted = {**undo_plan.state_of_obscured(history), **wanted}
        if not dry_run:
            remove_leftovers(history)
        try:
            plan = Planner(history, journal.store, shelf.started_at(folder), force=force).plan(wanted)
        except OSError as error:
            raise UsageError(f"cannot read {error.filename}: {error.strerror}. Nothing was changed.") from None
        if (plan.conflicts or plan.doubtful) and not force:
            _list(f"Edited after the run {history.run_id}", plan.conflicts, to=sys.stderr)
            _list(f"Changed by the run {history.run_id} or by you, or by both", plan.doubtful, to=sys.stderr)
            warn("Nothing was changed. --force replaces those edits too, and can itself be undone.")
            return _FAILED
        return _undo(plan, journal, when, dry_run=dry_run)


def _undo(plan: UndoPlan, journal: OpenJournal, when: str, *, dry_run: bool) -> int:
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
    _show_the_rest(plan, history, folders_left)
    commits = [f"{counted(count, 'commit')} on {branch}" for branch, count in history.new_commits.items()]
    if commits:
        print(f"Left in git: {one_line(', '.join(commits), 2000)}.")
    if os.path.lexists(f"{history.root}/.git"):
        print("Only files are restored. Commits, branches, the index and stashes stay as they are.")
    if plan.restorations and not dry_run:
        print(f"To take this back: guard undo {history.run_id} --to before-undo-{len(history.undos)}")
    return _FAILED if failures or plan.lost else 0


def _show_the_rest(plan: UndoPlan, history: JournalHistory, folders_left: list[str]) -> None:
    """What else may still differ from the state that was asked for."""
    repositories = [path for path in folders_left if os.path.lexists(f"{history.root}/{path}/.git")]
    _list("Left, as they hold a .git, which undo never removes", [f"{path}/" for path in repositories])
    _list("Left, as they hold other files", [f"{path}/" for path in folders_left if path not in repositories])
    unfollowed = [f"{path}/" for path in history.changed_unfollowed if path not in plan.lost]
    _list("Not restored: files were added or removed in these, which the journal does not follow", unfollowed)
    put_back = {path: change.after for undo in history.undos for path, change in undo.items()}
    originals = undo_plan.state_of_obscured(history)
    obscured = [path for path in originals if path not in plan.restorations and put_back.get(path) != originals[path]]
    title = (
        "Not restored: edited after the kill, but the last call may have written them too (--force --all restores them)"
    )
    _list(title, obscured)
    _list("Left, as someone else changed them", sorted(set(history.foreign_paths()).difference(history.obscured)))


def _show_restorations(plan: UndoPlan, history: JournalHistory, when: str, *, skipped: set[str], dry_run: bool) -> None:
    where = f"{one_line(history.root, 4096)} as {when} of run {history.run_id}"
    if not plan.restorations:
        print(f"Nothing to restore in {where}.")
        return
    ignored, lines = {path for path, change in history.changes().items() if change.ignored and not change.edited}, []
    for path in sorted(plan.restorations, key=lambda path: (path in ignored, is_generated(path), path)):
        restoration = plan.restorations[path]
        is_folder = any(entry and entry.is_folder for entry in (restoration.wanted or restoration.found,))
        action = "restore" if restoration.wanted else "remove"
        if path not in skipped:
            lines.append(f"{action:<8}{path}{'/' if is_folder else ''}")
    _list(f"{'Would put' if dry_run else 'Put'} the files in {where}", lines, most=None if dry_run else _LISTED)


def _list(title: str, lines: Iterable[str], *, most: int | None = _LISTED, to: TextIO | None = None) -> None:
    listed = list(lines)
    shown = ["  " + re.sub(r"[^\S ]", " ", printable(line)) for line in listed[:most]]
    if len(listed) > len(shown):
        shown.append(f"  and {len(listed) - len(shown):,} more")
    if listed:
        print(f"{title}:", *shown, sep="\n", file=to)


def _journal_of(run: str | None) -> Path:
    if run is not None and not run.strip():
        raise UsageError("RUN is empty. Give a run's id, or leave it out for the latest run here.")
    if run and re.fullmatch(r"#?\d{1,5}", run, re.ASCII) and not (Path(run) / folders.EVENTS).is_file():
        raise UsageError(
            f"{run} is too short to name a run. For the state after that call, use --to {run.lstrip('#')}."
        )
    return opening.find(state_folder(os.environ), run, Path.cwd())


def _target(to: str | None, default: str) -> str:
    return default if to is None else to.strip().lower()


def _require_here(folder: Path) -> None:
    if not opening.is_around(folder, Path.cwd()) and (workspace := shelf.header_of(folder).get("workspace")):
        raise UsageError(
            f"no run has a journal of this folder. The latest run was in {workspace}."
            f" To undo that one: guard undo {folder.name}"
        )


def _require_quiet(folder: Path, journal: OpenJournal, *, force: bool) -> None:
    history = journal.history
    if journal.descriptor is None and shelf.is_in_use(folder):
        raise UsageError(f"the run {history.run_id} is still going, or is being undone. Wait for it, or stop it first.")
    if journal.descriptor is None:
        raise UsageError(f"cannot write to {folder}, so this could not be taken back. Check its permissions.")
    if (folder / shelf.ORIGIN).exists():
        raise UsageError(
            f"the run {history.run_id} left your tree alone. To take any work back, delete its branch, if it left one."
        )
    if not os.path.isdir(history.root):
        raise UsageError(f"the run's workspace, {history.root}, is gone. Make that folder, and undo again.")
    for other, root in () if force else shelf.live_in(folder.parent):
        if other != folder and (Path(root).is_relative_to(history.root) or Path(history.root).is_relative_to(root)):
            raise UsageError(f"the run {other.name} is at work in these files. Wait for it, or use --force.")


def _state_named(target: str, history: JournalHistory) -> tuple[Wanted, str]:
    """The state, and words for when it was."""
    if target == "start":
        return undo_plan.state_at(history, None), "at the start"
    if target == "end":
        return undo_plan.state_at_end(history), "at the end"
    if found := re.fullmatch(r"before-undo-(\d{1,9})", target, re.ASCII):
        if not 1 <= int(found[1]) <= len(history.undos):
            raise UsageError(f"--to {target}: this run has had {counted(len(history.undos), 'undo')}.")
        return undo_plan.state_before_undo(history, int(found[1])), f"before undo {found[1]}"
    call = _call_named(target, history, f"{_STATES}, `before-undo-N`")
    when = "at the last passing check before the resume" if call == INHERITED_GREEN else f"after call {call}"
    return undo_plan.state_at(history, call), when


def _call_named(target: str, history: JournalHistory, states: str) -> int:
    if target == "green":
        if history.green is None:
            raise UsageError(
                f"the run {history.run_id} has no green state: no check passed, or --verify failed where one did."
                " `guard replay` shows its calls for --to."
            )
        return history.green
    found = re.fullmatch(r"#?(\d{1,9})", target, re.ASCII)
    if found is None:
        raise UsageError(f"--to takes {states} or a call's number from `guard replay`, not {target[:80]!r}.")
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
