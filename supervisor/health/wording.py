"""A health finding, for a person."""

from __future__ import annotations

from guardrun.drivers.common.shapes import Json, count, text
from guardrun.reports.plain import one_line


def finding_line(finding: Json) -> str:
    said = f"{text(finding.get('name'))}: {text(finding.get('evidence'))}"
    return f"{-count(finding.get('points')):>3} {one_line(said, 300)}"
