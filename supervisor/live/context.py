"""The parts of a run that last across every launch of its agent."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from guardrun.supervisor.live.limits.alarm import Alarm
from guardrun.supervisor.live.limits.budget import Budget
from guardrun.supervisor.live.process.locate import InstalledAgent
from guardrun.supervisor.live.process.processes import Processes
from guardrun.supervisor.live.referee import Referee
from guardrun.supervisor.live.sinks.recorder import RunRecorder
from guardrun.supervisor.live.spec import RunSpec
from guardrun.supervisor.live.workspace.changes import Changes

RUN_VARIABLE = "GUARD_RUN"  # Tells installed hooks to stand aside: a session has one judge.


class Context(NamedTuple):
    job: RunSpec
    agent: InstalledAgent
    processes: Processes
    alarm: Alarm
    record: RunRecorder
    referee: Referee
    meter: Budget
    changes: Changes

    @property
    def env(self) -> Mapping[str, str]:
        return {**self.job.env, "PWD": str(self.job.workspace), RUN_VARIABLE: self.record.report.run_id}
