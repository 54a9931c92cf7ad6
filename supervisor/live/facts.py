"""What only a live run can find out for the judge. All of it may block, so it is asked from a thread."""

from __future__ import annotations

from guardrun.drivers.events import Fact, PathsResolved, ProtectedWrite
from guardrun.reports.redaction.redactor import Redactor
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.analysis.paths import RUN
from guardrun.supervisor.live.key_files import learn_keys_in
from guardrun.supervisor.live.limits.quota import Quotas
from guardrun.supervisor.live.workspace.tracker import WorkspaceTracker
from guardrun.supervisor.resolving import resolved
from guardrun.supervisor.weighing import weighed

_NAMED = 20


class LiveFacts:
    def __init__(self, folder: str, tracker: WorkspaceTracker, quotas: Quotas, redactor: Redactor) -> None:
        self._run_folder = redactor.redact(str(tracker.run_folder.resolve()))
        self._folder, self._tracker, self._quotas, self._redactor = folder, tracker, quotas, redactor

    def __call__(self, analysis: CallAnalysis) -> list[Fact]:
        budget = self._quotas.current.news()
        paths = resolved(analysis, self._folder, self._redactor)
        if analysis.paths_to_resolve:
            paths = PathsResolved({**paths.paths, RUN: self._run_folder})
        writes = [self._redactor.restore(paths.paths[path]) for path in analysis.written_paths if path in paths.paths]
        seen = self._tracker.before_call(analysis, writes)
        facts: list[Fact] = [budget, seen, paths] if budget else [seen, paths]
        facts += weighed(analysis, paths, self._folder, self._folder, self._redactor, self._tracker.are_own)
        learn_keys_in(analysis.reads, self._folder, self._redactor)
        if protected := self._tracker.protected_from(analysis):
            facts.append(ProtectedWrite(tuple(map(self._redactor.redact, protected[:_NAMED]))))
        return facts
