"""The soak: many runs with random work, faults and kill points. `make soak` runs it; CI does not."""

import argparse
import json
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
import trio

from guardrun.supervisor.bench.rig import SCRIPTED, rigged
from guardrun.supervisor.live.confinement import levels, proof
from tests.soak import plans, truth
from tests.support.agents import command_of
from tests.support.bench import GUARD, PROMPT, Bench
from tests.support.suite import PROJECT

CAP_S = 40
HANG_S = CAP_S + 15
AFTER_SIGNAL_S = 7
SETTLING_S = 20  # After a kill, the keeper and the checkout's custodian are still at work when guard is gone.
LIMITS = {
    "GUARD_MAX_MINUTES": CAP_S / 60,
    "GUARD_STALL_MINUTES": 0.1,
    "GUARD_TOOL_MINUTES": 0.1,
    "GUARD_RETRY_MINUTES": 0.05,
    "GUARD_STARTUP_SECONDS": 15,
    "GUARD_MAX_MEMORY": 800,
}


def one_run(seed, *, can_confine):
    """What was tried, how it ended, and which promises it broke."""
    with tempfile.TemporaryDirectory() as scratch:
        plan = plans.drawn(random.Random(seed), Path(scratch), can_confine=can_confine)
        path = None if plan.program == SCRIPTED else command_of(plan.program)
        with rigged(plan.program, path, plan.script(), files=PROJECT | {"notes.txt": "committed\n"}) as rig:
            bench = Bench(rig, Path(scratch))
            bench.env |= {name: str(value) for name, value in LIMITS.items()} | {"DEPLOY_TOKEN": plans.SECRET}
            for name, text in truth.USERS_OWN.items():
                (bench.workspace / name).write_text(text)
            try:
                return plan, *watch(plan, bench, Path(scratch, "output"))
            finally:
                bench.close()


def watch(plan, bench, output):
    before, guard = truth.files_in(bench.workspace), start(plan, bench, output)
    with suppress(subprocess.TimeoutExpired):
        guard.wait(plan.blow_after)
    has_landed = guard.returncode is None and plan.blow and strike(guard, bench, *plan.blow)
    is_signalled = has_landed and plan.blow[0] == "guard"
    with suppress(subprocess.TimeoutExpired):
        guard.wait(AFTER_SIGNAL_S if is_signalled else HANG_S * (2 if plan.place == "batch" else 1))
    if guard.returncode is None:
        guard.kill()
        guard.wait()
        return "hang", ["hang"]
    deadline = time.monotonic() + (SETTLING_S if guard.returncode < 0 else 0)
    while list(truth.leftovers(bench)) and time.monotonic() < deadline:
        time.sleep(0.1)
    broken = [
        *truth.leftovers(bench),
        *truth.of_reports(plan, output, guard.returncode, has_begun=bool(bench.model.requests)),
        *(truth.of_exit_0(plan, bench) if guard.returncode == 0 else truth.of_failure(plan)),
        *(truth.of_delivered_steer(bench) if has_landed and plan.blow[1] == "steer" else ()),
        *truth.of_containment(plan, bench, output),
        *truth.of_users_files(plan, bench, before),
    ]
    report = output / "run/report.json"
    with suppress(OSError, ValueError):
        return json.loads(report.read_bytes())["end_reason"] or "died", broken
    return f"exit {guard.returncode}", broken


def start(plan, bench, output):
    output.mkdir()
    flags = [*bench.rig.guard_args, *plan.flags, "--out", output / "run"]
    flags += ["--approve=workspace"] if plan.is_confined else ["--yolo"]
    if plan.place == "batch":
        (tasks := output / "tasks").mkdir()
        for name in ("first.md", "second.md"):
            (tasks / name).write_text(PROMPT)
        command = [GUARD, "batch", tasks, *flags]
    else:
        command = [GUARD, "run", PROMPT, *flags, *(["--branch=guard/work"] if plan.place == "branch" else [])]
    with (output / "printed").open("wb") as printed:
        streams = {"stdin": subprocess.DEVNULL, "stdout": printed, "stderr": printed}
        return subprocess.Popen(command, cwd=bench.workspace, env=bench.env, **streams)


def strike(guard, bench, target, blow):
    """Whether it counts as dealt. A command does only if it says that it succeeded."""
    if target == "command":
        return bench.guard(blow, "latest", *([plans.STEER] if blow == "steer" else []), "--wait=5").returncode == 0
    with suppress(psutil.Error, StopIteration, IndexError):
        victim = psutil.Process(guard.pid)
        if target != "guard":
            victim = next(each for each in victim.children(recursive=True) if "keeper.py" in " ".join(each.cmdline()))
        (victim.children()[0] if target == "agent" else victim).send_signal(blow)
    return True


def can_confine():
    try:
        trio.run(proof.offered)
    except levels.Unconfinable as reason:
        print(f"No run is confined, because {reason}.")
        return False
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="each run's number is its seed")
    parser.add_argument("--jobs", type=int, default=4, help="runs at a time")
    options = parser.parse_args()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # In a background job, guard would start out ignoring it.
    endings, faults, seeds = Counter(), Counter(), range(options.first, options.first + options.runs)
    with ThreadPoolExecutor(options.jobs) as pool:
        results = pool.map(partial(one_run, can_confine=can_confine()), seeds)
        for seed, (plan, ending, broken) in zip(seeds, results, strict=True):
            endings[ending] += 1
            faults.update(broken)
            print(f"{seed:4} {f'BROKEN {broken}' if broken else 'ok'}: {ending} <- {plan}", flush=True)
    print(f"Endings: {dict(endings.most_common())}\nBroken promises: {dict(faults) or 'none'}")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
