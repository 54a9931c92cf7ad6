"""A batch's table as an HTML page, which links to each task's post-mortem."""

from __future__ import annotations

from urllib.parse import quote

import jinja2

from guardrun.drivers.common.shapes import Json
from guardrun.reports.render import batch
from guardrun.reports.render.page import asset


def html(result: Json) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return environment.from_string(asset("batch.html")).render(
        style=asset("page.css"),
        title=batch.title(result),
        started_at=result["started_at"][:16].replace("T", " "),
        outcome=batch.outcome(result),
        exit_code=result["exit_code"],
        tally=batch.tally(result),
        use=batch.use(result),
        headings=batch.HEADINGS,
        rows=[(batch.line_of(row), batch.kind_of(row), quote(row["post_mortem"] or "")) for row in result["tasks"]],
    )
