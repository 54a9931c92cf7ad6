"""`guard replay`."""

from __future__ import annotations

import os
import shutil
import sys
import time
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from guardrun.reports import folders
from guardrun.reports.endings import UsageError
from guardrun.supervisor.cli.common import AsJson, ConfigFile, Profile, load_config, print_json, run_index, warn

if TYPE_CHECKING:
    from guardrun.reports.log.reader import Entry
    from guardrun.reports.log.recording import Recording
    from guardrun.reports.render.folding import Filter
    from guardrun.reports.render.postmortem import PostMortem
    from guardrun.reports.render.terminal import Screen
    from guardrun.supervisor.stretches import Stretches

_POLL_SECONDS = 0.2
_BEFORE, _AFTER, _AT_END = 4, 16, 6  # Folds that an incident note quotes around the trouble, and from the end.


def replay(
    source: Annotated[
        str | None,
        typer.Argument(
            metavar="RUN|DIR|FILE", help="A run, its folder or any recording. The default is the latest run."
        ),
    ] = None,
    tool: Annotated[list[str] | None, typer.Option(metavar="GLOB", help="Only this tool's calls. Repeatable.")] = None,
    agent: Annotated[
        list[str] | None, typer.Option(metavar="main|ID", help="Only this agent's rows. Repeatable.")
    ] = None,
    interventions: Annotated[bool, typer.Option("--interventions", help="Only where guard acted.")] = False,
    no_fold: Annotated[bool, typer.Option("--no-fold", help="Show every repeat.")] = False,
    no_pager: Annotated[bool, typer.Option("--no-pager", help="Do not use $PAGER.")] = False,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Show a live run as it goes, to its end.")] = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write one self-contained page.")] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print an incident note for a ticket.")] = False,
    atif: Annotated[bool, typer.Option("--atif", help="Print the whole run as a trajectory in Harbor's ATIF.")] = False,
    rejudge: Annotated[
        bool, typer.Option("--rejudge", help="Judge the run again: under --profile or --config, else its own settings.")
    ] = False,
    profile: Profile = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Show a run's verdict, where it went wrong, and its timeline."""
    from guardrun.reports.log.coverage import warning_of
    from guardrun.reports.log.recording import Recording
    from guardrun.reports.log.stored import is_in_database
    from guardrun.reports.render.folding import Filter
    from guardrun.supervisor.recorded.post_mortem import post_mortem
    from guardrun.supervisor.recorded.timelines import timeline_of

    if markdown and as_json:
        raise UsageError("--markdown and --json both print to stdout. Give one of them.")
    if atif and (markdown or as_json or html or follow or tool or agent or interventions):
        raise UsageError("--atif prints the whole run, so it goes only with --rejudge, --profile and --config.")
    if follow and (html or markdown or as_json or rejudge or profile or config):
        raise UsageError("--follow shows the run as it is, on the terminal. It goes only with the filters.")
    is_file = source is not None and (
        (os.path.exists(source) and not os.path.isdir(source)) or is_in_database(Path(source))
    )
    path = Path(source) if source and is_file else run_index().find(source) / folders.EVENTS
    wanted = Filter(tool or (), agent or (), interventions)
    if follow and path.name == folders.EVENTS and folders.is_live(path.parent):
        _follow(path, wanted)
        return
    recording = Recording(path)
    if recording.has_decisions and not rejudge and (profile or config):
        raise UsageError("--profile and --config change nothing in a replay. Add --rejudge.")
    entries, stretches = _entries(recording, rejudge or not recording.has_decisions, profile, config)
    if atif:
        from guardrun.reports.atif.writing import trajectory_of

        print_json(trajectory_of(recording, entries))
    else:
        timeline = timeline_of(entries, recording.workspace)
        post = post_mortem(recording, timeline, wanted, not no_fold, stretches.listed() if stretches else None)
        _show(post, wanted, html, as_json=as_json, markdown=markdown, paged=not no_pager)
    if (atif or as_json or markdown or html) and (warning := warning_of(recording.passed_over.as_json())):
        warn(f"{recording.path}: {warning}")


def _show(post: PostMortem, wanted: Filter, html: Path | None, *, as_json: bool, markdown: bool, paged: bool) -> None:
    if html:
        _write_page(post, html)
    if as_json:
        _print_json(post, wanted)
    elif markdown:
        _print_note(post)
    elif not html:
        from guardrun.supervisor.cli.pager import page

        page(list(_screen().replay(post)), wanted=paged)


def _entries(
    recording: Recording, rejudge: bool, profile: str | None, config: Path | None
) -> tuple[Iterable[Entry], Stretches | None]:
    """The stretches are known once the entries have been read."""
    from guardrun.supervisor.recorded import rejudge as rejudging
    from guardrun.supervisor.stretches import Stretches

    if not rejudge:
        return recording.entries(), None
    as_recorded = recording.header and not profile and not config
    settings = rejudging.own_settings(recording) if as_recorded else load_config(config, {"profile": profile}).settings
    stretches = Stretches(settings.tuning)
    return rejudging.judged(recording, rejudging.supervision_of(recording, settings, [stretches])), stretches


def _screen() -> Screen:
    from guardrun.reports.render.terminal import Screen

    if not sys.stdout.isatty():
        return Screen()
    coloured = os.environ.get("TERM") != "dumb" and not os.environ.get("NO_COLOR")
    return Screen(shutil.get_terminal_size().columns, coloured=coloured)


def _follow(path: Path, wanted: Filter) -> None:
    from guardrun.reports.log.recording import Recording
    from guardrun.reports.render.terminal import Follower
    from guardrun.supervisor.recorded.post_mortem import post_mortem
    from guardrun.supervisor.recorded.timelines import timeline_of

    screen, timeline, was_live = _screen(), timeline_of(), True
    follower = Follower(screen, timeline.rows, wanted)

    def wait() -> bool:
        """Wait for more of the log, and say whether to read on. The log is read once more after the run has gone."""
        nonlocal was_live
        if not was_live:
            return False
        _print_now(follower.news())
        time.sleep(_POLL_SECONDS)
        was_live = folders.is_live(path.parent)
        return True

    recording = Recording(path, wait)
    timeline.workspace = recording.workspace
    for entry in recording.entries():
        timeline.add(entry)
    post = post_mortem(recording, timeline, wanted, fold=False)
    _print_now([*follower.news(final=True), "", *screen.opening(post)])


def _print_now(lines: Iterable[str]) -> None:
    print("".join(f"{line}\n" for line in lines), end="", flush=True)


def _print_json(post: PostMortem, wanted: Filter) -> None:
    recording, timeline = post.recording, [row.as_json() for row in post.timeline.rows if wanted.passes(row)]
    decisions = [decision for row in timeline for decision in row["decisions"] if decision["action"] != "refuse"]
    about: dict[str, object] = {"file": str(recording.path), "format": recording.format, "report": post.report or None}
    about["wandering"] = [asdict(stretch) for stretch in post.stretches]
    unread = {"unreadable_lines": recording.unreadable_lines, "passed_over": recording.passed_over.as_json()}
    print_json(about | {"interventions": decisions, "timeline": timeline} | unread)


def _print_note(post: PostMortem) -> None:
    from guardrun.reports.render.markdown import incident_note
    from guardrun.reports.render.terminal import Screen

    screen, folds, trouble = Screen(110), post.folds, post.trouble
    places = (index for index, fold in enumerate(folds) if trouble and any(row is trouble.row for row in fold.rows))
    place = next(places, len(folds))
    around, rest = folds[max(place - _BEFORE, 0) : place + _AFTER], folds[place + _AFTER :]
    gap = ["     …"] if len(rest) > _AT_END else []
    excerpt = [*screen.folds(around), *gap, *screen.folds(rest[-_AT_END:])]
    from_user = [line for row in post.timeline.rows if row.kind == "user" for line in screen.row(row)]
    print(
        incident_note(post.report, post.headline, str(trouble or ""), excerpt, from_user, rejudged=post.rejudged),
        end="",
    )


def _write_page(post: PostMortem, path: Path) -> None:
    from guardrun.supervisor.recorded.post_mortem import as_page

    log, target = post.recording.path.resolve(), path.resolve()
    if target in (log, log.with_name(folders.REPORT), folders.patch_in(log.parent)):
        raise UsageError(f"--html: {path} is part of the recording. Name another file.")
    content = as_page(post, run_index().root.parent)
    try:
        if path.exists() and not path.is_file():  # Such as /dev/stdout, which must not be replaced.
            path.write_bytes(content)
        else:
            folders.write_atomically(target, content)
    except OSError as error:
        raise UsageError(
            f"--html: cannot write {path}: {error.strerror}. Name a file in a folder that exists."
        ) from None
    warn(f"Wrote {path}")
