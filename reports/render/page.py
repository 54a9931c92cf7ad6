"""The post-mortem as one HTML page that needs nothing else."""

from __future__ import annotations

import base64
import hashlib
from importlib import resources

import jinja2

from guardrun.drivers.common.shapes import Json, obj, text
from guardrun.reports import folders
from guardrun.reports.plain import clock, one_line, printable
from guardrun.reports.render import summary
from guardrun.reports.render.chart import chart_of
from guardrun.reports.render.postmortem import PostMortem
from guardrun.reports.render.timeline import Row

MAX_DIFF = 500_000  # Bytes shown. A browser lays out all of them.
_LINE_KINDS = {"+": "added", "-": "removed", "@": "hunk"}


def html(post: PostMortem) -> str:
    report, script = post.report, _asset("page.js")
    places = {id(row): index for index, row in enumerate(post.timeline.rows)}
    folds = [
        {"rows": [_row(row, places[id(row)]) for row in fold.rows], "shown": fold.shown, "times": fold.times}
        for fold in post.folds
    ]
    harness = obj(report.get("harness"))
    about = [f"{text(harness.get('name'))} {text(harness.get('version'))}", report.get("model"), report.get("run_id")]
    files, is_cut = _diff(post)
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.from_string(_asset("page.html")).render(
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        outcome=summary.outcome(report) if report else one_line(post.recording.path.name),
        exit_code=report.get("exit_code"),
        detail=summary.detail(report) or post.headline,
        about=[line for part in about if (line := one_line(text(part)))],
        task=one_line(text(report.get("task")), 500),
        trouble=post.trouble and str(post.trouble),
        trouble_row=post.trouble and places[id(post.trouble.row)],
        facts=[(name, value) for name, value in post.facts if name not in ("used", "run")],
        gauges=summary.gauges(report) if report else [],
        rejudged=post.rejudged,
        chart=chart_of(post.timeline),
        folds=folds,
        files=files,
        is_cut=is_cut,
    )


def _asset(name: str) -> str:
    return (resources.files("guardrun.reports.render") / "assets" / name).read_text(encoding="utf-8")


def _row(row: Row, place: int) -> Json:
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
        "marks": [[mark.action.value, summary.label(mark), summary.said(mark)] for mark in row.decisions],
    }
    return {"place": place} | {name: value for name, value in fields.items() if value}


def _diff(post: PostMortem) -> tuple[list[tuple[str, list[tuple[str, str]]]], bool]:
    """Each file's name and its lines by kind, and whether the patch was too long to show whole."""
    try:
        with open(folders.patch_in(post.recording.path.parent), "rb") as file:
            patch = file.read(MAX_DIFF + 1) if post.report else b""
    except OSError:
        patch = b""
    files: list[tuple[str, list[tuple[str, str]]]] = []
    in_hunk = False
    for line in printable(patch[:MAX_DIFF].decode(errors="replace")).removesuffix("\n").split("\n"):
        if line.startswith("diff --git "):
            files.append((line.rpartition(" b/")[2].removeprefix("diff --git "), []))
            in_hunk = False
        elif files and (in_hunk := in_hunk or line.startswith("@@")):
            files[-1][1].append((_LINE_KINDS.get(line[:1], ""), line))
        elif files and line.startswith(("new file", "deleted file", "new mode", "rename ", "GIT binary", "Binary ")):
            files[-1][1].append(("hunk", line))
    return files, len(patch) > MAX_DIFF
