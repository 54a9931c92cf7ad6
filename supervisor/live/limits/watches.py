"""The tasks that ring the alarm: on a signal, at the wall-time cap and at the memory cap."""

from __future__ import annotations

import signal
from collections.abc import AsyncIterator

import trio

from guardrun.reports.endings import Ending, EndReason
from guardrun.reports.plain import clock
from guardrun.supervisor.live.limits import memory
from guardrun.supervisor.live.limits.alarm import Alarm
from guardrun.supervisor.live.process.processes import Processes
from guardrun.supervisor.live.sinks.recorder import RunRecorder

_BACKSTOP_SECONDS = 20  # After the wall-time cap, the keeper ends the agent by itself.


async def heed_signals(alarm: Alarm, received: AsyncIterator[int]) -> None:
    async for number in received:
        alarm.ring(interrupted(number))


async def keep_time(alarm: Alarm, recorder: RunRecorder, processes: Processes) -> None:
    if seconds := recorder.state.spec.settings.max_minutes * 60:
        processes.expire_after(seconds + _BACKSTOP_SECONDS)
        await trio.sleep(max(seconds - recorder.now(), 0))
        alarm.ring(Ending(EndReason.TIMEOUT, f"The run reached its time limit of {clock(seconds)} (--max-minutes)."))


async def watch_memory(alarm: Alarm, recorder: RunRecorder, processes: Processes) -> None:
    state, cap = recorder.state, recorder.state.spec.settings.max_memory
    while True:
        await trio.sleep(0.25 if cap or recorder.now() < 2 else 2)
        use = await trio.to_thread.run_sync(memory.measure, processes.keeper_pid, cap, abandon_on_cancel=True)
        state.peak_memory_mb = max(state.peak_memory_mb or 0, use.megabytes) or None
        if 0 < cap < use.megabytes:
            detail = f"The run used {use.megabytes:.0f} MB, most of all `{use.largest}`, against a cap of {cap} MB"
            alarm.ring(Ending(EndReason.MAX_MEMORY, f"{detail} (--max-memory)."))


def interrupted(number: int) -> Ending:
    return Ending(EndReason.INTERRUPTED, f"guard received {signal.Signals(number).name}.", signal=number)
