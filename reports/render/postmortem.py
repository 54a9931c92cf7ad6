"""Everything that a replay shows of one recording, whichever form it takes."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from guardrun.drivers.common.shapes import Json, text
from guardrun.reports.log.recording import Recording
from guardrun.reports.plain import counted, one_line
from guardrun.reports.render import aftermath, alerts, summary
from guardrun.reports.render.folding import Fold
from guardrun.reports.render.timeline import Timeline
from guardrun.reports.render.trouble import Trouble


class PostMortem(NamedTuple):
    recording: Recording
    report: Json  # Empty unless guard made the recording.
    timeline: Timeline
    folds: list[Fold]  # The rows that were asked for.
    trouble: Trouble | None
    rejudged: bool
    # By call index, a git patch without secrets. Before its first file, `# PATH: REASON` names one that is left out.
    call_diffs: Mapping[int, bytes] = MappingProxyType({})

    @property
    def headline(self) -> str:
        if self.report:
            return summary.verdict(self.report)
        name = one_line(str(self.recording.path), 4096)
        return f"{name} ({self.recording.format}): {counted(self.timeline.calls, 'call')}"

    @property
    def facts(self) -> list[tuple[str, str]]:
        if self.report:
            run = ("run", one_line(text(self.report.get("run_id"))))
            return [*summary.facts(self.report), *alerts.lines(self.report), *aftermath.lines(self.report), run]
        skipped = self.recording.unreadable_lines
        return [("skipped", counted(skipped, "unreadable line"))] if skipped else []
