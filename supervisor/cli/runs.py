"""`guard runs` and `guard clean`."""

from __future__ import annotations

import itertools
import os
import shutil
import sys
import time
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from guardrun.drivers.common.shapes import Json, obj, seconds
from guardrun.drivers.registry import HARNESSES
from guardrun.reports import folders
from guardrun.reports.endings import UsageError
from guardrun.reports.plain import counted
from guardrun.reports.render.listing import run_table, table_row
from guardrun.supervisor.branch import orphans
from guardrun.supervisor.cli.common import AsJson, load_config, print_json, run_index, terminal, warn
from guardrun.supervisor.cli.stored import days_ago
from guardrun.supervisor.config.values import checked
from guardrun.supervisor.dashboard.wording import home_relative
from guardrun.supervisor.journal import shelf
from guardrun.supervisor.recorded.selection import STATUSES, RunFilter

_LISTED = (
    *("run_id", "status", "end_reason", "exit_code", "started_at", "duration_s", "steps", "harness", "task"),
    *("label", "workspace"),
)


def runs(
    limit: Annotated[int, typer.Option("--limit", "-n", min=0, metavar="N", help="How many; 0 means all.")] = 20,
    label: Annotated[str | None, typer.Option(metavar="GLOB", help="Only runs with this --label.")] = None,
    branch: Annotated[str | None, typer.Option(metavar="GLOB", help="Only runs on this branch.")] = None,
    workspace: Annotated[str | None, typer.Option(metavar="DIR", help="Only runs in or under this folder.")] = None,
    harness: Annotated[str | None, typer.Option(metavar="NAME", help="Only runs with this agent.")] = None,
    status: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="running, ended, died, failed or an end reason. Repeatable."),
    ] = None,
    days: Annotated[float | None, typer.Option(metavar="D", help="Only runs that started in the last D days.")] = None,
    as_json: AsJson = False,
) -> None:
    """List runs, newest first."""
    harness = harness and harness.strip().lower()
    statuses = [name.strip().lower().replace("-", "_") for name in status or ()]
    if harness and harness not in HARNESSES:
        raise UsageError(f"--harness must be one of {', '.join(HARNESSES)}, not {harness!r}.")
    if unknown := [name for name in statuses if name not in STATUSES]:
        raise UsageError(f"--status: no run is {unknown[0]!r}. Choose from {', '.join(STATUSES)}.")
    wanted = RunFilter(
        label=label,
        branch=branch,
        workspace=workspace and os.path.realpath(os.path.expanduser(workspace)),
        harness=harness,
        statuses=tuple(statuses),
        since=None if days is None else days_ago(days),
    )
    passing = ((folder, report) for folder, report in run_index().newest_first() if wanted.passes(report))
    found = itertools.islice(passing, limit or None)
    if as_json:
        print_json([_listed(folder, report) for folder, report in found])
    elif rows := [table_row(report, home_relative) for _, report in found]:
        console = terminal()
        width = console.width if sys.stdout.isatty() else None
        print("\n".join(run_table(rows, width, coloured=bool(console.color_system) and not console.no_color)))
    elif wanted == RunFilter():
        print("No runs yet. Start one with `guard run`, or try `guard demo`.")
    else:
        print("No run matches. `guard runs` lists them all.")


def _listed(folder: Path, report: Json) -> Json:
    return {key: report.get(key) for key in _LISTED} | {
        "cost_usd": obj(report.get("usage")).get("cost_usd"),
        "branch": obj(report.get("git")).get("branch"),
        "folder": str(folder),
    }


def clean(
    days: Annotated[float | None, typer.Option(metavar="D", help="Keep this many days. The default is 30.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
) -> None:
    """Delete old runs and their journals from the state folder. A folder given with --out is left where it is."""
    keep = load_config().settings.retention_days if days is None else checked("retention_days", days, "--days")
    index, removed = run_index(), 0
    if not dry_run:
        orphans.recover(index.root.parent)
    entries = sorted(index.root.iterdir()) if index.root.is_dir() else []
    for entry in entries:
        report = folders.read_report(entry)
        ours = report.get("run_id") == entry.name
        started = (seconds(report.get("started_at")) if ours else None) or entry.lstat().st_mtime
        is_run = entry.is_symlink() or (entry / folders.EVENTS).exists()
        if not is_run or time.time() - started < keep * 86400 or (ours and folders.is_live(entry)):
            continue
        try:
            if dry_run:
                print(f"{entry.name}  {datetime.fromtimestamp(started):%Y-%m-%d %H:%M}")
            elif entry.is_symlink():
                os.unlink(entry)
            else:
                shutil.rmtree(entry)
            removed += 1
        except OSError as error:
            warn(f"cannot delete {entry}: {error.strerror}.")
    journals = _clean_journals(index.root.parent, keep, dry_run=dry_run)
    also = f", and {counted(journals, 'journal')}" if journals else ""
    print(f"{'Would delete' if dry_run else 'Deleted'} {counted(removed, 'run')} older than {keep:g} days{also}.")


def _clean_journals(state: Path, days: float, *, dry_run: bool) -> int:
    """By their own age, as a run's folder may have been moved or used again."""
    removed = 0
    for journal in shelf.newest_first(state):
        if time.time() - shelf.started_at(journal) < days * 86400 or shelf.is_in_use(journal):
            continue
        try:
            if not dry_run:
                shutil.rmtree(journal)
                shelf.withdraw(journal)
            removed += 1
        except OSError as error:
            warn(f"cannot delete {journal}: {error.strerror}.")
    return removed
