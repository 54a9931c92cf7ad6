"""Making the post-mortem of a recording."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from guardrun.drivers.common.shapes import text
from guardrun.reports import folders
from guardrun.reports.log.recording import Recording
from guardrun.reports.render.folding import Filter, folded, nested, unfolded
from guardrun.reports.render.postmortem import PostMortem
from guardrun.reports.render.timeline import Timeline
from guardrun.reports.render.trouble import trouble_in
from guardrun.reports.wandering import Wandering, stretches_in
from guardrun.supervisor.recorded.timelines import timeline_of


def post_mortem(
    recording: Recording, timeline: Timeline, wanted: Filter, fold: bool, rejudged: Sequence[Wandering] | None = None
) -> PostMortem:
    """`rejudged` has the stretches of wandering that were found, if the recording was judged again."""
    report = folders.read_report(recording.path.parent) if recording.header else {}
    report = report if report.get("run_id") == recording.header.get("run_id") else {}
    rows = list(filter(wanted.passes, nested(timeline.rows)))
    folds = folded(rows) if fold else unfolded(rows)
    stretches = stretches_in(report) if rejudged is None else rejudged
    trouble = trouble_in(timeline.rows, report, stretches)
    return PostMortem(recording, report, timeline, folds, trouble, rejudged is not None, stretches=stretches)


def as_page(post: PostMortem, state: Path) -> bytes:
    """With each call's changes, if the run's journal is in that state folder."""
    from guardrun.reports.render.page import html  # Only a page pays for these.
    from guardrun.supervisor.recorded.call_diffs import call_diffs

    if run_id := text(post.report.get("run_id")):
        post = post._replace(call_diffs=call_diffs(state, run_id))
    return html(post).encode(errors="replace")


def page_of_run(folder: Path, state: Path) -> bytes:
    recording = Recording(folder / folders.EVENTS)
    timeline = timeline_of(recording.entries(), recording.workspace)
    return as_page(post_mortem(recording, timeline, Filter((), (), False), fold=True), state)
