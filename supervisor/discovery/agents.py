"""Which session each running agent is in, and whether guard is judging it."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from guardrun.drivers.common.shapes import Json, count, obj, seconds, text
from guardrun.drivers.registry import SPECS
from guardrun.reports.report import timestamp
from guardrun.supervisor.discovery.processes import AgentProcess
from guardrun.supervisor.discovery.transcripts import TranscriptFile, transcripts

RUN, HOOKS = "run", "hooks"
_SLACK = 2.0  # Seconds. A process's start time is only as exact as the boot time.


class Candidate(NamedTuple):
    session_id: str
    began: float
    active: float
    transcript: TranscriptFile | None = None


class RunningAgent(NamedTuple):
    pid: int | None
    harness: str
    folder: str
    started: float | None
    guarded_by: str | None = None
    session_id: str | None = None
    guessed: bool = False  # The session was told by its times alone.
    transcript: TranscriptFile | None = None
    run_id: str | None = None

    def as_json(self) -> Json:
        return {
            "pid": self.pid,
            "harness": self.harness,
            "workspace": self.folder,
            "started_at": timestamp(self.started),
            "session_id": self.session_id,
            "session_guessed": self.guessed,
            "transcript": self.transcript and str(self.transcript.path),
            "guarded": self.guarded_by is not None,
            "guarded_by": self.guarded_by,
            "run_id": self.run_id,
        }


def identified(
    processes: Sequence[AgentProcess], runs: Sequence[Json], hooked: Sequence[Json], env: Mapping[str, str]
) -> list[RunningAgent]:
    """Each running agent, with its session.

    `runs` are the reports of recent runs, and `hooked` the rows of hooked sessions.
    """
    live = [report for report in runs if report.get("status") == "running"]
    free = sorted(processes, key=lambda each: len(each.ancestors))
    agents = []
    for report in live:
        own = next((each for each in free if report.get("pid") in each.ancestors), None)
        free = [each for each in free if each is not own]
        agents.append(_of_run(report, own))
    taken = {text(report.get("session_id")) for report in runs}
    guarded = {(row["harness"], row["name"]) for row in hooked}
    for (harness, folder), group in groupby(sorted(free, key=_place), _place):
        peers = list(group)
        since = min(each.started for each in peers) - _SLACK
        candidates = _candidates(harness, folder, since, hooked, env)
        for agent, process in _paired(peers, [each for each in candidates if each.session_id not in taken]):
            by_hooks = HOOKS if (harness, agent.session_id) in guarded else None
            agents.append(agent._replace(guarded_by=RUN if process.kept else by_hooks))
    return sorted(agents, key=lambda each: (each.folder, each.started or 0))


def _place(process: AgentProcess) -> tuple[str, str]:
    return process.harness, process.folder


def _of_run(report: Json, process: AgentProcess | None) -> RunningAgent:
    return RunningAgent(
        process.pid if process else count(report.get("pid")) or None,
        text(obj(report.get("harness")).get("name")),
        text(report.get("workspace")),
        seconds(report.get("started_at")),
        RUN,
        text(report.get("session_id")) or None,
        run_id=text(report.get("run_id")),
    )


def _candidates(
    harness: str, folder: str, since: float, hooked: Sequence[Json], env: Mapping[str, str]
) -> list[Candidate]:
    found = {
        row["name"]: Candidate(row["name"], row["started_at"], row["updated_at"])
        for row in hooked
        if (row["harness"], row["workspace"]) == (harness, folder) and row["updated_at"] >= since
    }
    project = None if SPECS[harness].serves_every_workspace else Path(folder)
    for each in transcripts(project, env, harness=harness, since=since):
        found[each.session_id] = Candidate(each.session_id, each.began or each.modified, each.modified, each)
    return sorted(found.values(), key=lambda each: each.began)


def _paired(peers: list[AgentProcess], candidates: list[Candidate]) -> list[tuple[RunningAgent, AgentProcess]]:
    """Pair the processes in one folder with their sessions.

    By proof where there is any. Otherwise, newest first, each takes the first session that began after it did.
    """
    pairs: dict[int, Candidate | None] = {}
    for process in peers:
        if proven := _proven(process, candidates):
            pairs[process.pid] = proven
            candidates.remove(proven)
    unproven = sorted((each for each in peers if each.pid not in pairs), key=lambda each: -each.started)
    for process in unproven:
        possible = [each for each in candidates if each.active >= process.started - _SLACK]
        if process is unproven[-1]:  # With no rival left, whichever is in use: it may have been cleared or resumed.
            chosen = max(possible, key=lambda each: each.active, default=None)
        else:
            chosen = next((each for each in possible if each.began >= process.started - _SLACK), None)
        pairs[process.pid] = chosen
        candidates = [each for each in candidates if each is not chosen]
    agents = []
    for process in peers:
        agent = RunningAgent(process.pid, process.harness, process.folder, process.started)
        if pair := pairs[process.pid]:
            agent = agent._replace(session_id=pair.session_id, guessed=process in unproven, transcript=pair.transcript)
        agents.append((agent, process))
    return agents


def _proven(process: AgentProcess, candidates: Sequence[Candidate]) -> Candidate | None:
    files = process.open_files() if candidates else set()
    held = [each for each in candidates if each.transcript and os.path.realpath(each.transcript.path) in files]
    named = {word.rpartition("=")[2] for word in process.argv} if "--fork-session" not in process.argv else set()
    return next(iter(held or [each for each in candidates if each.session_id in named]), None)
