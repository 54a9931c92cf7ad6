"""The parts of a run that last across every launch of its agent."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from guardrun.supervisor.live.agents import Agent
from guardrun.supervisor.live.alarm import Alarm
from guardrun.supervisor.live.files.changes import Changes
from guardrun.supervisor.live.job import Job
from guardrun.supervisor.live.meter import Meter
from guardrun.supervisor.live.processes import Processes
from guardrun.supervisor.live.record import Record
from guardrun.supervisor.live.referee import Referee

RUN_VARIABLE = "GUARD_RUN"  # Tells installed hooks to stand aside: a session has one judge.


class Context(NamedTuple):
    job: Job
    agent: Agent
    processes: Processes
    alarm: Alarm
    record: Record
    referee: Referee
    meter: Meter
    changes: Changes

    @property
    def env(self) -> Mapping[str, str]:
        return {**self.job.env, "PWD": str(self.job.workspace), RUN_VARIABLE: self.record.report.run_id}
