"""What watches over every launch of a run, whichever agent it is."""

from __future__ import annotations

from typing import NamedTuple

from guardrun.supervisor.live.confinement.base import Denials
from guardrun.supervisor.live.judging import LiveJudge
from guardrun.supervisor.live.limits.alarm import Alarm
from guardrun.supervisor.live.limits.budget import Budget
from guardrun.supervisor.live.limits.wrap_up import WrapUp
from guardrun.supervisor.live.sinks.recorder import RunRecorder


class Oversight(NamedTuple):
    recorder: RunRecorder
    judge: LiveJudge
    budget: Budget
    alarm: Alarm
    wrap_up: WrapUp
    denials: Denials
