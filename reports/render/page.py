"""The post-mortem as one HTML page that needs nothing else."""

from __future__ import annotations

import base64
import functools
import hashlib
from collections.abc import Mapping
from importlib import resources

import jinja2

from guardrun.drivers.common.shapes import Json, obj, text
from guardrun.reports import folders
from guardrun.reports.plain import clock, one_line, printable
from guardrun.reports.render import diffs, summary
from guardrun.reports.render.chart import chart_of
from guardrun.reports.render.postmortem import PostMortem
from guardrun.reports.render.timeline import Row

MAX_DIFF = 500_000  # Bytes shown. A browser lays out all of them.


def html(post: PostMortem) -> str:
    report, script = post.report, asset("page.js")
    places = {id(row): index for index, row in enumerate(post.timeline.rows)}
    calls = {row.call_index for fold in post.folds for row in fold.calls if row.call_index is not None}
    changes = diffs.of_calls(post.call_diffs, calls)
    folds = [
        {"rows": [_row(row, places[id(row)], changes) for row in fold.rows], "shown": fold.shown, "times": fold.times}
        for fold in post.folds
    ]
    harness = obj(report.get("harness"))
    about = [f"{text(harness.get('name'))} {text(harness.get('version'))}", report.get("model"), report.get("run_id")]
    patch_name, patch = _patch(post)
    return _template().render(
        style=asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        outcome=summary.outcome(report) if report else one_line(post.recording.path.name),
        exit_code=report.get("exit_code"),
        detail=summary.detail(report) or post.headline,
        about=[line for part in about if (line := one_line(text(part)))],
        task=one_line(text(report.get("task")), 500),
        answer=printable(text(report.get("final_message"))).strip(),
        trouble=post.trouble and str(post.trouble),
        trouble_row=post.trouble and places[id(post.trouble.row)],
        facts=[(name, value) for name, value in post.facts if name not in ("used", "run")],
        gauges=summary.gauges(report) if report else [],
        rejudged=post.rejudged,
        chart=chart_of(post.timeline, post.stretches),
        folds=folds,
        files=diffs.files_in(patch[:MAX_DIFF]),
        kind_of=diffs.kind_of,
        rest_in=patch_name if len(patch) > MAX_DIFF else "",
        run_id=one_line(text(report.get("run_id"))),
    )


@functools.cache  # A batch makes a page for every task, and compiling leaves much garbage.
def _template() -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.from_string(asset("page.html"))


def asset(name: str) -> str:
    return (resources.files("guardrun.reports.render") / "assets" / name).read_text(encoding="utf-8")


def _row(row: Row, place: int, changes: Mapping[int, Json]) -> Json:
    fields = {
        "time": "" if row.time is None else clock(row.time),
        "kind": row.kind,
        "number": row.number,
        "depth": row.depth,
        "tool": one_line(row.tool or "", 60),
        "text": printable(row.text),
        "status": (row.status or "no result") if row.kind == "call" else "",
        "args": printable(row.arguments),
        "output": printable(row.output),
        "diff": changes.get(row.call_index) if row.kind == "call" and row.call_index is not None else None,
        "marks": [[mark.action.value, summary.label(mark), summary.said(mark)] for mark in row.decisions],
    }
    return {"place": place} | {name: value for name, value in fields.items() if value}


def _patch(post: PostMortem) -> tuple[str, bytes]:
    """The name of the run's patch, and one byte more of it than is shown."""
    path = folders.patch_in(post.recording.path.parent)
    try:
        with open(path, "rb") as file:
            return path.name, file.read(MAX_DIFF + 1) if post.report else b""
    except OSError:
        return path.name, b""
