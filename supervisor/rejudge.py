"""Judging a recording, as `guard check`, `guard replay` and the API do."""

from __future__ import annotations

from collections.abc import Iterator

from guardrun.drivers.events import Closing, Decision, Outcome, TurnEnded
from guardrun.drivers.shapes import obj, text
from guardrun.reports.logreader import Entry, Note
from guardrun.reports.recording import Recording
from guardrun.supervisor.config import layers
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.judge.judge import Judge


def own_settings(recording: Recording) -> Settings:
    return layers.recorded(obj(recording.header.get("settings")), str(recording.path))


def judge_for(recording: Recording, settings: Settings) -> Judge:
    """Detectors follow `settings`. What the agent was allowed to do is a fact of the recording, not a setting."""
    run = own_settings(recording) if recording.header else Settings(approve="all")
    as_run = settings._replace(approve=run.approve, allow=run.allow, verify=run.verify)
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
