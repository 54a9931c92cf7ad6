"""What only a live run can find out for the judge. All of it may block, so it is asked from a thread."""

from __future__ import annotations

from guardrun.drivers.events import Fact, Kind, WorkspaceSeen
from guardrun.reports.redaction.redactor import Redactor
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.live.limits.quota import QuotaSync
from guardrun.supervisor.live.workspace.tracker import Workspace
from guardrun.supervisor.resolving import resolved


class LiveFacts:
    def __init__(self, workspace: Workspace, quota: QuotaSync, redactor: Redactor) -> None:
        self._workspace, self._quota, self._redactor = workspace, quota, redactor

    def __call__(self, analysis: CallAnalysis) -> list[Fact]:
        budget = self._quota.news()
        facts: list[Fact] = [budget, self.workspace()] if budget else [self.workspace()]
        paths = resolved(analysis, str(self._workspace.root), self._redactor)
        if analysis.call.kind is Kind.EDIT:
            edited = (paths.paths[path] for path in analysis.written_paths if path in paths.paths)
            self._workspace.expect_edit(map(self._redactor.restore, edited))
        return [*facts, paths]

    def workspace(self) -> WorkspaceSeen:
        return WorkspaceSeen(self._workspace.digest())
