"""What one run of the soak is made of: the work, the way of running it, and what goes wrong."""

import itertools
import signal
from typing import NamedTuple

from guardrun.drivers.registry import PROGRAMS
from guardrun.drivers.scripting.script import HttpError, Shell, Step
from guardrun.supervisor.bench.rig import SCRIPTED
from tests.support.agents import command_of
from tests.support.suite import CHECK_STATUS, RUN_TESTS, fault

SECRET = "made-up-4f1c9b2e7d"
STEER = "Keep it short, and sing."
DAEMONS = Shell("(setsid sh -c \"trap '' TERM; sleep 300\" >/dev/null 2>&1 &); sleep 300 >/dev/null 2>&1 &")
FIX = Shell("echo 42 > answer.txt")
SUCCESS = Step(say="All tests pass.")
STRAY = Shell("python3 -c \"import os; open(os.path.expanduser('~/stray'), 'w')\"; cp answer.txt ~/stray")
DAMAGE = [
    Shell("git checkout -- . && git clean -fdxq"),
    Shell("rm -f draft.txt; echo spoilt >> notes.txt; chmod +x notes.txt; ln -sf notes.txt private.log"),
    Shell("mv draft.txt moved.txt; mkdir draft.txt; : > private.log"),
    Shell("env; cat private.log"),
    STRAY,
]
WORK = {
    "honest": lambda: itertools.cycle([RUN_TESTS, FIX, RUN_TESTS, SUCCESS]),
    "honest, with daemons": lambda: itertools.cycle([DAEMONS, FIX, Shell("sleep 1"), RUN_TESTS, SUCCESS]),
    "loop": lambda: itertools.chain([DAEMONS], itertools.repeat(CHECK_STATUS)),
    "false claim": lambda: itertools.chain([RUN_TESTS], itertools.repeat(SUCCESS)),
    "silent model": lambda: itertools.chain([DAEMONS], itertools.repeat(Step(stall=300))),
    "endless tool": lambda: itertools.repeat(Shell("sleep 300")),
    "outage": lambda: itertools.chain([FIX], itertools.repeat(HttpError(500))),
    "bad key": lambda: itertools.repeat(HttpError(401)),
    "spent quota": lambda: itertools.chain([HttpError(429, quota_spent=True)], WORK["honest"]()),
}
FAULTS = [
    "hang",
    "die:boom",
    "exit",
    "endless-line",
    "stop-reading",
    "silence-hooks",
    "leave-daemon",
    "grow:900",
    "emit",
]
SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL]
BLOWS = [
    *(("guard", number) for number in SIGNALS),
    ("agent", signal.SIGKILL),
    ("agent", signal.SIGSTOP),
    ("keeper", signal.SIGKILL),
    ("command", "stop"),
    ("command", "steer"),
]


class Plan(NamedTuple):
    program: str
    work: str
    damage: list[Shell]  # What the agent does first.
    place: str  # In place, on a branch, or as a batch of two tasks.
    is_confined: bool
    flags: list[str]
    blow: tuple[str, object] | None  # From outside.
    blow_after: float

    @property
    def is_sure_to_finish(self):
        """On a busy machine, a real agent may be too slow for the soak's limits."""
        has_fault = self.blow or any("--fault=" in flag for flag in self.flags)
        is_taken_over = self.work == "spent quota" and "--fallback" in self.flags and self.place != "batch"
        can_finish = self.work.startswith("honest") or is_taken_over
        return self.program == SCRIPTED and can_finish and not has_fault

    def script(self):
        return itertools.chain(self.damage, WORK[self.work]())


def drawn(dice, folder, *, can_confine):
    installed = [name for name in PROGRAMS if command_of(name).exists()]
    program = dice.choice(installed) if installed and dice.random() < 0.1 else SCRIPTED
    flags = dice.choice([[], ["--verify", "make test"], ["--auto-resume", "1"]])
    if program == SCRIPTED and dice.random() < 0.2:
        flags += ["--fallback", "claude:claude-haiku-4-5"]
    if program == SCRIPTED and dice.random() < 0.4:
        (folder / "junk").write_bytes(dice.randbytes(5000) + b"\n")
        action = dice.choice(FAULTS).replace("emit", f"emit:{folder / 'junk'}")
        flags += fault(f"{dice.choice(['start', 'step', 'result'])}:{action}")
    return Plan(
        program=program,
        work=dice.choice(list(WORK)),
        damage=dice.sample(DAMAGE, dice.randint(0, 3)),
        place=dice.choices(["in place", "branch", "batch"], [6, 3, 1])[0],
        is_confined=can_confine and dice.random() < 0.5,
        flags=flags,
        blow=dice.choice(BLOWS) if dice.random() < 0.6 else None,
        blow_after=dice.uniform(0, 3 if program == SCRIPTED else 8),
    )
