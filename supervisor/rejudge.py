"""Judging a recording, as `guard check`, `guard replay` and the API do."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from guardrun.drivers.events import Action, Closing, Decision, Outcome, TurnEnded
from guardrun.drivers.shapes import Json, obj, text
from guardrun.reports.logreader import Entry, Note
from guardrun.reports.recording import Recording
from guardrun.reports.report import intervention
from guardrun.supervisor.config import layers
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.judge.judge import Judge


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


def judged(recording: Recording, judge: Judge) -> Iterator[Entry]:
    """The recording's entries, with this judge's decisions in place of any that it holds."""
    last_turn: Entry | None = None
    for entry in recording.entries():
        if isinstance(entry.item, Decision):
            continue
        yield entry
        if entry.judged and not isinstance(entry.item, Note):
            yield from (Entry(entry.time, decision) for decision in judge.judge(entry.item, entry.time))
            last_turn = entry if isinstance(entry.item, TurnEnded) else last_turn
    # Guard's own logs say when the gate was asked. Elsewhere the last word is the closing message.
    if not recording.header and last_turn and isinstance(turn := last_turn.item, TurnEnded):
        closing = judge.judge(Closing(turn.final_message), last_turn.time) if turn.outcome is Outcome.FINISHED else []
        yield from (Entry(last_turn.time, decision) for decision in closing)


def assess(path: Path, settings: Settings) -> Json:
    """What `guard check` says about one file."""
    recording = Recording(path)
    judge = judge_for(recording, settings)
    interventions = []
    for entry in judged(recording, judge):
        if isinstance(decision := entry.item, Decision) and decision.action is not Action.REFUSE:
            stops = decision.action is Action.STOP
            # The recorded agent went on, so a stop shows as the block that it also is.
            shown = decision._replace(action=Action.BLOCK) if stops else decision
            interventions.append(intervention(shown) | {"stops": stops})
    return {
        "file": str(path),
        "format": recording.format,
        "calls": judge.calls,
        "blocks": sum(item["action"] == Action.BLOCK for item in interventions),
        "would_stop": any(item["stops"] for item in interventions),
        "interventions": interventions,
        "verification": {"status": judge.verification().status},
        "unreadable_lines": recording.unreadable_lines,
    }
