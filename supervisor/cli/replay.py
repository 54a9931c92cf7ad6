"""`guard replay`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from guardrun.drivers.shapes import obj
from guardrun.reports import folders
from guardrun.reports.endings import UsageError
from guardrun.reports.recording import Recording
from guardrun.reports.timeline import rows_of
from guardrun.supervisor import rejudge as rejudging
from guardrun.supervisor.cli.common import AsJson, ConfigFile, Profile, load_config, print_json, run_index, terminal
from guardrun.supervisor.config.settings import Settings


def replay(
    source: Annotated[
        str | None,
        typer.Argument(
            metavar="[RUN|DIR|FILE]", help="A run, its folder or any recording. The default is the latest run."
        ),
    ] = None,
    rejudge: Annotated[
        bool, typer.Option("--rejudge", help="Judge the run again: under --profile or --config, else its own settings.")
    ] = False,
    profile: Profile = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Show a run as a timeline, with what guard did marked."""
    is_file = source is not None and Path(source).exists() and not Path(source).is_dir()
    recording = Recording(Path(source) if source and is_file else run_index().find(source))
    report = folders.read_report(recording.path.parent) if recording.header else {}
    report = report if report.get("run_id") == recording.header.get("run_id") else {}
    if recording.header and not rejudge:
        if profile or config:
            raise UsageError("--profile and --config change nothing in a replay. Add --rejudge.")
        rows = rows_of(recording.entries())
    else:
        judge = rejudging.judge_for(recording, _settings(recording, profile, config))
        rows = rows_of(rejudging.judged(recording, judge))
    if as_json:
        timeline = [row.as_json() for row in rows]
        decisions = [decision for row in timeline for decision in row["decisions"] if decision["action"] != "refuse"]
        about = {"file": str(recording.path), "format": recording.format, "report": obj(report) or None}
        print_json(
            about | {"interventions": decisions, "timeline": timeline, "unreadable_lines": recording.unreadable_lines}
        )
        return
    from guardrun.reports.terminal import show_replay

    show_replay(terminal(), recording, report, rows, rejudged=rejudge or not recording.header)


def _settings(recording: Recording, profile: str | None, config: Path | None) -> Settings:
    if recording.header and not profile and not config:
        return rejudging.own_settings(recording)
    return load_config(config, {"profile": profile}).settings
