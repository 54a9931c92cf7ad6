"""`guard runs` and `guard clean`."""

from __future__ import annotations

import itertools
import os
import shutil
import time
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from guardrun.drivers.common.shapes import count, number, obj, seconds, text
from guardrun.reports import folders
from guardrun.reports.plain import clock, counted, one_line, short_count
from guardrun.reports.render import summary
from guardrun.supervisor.branch import orphans
from guardrun.supervisor.cli.common import AsJson, load_config, print_json, run_index, terminal, warn
from guardrun.supervisor.config.values import checked
from guardrun.supervisor.journal import shelf

_LISTED = ("run_id", "status", "end_reason", "exit_code", "started_at", "duration_s", "steps", "harness", "task")


def runs(
    limit: Annotated[int, typer.Option("--limit", "-n", min=0, metavar="N", help="How many; 0 means all.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List runs, newest first."""
    found = list(itertools.islice(run_index().newest_first(), limit or None))
    if as_json:
        print_json([{key: report.get(key) for key in _LISTED} | {"folder": str(folder)} for folder, report in found])
        return
    if not found:
        print("No runs yet. Start one with `guard run`, or try `guard demo`.")
        return
    from rich.table import Column, Table
    from rich.text import Text

    console = terminal()
    fixed = [
        Column(title, no_wrap=True, min_width=width) for title, width in (("RUN", 22), ("AGENT", 6), ("ENDED", 10))
    ]
    figures = [Column(title, justify="right", no_wrap=True, min_width=5) for title in ("STEPS", "TOKENS", "TIME")]
    table = Table(*fixed, *figures, Column("TASK", no_wrap=True, ratio=1), box=None, pad_edge=False, expand=True)
    for _, report in found:
        tokens, outcome = summary.total_tokens(report), summary.outcome(report)
        table.add_row(
            one_line(text(report.get("run_id"))),
            one_line(text(obj(report.get("harness")).get("name"))),
            Text(outcome, {"finished": "green", "running": "cyan"}.get(outcome, "red")),
            str(count(report.get("steps"))),
            "-" if tokens is None else short_count(tokens),
            clock(number(report.get("duration_s")) or 0),
            one_line(text(report.get("task"))),
        )
    console.print(table)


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
