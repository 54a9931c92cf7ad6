"""Judging a recording, as `guard check`, `guard replay` and the API do."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from guardrun.drivers.common.shapes import Json, obj, text
from guardrun.drivers.events import Action, Closing, Decision, Event, Outcome, TurnEnded, Usage
from guardrun.reports.log.reader import Entry, Note
from guardrun.reports.log.recording import Recording
from guardrun.reports.report import MAX_LISTED, intervention
from guardrun.supervisor.config import layers
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.health.monitor import HealthScorer
from guardrun.supervisor.judge.judge import Judge
from guardrun.supervisor.recorded.stats.spending import Spending


def own_settings(recording: Recording) -> Settings:
    return layers.recorded(obj(recording.header.get("settings")), str(recording.path))


def judge_for(recording: Recording, settings: Settings) -> Judge:
    """Detectors follow `settings`. What the agent was allowed to do is a fact of the recording, not a setting."""
    run = own_settings(recording) if recording.header else Settings(approve="all")
    as_run = settings._replace(approve=run.approve, allow=run.allow, verify=run.verify)
    if recording.header:
        mode = {name: getattr(run.policy, name) for name in ("mode", "lock_mode", "modes")}
        as_run = as_run._replace(policy=settings.policy._replace(**mode))
    return as_run.judge(text(recording.header.get("workspace")))


def judged(recording: Recording, judge: Judge, monitor: HealthScorer | None = None) -> Iterator[Entry]:
    """The recording's entries, with this judge's decisions in place of any that it holds."""

    def decide(event: Event, now: float | None) -> list[Entry]:
        decisions = judge.judge(event, now)
        if monitor:
            monitor.hear(event, decisions, now)
        return [Entry(now, decision) for decision in decisions]

    last_turn: Entry | None = None
    for entry in recording.entries():
        if isinstance(entry.item, Decision):
            continue
        yield entry
        if entry.judged and not isinstance(entry.item, Note):
            yield from decide(entry.item, entry.time)
            last_turn = entry if isinstance(entry.item, TurnEnded) else last_turn
    # Guard's own logs say when the gate was asked. Elsewhere the last word is the closing message.
    if not recording.header and last_turn and isinstance(turn := last_turn.item, TurnEnded):
        yield from decide(Closing(turn.final_message), last_turn.time) if turn.outcome is Outcome.FINISHED else ()


def assess(path: Path, settings: Settings) -> Json:
    """What `guard check` says about one file."""
    recording = Recording(path)
    judge = judge_for(recording, settings)
    monitor = HealthScorer(judge, settings, recording.workspace)
    interventions: list[Json] = []
    spending, actions = Spending(), Counter[Action]()
    started = False
    for entry in judged(recording, judge, monitor):
        started = started or not isinstance(entry.item, Note)
        if isinstance(entry.item, Usage):
            spending.add(entry.item)
        elif isinstance(decision := entry.item, Decision) and decision.action is not Action.REFUSE:
            actions[decision.action] += 1
            stops = decision.action is Action.STOP
            if len(interventions) < MAX_LISTED:
                # The recorded agent went on, so a stop shows as the block that it also is.
                shown = decision._replace(action=Action.BLOCK) if stops else decision
                interventions.append(intervention(shown) | {"stops": stops})
    monitor.end()
    return {
        "file": str(path),
        "format": recording.format,
        "calls": judge.calls,
        "steers": actions[Action.STEER],
        "blocks": actions[Action.BLOCK] + actions[Action.STOP],
        "would_stop": Action.STOP in actions,
        "health": monitor.health() if started else None,
        "usage": spending.as_usage(),
        "interventions": interventions,
        "verification": {"status": judge.verification().status},
        "unreadable_lines": recording.unreadable_lines,
    }
