"""The sink that lists where a session wandered, and what that cost."""

from array import array
from dataclasses import replace

from guardrun.drivers.events import ToolCall, Usage
from guardrun.reports.report import MAX_LISTED
from guardrun.reports.wandering import Wandering
from guardrun.supervisor.judge.findings import Category, Severity
from guardrun.supervisor.judge.judgement import Judgement
from guardrun.supervisor.judge.progress.tuning import Tuning


class Stretches:
    def __init__(self, tuning: Tuning) -> None:
        self._most_steers = tuning.max_wandering_steers
        self._found: dict[int, Wandering] = {}  # By first call.
        self._tokens = 0
        self._before_call = array("d")  # The tokens used when each call was made.

    def hear(self, judgement: Judgement) -> None:
        event, stretch = judgement.event, judgement.stretch
        if isinstance(event, Usage):
            self._tokens += sum(event[:4])
        elif isinstance(event, ToolCall):
            self._before_call.append(self._tokens)
        if stretch is None or (stretch.first_call not in self._found and len(self._found) >= MAX_LISTED):
            return
        before = self._found.get(stretch.first_call)
        findings = [finding for finding in judgement.findings if finding.category == Category.WANDERING]
        detectors = [*(before.detectors if before else ()), *(finding.detector for finding in findings)]
        steers = (before.steers if before else 0) + sum(each.severity != Severity.CRITICAL for each in findings)
        self._found[stretch.first_call] = Wandering(
            first_call=stretch.first_call,
            last_call=stretch.last_call,
            agent=getattr(event, "agent", "") or None,
            detectors=list(dict.fromkeys(detectors)),
            steers=steers,
            unheeded=stretch.steers > self._most_steers,
            tokens=None,
            token_share=None,
        )

    def listed(self) -> list[Wandering]:
        return [self._priced(each) for each in self._found.values()]

    def _priced(self, stretch: Wandering) -> Wandering:
        if self._before_call[stretch.last_call] == self._before_call[stretch.first_call]:
            return stretch  # The recording counts no tokens, or all of them at once.
        next_call = stretch.last_call + 1
        after = self._before_call[next_call] if next_call < len(self._before_call) else self._tokens
        tokens = int(after - self._before_call[stretch.first_call])
        return replace(stretch, tokens=tokens, token_share=round(tokens / self._tokens, 3))
