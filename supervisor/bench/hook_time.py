"""What a whole hook process costs, beside other tools' hooks. CPU time and shuffled rounds withstand a busy machine."""

from __future__ import annotations

import json
import os
import random
import resource
import shlex
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from guardrun.drivers.common.shapes import Json
from guardrun.drivers.registry import dialect_of, reference
from guardrun.reports.redaction.redactor import Redactor
from guardrun.supervisor.hooks.install.command import guard_executable, hook_command
from guardrun.supervisor.hooks.record import SessionRecord
from guardrun.supervisor.hooks.session import HookSession
from guardrun.supervisor.state import database, logs

EARLY, LATE = 10, 10_000
_HARNESS = reference().program.harness
_WARM_UP_ROUNDS = 2


class Timing(NamedTuple):
    """The median times of one command."""

    cpu_ms: float
    wall_ms: float


class HookTimes(NamedTuple):
    early: Timing
    late: Timing
    peers: dict[str, Timing]


def peer_commands(path: str) -> dict[str, str]:
    """The hooks of the peers that are on this PATH, each as its own installer would run it."""
    commands = {}
    if kibitzer := shutil.which("kibitzer", path=path):
        python = Path(kibitzer).resolve().with_name("python")
        commands["kibitzer"] = f"exec {shlex.quote(str(python))} -m kibitzer.hooks.pre_tool_use"
    if safety_net := shutil.which("cc-safety-net", path=path):
        commands["cc-safety-net"] = f"exec {shlex.quote(safety_net)} hook --coding-cli"
    return commands


def measure(peers: Mapping[str, str], rounds: int = 30, late: int = LATE) -> HookTimes:
    """Time guard's hook, early and late in a session, and each peer's.

    Every command gets the same payload: the hook before a shell command that nothing objects to.
    """
    guard = hook_command(guard_executable(), _HARNESS)
    with tempfile.TemporaryDirectory(prefix="guard-bench-") as scratch:
        base = {"PATH": os.environ.get("PATH", os.defpath), "HOME": scratch, "LANG": "C.UTF-8"}
        cases = {name: (command, base) for name, command in peers.items()}
        for name, calls in (("early", EARLY), ("late", late)):
            cases[name] = guard, base | {"GUARD_HOME": f"{scratch}/{name}"}
            _live_through(calls, scratch, cases[name][1])
        starts = {name: Path(database.path_in(f"{scratch}/{name}")).read_bytes() for name in ("early", "late")}
        payload = json.dumps(_exchange(late, scratch)[0]).encode()
        samples: dict[str, list[Timing]] = {name: [] for name in cases}
        for _ in range(_WARM_UP_ROUNDS + rounds):
            for name in random.sample(list(cases), len(cases)):
                if name not in peers:
                    _restore(f"{scratch}/{name}", starts[name])
                samples[name].append(_timed(*cases[name], payload, scratch))
        for name, calls in (("early", EARLY), ("late", late)):
            _check_judged(cases[name][1], calls + 1)
    medians = {
        name: Timing(*map(statistics.median, zip(*taken[_WARM_UP_ROUNDS:], strict=True)))
        for name, taken in samples.items()
    }
    return HookTimes(medians.pop("early"), medians.pop("late"), medians)


def _exchange(index: int, workspace: str) -> tuple[Json, Json]:
    output = "\n".join(f"src/part_{index}.py:{line}: def handle_{index}_{line}(request):" for line in range(20))
    command = f"grep -rn handle_{index} src | head -20"
    call, result = dialect_of(_HARNESS).shell_exchange(f"toolu_{index}", command, output)
    common = {"session_id": "bench", "cwd": workspace, "transcript_path": f"{workspace}/bench.jsonl"}
    return common | call | {"hook_event_name": "PreToolUse"}, common | result | {"hook_event_name": "PostToolUse"}


def _live_through(calls: int, workspace: str, env: Mapping[str, str]) -> None:
    """Leaves the state that as many hooks would, without starting a process for each."""
    with database.writing(env["GUARD_HOME"]) as db:
        record = SessionRecord(db, database.salt(db), _HARNESS, "bench", workspace, time.time())
        hooked = HookSession(db, record, dialect_of(_HARNESS), {"cwd": workspace}, env, Redactor(set()))
        for index in range(calls):
            for payload in _exchange(index, workspace):
                hooked.hear(payload, lambda _: iter(()))
    hooked.save(env["GUARD_HOME"])


def _restore(folder: str, content: bytes) -> None:
    with open(database.path_in(folder), "r+b", buffering=0) as file:
        file.write(content)
        file.truncate()
        os.fsync(file.fileno())  # Or the hook would pay for writing it out.


def _timed(command: str, env: Mapping[str, str], payload: bytes, workspace: str) -> Timing:
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(command, shell=True, input=payload, env=env, cwd=workspace, capture_output=True, check=True)
    wall, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    return Timing((after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) * 1000, wall * 1000)


def _check_judged(env: Mapping[str, str], calls: int) -> None:
    """Raise unless every call was judged. A hook that fails exits 0 too, and would look fast."""
    with database.reading(env["GUARD_HOME"]) as db:
        recorded = db.execute("SELECT calls FROM sessions").fetchone()[0]
    if (faults := logs.entries(env, logs.FAULTS)) or recorded != calls:
        raise RuntimeError(f"the hook did not judge its call: {faults[-1:]}")
