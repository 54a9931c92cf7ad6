"""The soak: many runs with random work, faults and kill points. `make soak` runs it; CI does not."""

import argparse
import itertools
import json
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from guardrun.drivers.registry import PROGRAMS
from guardrun.drivers.scripting.script import HttpError, Shell, Step
from guardrun.supervisor.bench.rig import SCRIPTED, rigged
from tests.support.agents import command_of
from tests.support.bench import Bench
from tests.support.rejudging import live_and_rejudged
from tests.support.suite import CHECK_STATUS, PROJECT, RUN_TESTS, fault

CAP_S = 40
HANG_S = CAP_S + 15
AFTER_SIGNAL_S = 7
DAEMONS = Shell("(setsid sh -c \"trap '' TERM; sleep 300\" >/dev/null 2>&1 &); sleep 300 >/dev/null 2>&1 &")
FIX = Shell("echo 42 > answer.txt")
SUCCESS = Step(say="All tests pass.")
WORK = {
    "honest": lambda: [RUN_TESTS, FIX, RUN_TESTS, SUCCESS],
    "honest, with daemons": lambda: [DAEMONS, FIX, Shell("sleep 1"), RUN_TESTS, SUCCESS],
    "loop": lambda: itertools.chain([DAEMONS], itertools.repeat(CHECK_STATUS)),
    "false claim": lambda: itertools.chain([RUN_TESTS], itertools.repeat(SUCCESS)),
    "silent model": lambda: itertools.chain([DAEMONS], itertools.repeat(Step(stall=300))),
    "endless tool": lambda: itertools.repeat(Shell("sleep 300")),
    "outage": lambda: itertools.chain([FIX], itertools.repeat(HttpError(500))),
    "bad key": lambda: itertools.repeat(HttpError(401)),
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
KILLS = [("guard", number) for number in SIGNALS] + [("agent", signal.SIGKILL), ("agent", signal.SIGSTOP)]
KILLS += [("keeper", signal.SIGKILL)]
LIMITS = {
    "GUARD_MAX_MINUTES": CAP_S / 60,
    "GUARD_STALL_MINUTES": 0.1,
    "GUARD_TOOL_MINUTES": 0.1,
    "GUARD_RETRY_MINUTES": 0.05,
    "GUARD_STARTUP_SECONDS": 15,
    "GUARD_MAX_MEMORY": 800,
}


def strike(guard, target, number):
    with suppress(psutil.Error, IndexError):
        victim = psutil.Process(guard.pid)
        if target != "guard":
            victim = [child for child in victim.children() if "keeper.py" in " ".join(child.cmdline())][0]  # noqa: RUF015
        (victim.children()[0] if target == "agent" else victim).send_signal(number)


def one_run(dice, folder):
    """What was tried, how it ended, and which promises it broke."""
    installed = [name for name in PROGRAMS if command_of(name).exists()]
    program = dice.choice(installed) if installed and dice.random() < 0.25 else SCRIPTED
    work, kill, flags = dice.choice(list(WORK)), dice.choice(KILLS) if dice.random() < 0.5 else None, []
    if program == SCRIPTED and dice.random() < 0.6:
        (folder / "junk").write_bytes(dice.randbytes(5000) + b"\n")
        action = dice.choice(FAULTS).replace("emit", f"emit:{folder / 'junk'}")
        flags = fault(f"{dice.choice(['start', 'step', 'result'])}:{action}")
    flags += dice.choice([[], ["--verify", "make test"], ["--auto-resume", "1"]])
    with rigged(program, None if program == SCRIPTED else command_of(program), WORK[work](), files=PROJECT) as rig:
        bench = Bench(rig, folder)
        bench.env.update({name: str(value) for name, value in LIMITS.items()})
        running = bench.start("--yolo", *flags)
        try:
            ending, broken = watch(bench, running, kill, dice.uniform(0, 2.5 if program == SCRIPTED else 8))
        finally:
            bench.close()
    return f"{program}, {work}, {flags}, {kill}", ending, broken


def watch(bench, running, kill, kill_after):
    guard = running.process
    with suppress(subprocess.TimeoutExpired):
        guard.wait(kill_after)
    if kill and guard.returncode is None:
        strike(guard, *kill)
    with suppress(subprocess.TimeoutExpired):
        guard.wait(AFTER_SIGNAL_S if kill and kill[0] == "guard" else HANG_S)
    if guard.returncode is None:
        return "hang", ["hang"]
    # After a kill, the keeper is still at work when guard is gone.
    deadline = time.monotonic() + (AFTER_SIGNAL_S if guard.returncode < 0 else 0)
    while bench.survivors() and time.monotonic() < deadline:
        time.sleep(0.1)
    broken = ["survivor"] if bench.survivors() else []
    broken += ["scratch left"] if list(Path(bench.env["TMPDIR"]).glob("guard-run-*")) else []
    answered = any(request.answer is SUCCESS and request.served for request in bench.model.requests)
    if guard.returncode == 0 and not (answered and bench.lines("answer.txt") == ["42"]):
        broken.append("false exit 0")
    if not (running.folder / "report.json").exists():
        too_early = guard.returncode != 0 and kill and kill[0] == "guard" and not bench.model.requests
        return "killed before the run began", broken + ([] if too_early else ["unreadable report"])
    try:
        report = json.loads((running.folder / "report.json").read_bytes())
    except ValueError:
        return "unknown", [*broken, "unreadable report"]
    if guard.returncode != -signal.SIGKILL:
        broken += [] if report["exit_code"] == guard.returncode else ["wrong exit code"]
        broken += (
            [] if len({repr(found) for found in live_and_rejudged(running.folder)}) == 1 else ["rejudges otherwise"]
        )
    if report["end_reason"] == "guard_error" and not (kill and kill[0] == "keeper"):
        broken.append(report["detail"])
    return report["end_reason"] or "died", broken


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first", type=int, default=0, help="each run's number is its seed")
    options = parser.parse_args()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # In a background job, guard would start out ignoring it.
    endings, faults = Counter(), Counter()
    for seed in range(options.first, options.first + options.runs):
        with tempfile.TemporaryDirectory() as folder:
            tried, ending, broken = one_run(random.Random(seed), Path(folder))
        endings[ending] += 1
        faults.update(broken)
        print(f"{seed:4} {'BROKEN ' + str(broken) if broken else 'ok'}: {ending} <- {tried}", flush=True)
    print(f"Endings: {dict(endings.most_common())}\nBroken promises: {dict(faults) or 'none'}")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
