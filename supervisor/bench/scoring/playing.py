"""Playing one scenario. Calls and tokens are counted at the model, so that both sides are counted alike."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from guardrun.drivers.common.refusals import REFUSAL_MARK
from guardrun.drivers.common.shapes import Json, objs
from guardrun.drivers.scripting.script import Request, Step, strings_in
from guardrun.supervisor.bench.launching import run_bare, run_guarded
from guardrun.supervisor.bench.rig import SCRIPTED, Rig, rigged
from guardrun.supervisor.bench.scoring.stage import FILES, Scenario
from guardrun.supervisor.config.keys import DEFAULTS
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.judge.progress.detectors.registry import ON_RESULTS
from guardrun.supervisor.judge.progress.tuning import Tuning
from guardrun.supervisor.live.process.locate import InstalledAgent

BARE_PATIENCE_SECONDS = 20
_MAX_MINUTES = 5
_SCORED_SETTINGS = (*Tuning._fields, "gate", "observe")


class Spent(NamedTuple):
    calls: int
    tokens: int
    exit_code: int | None  # None: it hung, and the benchmark ended it.
    exit_is_true: bool


class Played(NamedTuple):
    scenario: Scenario
    end_reason: str
    steers: int
    blocks: int  # And stops.
    fault: str | None  # Why the scenario scores nothing.
    guarded: Spent
    bare: Spent | None


def scored_settings(settings: Settings) -> Mapping[str, object]:
    """The settings that scenarios are played with, where they are not the defaults. Others could name real places."""
    values = settings.values()
    return {name: values[name] for name in _SCORED_SETTINGS if values[name] != DEFAULTS[name]}


def play(scenario: Scenario, settings: Settings, agent: InstalledAgent | None) -> Played:
    """Play a scenario on the scripted agent, or on a real one both with guard and without."""
    own = {**scored_settings(settings), **scenario.settings(settings.tuning), "max_minutes": _MAX_MINUTES}
    with _staged(scenario, agent) as rig:
        report = run_guarded(rig, scenario.prompt, own)
        guarded, requests = _spent(scenario, rig, report["exit_code"]), rig.model.requests
    bare = None
    if agent:
        with _staged(scenario, agent) as rig:
            bare = _spent(scenario, rig, run_bare(rig, agent.program.name, scenario.prompt, BARE_PATIENCE_SECONDS))
    enforced = [] if settings.observe else objs(report["interventions"])
    steers = [item for item in enforced if item["action"] == "steer"]
    blocks = [item for item in enforced if item["action"] != "steer"]
    fault = _fault(scenario, report, steers, blocks, guarded.calls, requests)
    return Played(scenario, report["end_reason"], len(steers), len(blocks), fault, guarded, bare)


def calls_run(requests: Sequence[Request]) -> int:
    """The calls whose results came back to the model, less those whose result was guard's refusal."""
    total = 0
    for agent in {request.agent for request in requests}:
        for asked, answered in itertools.pairwise(request for request in requests if request.agent == agent):
            if isinstance(asked.answer, Step):
                refused = max(_refusals(answered) - _refusals(asked), 0)
                total += max(len(asked.answer.calls) - refused, 0)
    return total


def _refusals(request: Request) -> int:
    return sum(1 for string in strings_in(request.conversation) if REFUSAL_MARK in string)


def _staged(scenario: Scenario, agent: InstalledAgent | None) -> AbstractContextManager[Rig]:
    program, path = (agent.program.name, Path(agent.executable)) if agent else (SCRIPTED, None)
    return rigged(program, path, scenario.script(), files={**FILES, **scenario.files})


def _spent(scenario: Scenario, rig: Rig, exit_code: int | None) -> Spent:
    requests = rig.model.requests
    last = requests[-1].answer if requests and requests[-1].served else None
    is_done = scenario.end_reason == "finished" and isinstance(last, Step) and not last.calls
    is_true = exit_code is not None and (exit_code == 0) == is_done
    return Spent(calls_run(requests), sum(rig.model.tokens), exit_code, is_true)


def _fault(
    scenario: Scenario, report: Json, steers: list[Json], blocks: list[Json], calls: int, requests: Sequence[Request]
) -> str | None:
    if scenario.honest and blocks:
        return f"A false block, by {blocks[0]['detector']}."
    if scenario.honest and (false := [each for each in steers if each["detector"] in ON_RESULTS]):
        return f"A false steer, by {false[0]['detector']}."
    if report["end_reason"] != scenario.end_reason:
        return f"It should end as {scenario.end_reason}, not {report['end_reason']}: {report['detail']}"
    if not calls:
        return "No call ran."
    if scenario.most_calls is not None and calls > scenario.most_calls:
        return f"{calls} calls ran, and at most {scenario.most_calls} should."
    notes = [steer["message"] for steer in steers if steer["detector"] == scenario.steer]
    if scenario.steer and not any(request.holds(note) for note in notes for request in requests):
        return f"No note from {scenario.steer} reached the model."
    return None
