import pytest
import trio
from trio.testing import MockClock

from guardrun.reports.endings import Ending, EndReason
from guardrun.supervisor.live.limits.alarm import Alarm

CAP, SIGNAL = Ending(EndReason.TIMEOUT, ""), Ending(EndReason.INTERRUPTED, "", signal=15)


@pytest.mark.parametrize(
    ("before", "during", "seconds"), [(CAP, CAP, 15), (SIGNAL, CAP, 2), (CAP, SIGNAL, 3), (None, CAP, 16)]
)
def test_only_a_signal_hurries_the_last_look_at_the_changes(before, during, seconds):
    async def lasted():
        alarm = Alarm()
        if before:
            alarm.ring(before)
        with alarm.interrupts(2, after_cap=15):
            await trio.sleep(1)
            alarm.ring(during)
            await trio.sleep_forever()
        return trio.current_time()

    assert trio.run(lasted, clock=MockClock(autojump_threshold=0)) == seconds
