"""Everything that a replay shows of one recording, whichever form it takes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from guardrun.drivers.common.shapes import Json, text
from guardrun.reports.log.coverage import warning_of
from guardrun.reports.log.recording import Recording
from guardrun.reports.plain import counted, one_line
from guardrun.reports.render import aftermath, alerts, summary
from guardrun.reports.render.folding import Fold
from guardrun.reports.render.timeline import Timeline
from guardrun.reports.render.trouble import Trouble
from guardrun.reports.wandering import Wandering, described


class PostMortem(NamedTuple):
    recording: Recording
    report: Json  # Empty unless guard made the recording.
    timeline: Timeline
    folds: list[Fold]  # The rows that were asked for.
    trouble: Trouble | None
    rejudged: bool
    # By call index, a git patch without secrets. Before its first file, `# PATH: REASON` names one that is left out.
    call_diffs: Mapping[int, bytes] = MappingProxyType({})
    stretches: Sequence[Wandering] = ()

    @property
    def headline(self) -> str:
        if self.report:
            return summary.verdict(self.report)
        name = one_line(str(self.recording.path), 4096)
        return f"{name} ({self.recording.format}): {counted(self.timeline.calls, 'call')}"

    @property
    def facts(self) -> list[tuple[str, str]]:
        is_told = self.trouble and list(self.stretches) == [self.trouble.stretch]
        wandered = [("wandered", described(self.stretches))] if self.stretches and not is_told else []
        warning = warning_of(self.recording.passed_over.as_json())
        unread = [("warning", warning)] if warning else []
        if self.report:
            run = ("run", one_line(text(self.report.get("run_id"))))
            facts = [fact for fact in summary.facts(self.report) if fact[0] != "wandered"]
            return [*wandered, *facts, *alerts.lines(self.report), *aftermath.lines(self.report), *unread, run]
        skipped = self.recording.unreadable_lines
        return [*wandered, *([("skipped", counted(skipped, "unreadable line"))] if skipped else []), *unread]
