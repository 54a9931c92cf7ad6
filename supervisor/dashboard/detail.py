"""One session in full: its health, its use against the caps, and its timeline."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from guardrun.drivers.common.shapes import Json, objs
from guardrun.reports.plain import dollars, one_line, short_count
from guardrun.reports.render import summary
from guardrun.reports.render.folding import folded
from guardrun.reports.render.terminal import Screen
from guardrun.reports.render.timeline import Row
from guardrun.supervisor.dashboard.view import Line
from guardrun.supervisor.dashboard.wording import home_relative
from guardrun.supervisor.health.wording import finding_line


def facts(line: Line, report: Json, usd: float | None) -> Iterator[str]:
    yield one_line(f"{line.harness} {line.name} in {home_relative(line.folder)}", 400)
    if report:
        yield ", ".join(
            f"{each.name.lower()} {each.used}" + (f" of {each.cap}" if each.cap else "")
            for each in summary.gauges(report)
            if each.used != "unknown"
        )
        if report.get("status") != "running":
            yield summary.verdict(report)
    elif line.tokens is not None:
        yield f"tokens {short_count(line.tokens)}" + ("" if usd is None else f", cost about {dollars(usd)}")
    if line.health:
        yield f"health {line.health['score']}, {line.health['status']}"
        yield from (f"  {finding_line(finding)}" for finding in objs(line.health.get("findings")))


def timeline(rows: Sequence[Row], width: int) -> list[str]:
    return list(Screen(width, coloured=True).folds(folded(rows))) or ["Nothing has happened yet."]
