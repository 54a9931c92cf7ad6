"""Judging a recording, as `guard check`, `guard replay` and the API do."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from guardrun.drivers.common.shapes import Json, obj, text
from guardrun.drivers.events import Action, Decision, Event
from guardrun.reports.log.last_word import LastWord
from guardrun.reports.log.reader import Entry, Note
from guardrun.reports.log.recording import Recording
from guardrun.reports.report import MAX_LISTED, intervention
from guardrun.supervisor.config import layers
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.health.monitor import HealthScorer
from guardrun.supervisor.judge.gate.gate import ClaimStatus
from guardrun.supervisor.recorded.stats.spending import Spending
from guardrun.supervisor.stretches import Stretches
from guardrun.supervisor.supervision import Sink, Supervision


def own_settings(recording: Recording) -> Settings:
    return layers.recorded(obj(recording.header.get("settings")), str(recording.path))


def supervision_of(recording: Recording, settings: Settings, sinks: Sequence[Sink] = ()) -> Supervision:
    """Detectors follow `settings`. What the agent was allowed to do is a fact of the recording, not a setting."""
    run = own_settings(recording) if recording.header else Settings(approve="all")
    as_run = settings._replace(approve=run.approve, allow=run.allow, verify=run.verify)
    if recording.header:
        mode = {name: getattr(run.policy, name) for name in ("mode", "lock_mode", "modes")}
        as_run = as_run._replace(policy=settings.policy._replace(**mode))
    return Supervision(as_run.as_in_a_run(), text(recording.header.get("workspace")), sinks=sinks)


def judged(recording: Recording, supervision: Supervision) -> Iterator[Entry]:
    """The recording's entries, with new decisions in place of any that it holds."""

    def decide(event: Event, now: float | None) -> list[Entry]:
        return [Entry(now, decision) for decision in supervision.feed(event, now).decisions]

    last_word = LastWord()
    for entry in recording.entries():
        if isinstance(entry.item, Decision):
            continue
        yield entry
        if entry.judged and not isinstance(entry.item, Note):
            yield from decide(entry.item, entry.time)
            last_word.add(entry)
    # Guard's own logs say when the gate was asked. Elsewhere the last word is the closing message.
    if not recording.marks_closing and (closing := last_word.closing()):
        yield Entry(last_word.time, closing)
        yield from decide(closing, last_word.time)


def objects(found: ClaimStatus, settings: Settings) -> bool:
    """Whether a live run would have been sent back, or failed at its end."""
    return (found.is_doubted and settings.gate) or (found.left_failing and settings.fail_incomplete) or found.gave_up


def assess(path: Path, settings: Settings) -> Json:
    """What `guard check` says about one file."""
    recording = Recording(path)
    health = HealthScorer(settings, recording.workspace)
    stretches = Stretches(settings.tuning)
    supervision = supervision_of(recording, settings, [health, stretches])
    interventions: list[Json] = []
    run = own_settings(recording) if recording.header else Settings()
    spending, actions = Spending({**run.prices, **settings.prices}, run.model), Counter[Action]()
    started = False
    for entry in judged(recording, supervision):
        started = started or not isinstance(entry.item, Note)
        spending.hear(entry.item)
        if isinstance(decision := entry.item, Decision) and decision.action is not Action.REFUSE:
            actions[decision.action] += 1
            stops = decision.action is Action.STOP
            if len(interventions) < MAX_LISTED:
                # The recorded agent went on, so a stop shows as the block that it also is.
                shown = decision._replace(action=Action.BLOCK) if stops else decision
                interventions.append(intervention(shown) | {"stops": stops})
    health.end()
    verification, passed_over = supervision.judge.verification(), recording.passed_over
    return {
        "file": str(path if path.is_dir() else recording.path),
        "format": recording.format,
        "calls": supervision.judge.calls,
        "steers": actions[Action.STEER],
        "blocks": actions[Action.BLOCK] + actions[Action.STOP],
        "would_stop": Action.STOP in actions,
        "health": health.health() if started and passed_over.calls <= supervision.judge.calls else None,
        "usage": spending.as_usage(),
        "interventions": interventions,
        "wandering": [asdict(stretch) for stretch in stretches.listed()],
        "verification": {"status": verification.status, "objects": objects(verification, settings)},
        "unreadable_lines": recording.unreadable_lines,
        "passed_over": passed_over.as_json(),
    }
