"""The processes that an agent starts for a hook: the relay of a live run, and the installed hook."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
import time

import trio

from guardrun.drivers.base import TICKET
from guardrun.drivers.common.framing import encode
from guardrun.drivers.registry import dialect_of, reference
from guardrun.supervisor.bench import hook_time
from guardrun.supervisor.bench.launching import run_async, scratch_environment
from guardrun.supervisor.bench.overhead.figures import Figure, Setup, medians
from guardrun.supervisor.live.transport.bridge import HookBridge


def relay(setup: Setup) -> list[Figure]:
    """Time a live run's hook relay.

    The run's own socket server parses the payload and answers. Judging it has a row of its own.
    """
    dialect = dialect_of(reference().program.harness)
    payload = encode(dialect.shell_exchange("toolu_1", "grep -rn handle src | head -20", "")[0])
    bridge: HookBridge = HookBridge(setup.scratch / "hooks", lambda frame: bridge.answer(frame[TICKET], None))

    def once(command: list[str]) -> float:
        began = time.perf_counter()
        subprocess.run(command, input=payload, env=scratch_environment(setup.scratch), capture_output=True, check=True)
        return (time.perf_counter() - began) * 1000

    async def measure() -> dict[str, float]:
        cases = {
            "guard": lambda: once(shlex.split(bridge.command)),
            "floor": lambda: once([sys.executable, "-I", "-S", "-c", "pass"]),
        }
        async with trio.open_nursery() as nursery:
            await nursery.start(bridge.serve)
            taken = await trio.to_thread.run_sync(medians, cases, setup.size(100, 2), abandon_on_cancel=True)
            nursery.cancel_scope.cancel()
        return taken

    taken = run_async(measure)
    return [Figure("hook relay", "ms", taken["guard"], "at most", 1.5, "python -I -S", taken["floor"])]


def installed_hook(setup: Setup) -> list[Figure]:
    found = setup.peer("bin/kibitzer", "kibitzer"), setup.peer("node_modules/.bin/cc-safety-net", "cc-safety-net")
    peers = hook_time.peer_commands(os.pathsep.join(str(path.parent) for path in found))
    late = setup.size(hook_time.LATE, 30)
    times = hook_time.measure(peers, setup.size(30, 1), late)
    name, fastest = min(times.peers.items(), key=lambda peer: peer[1].wall_ms)
    return [
        Figure(f"installed hook, call {call:,}", "ms", timing.wall_ms, "at most", 0.75, name, fastest.wall_ms)
        for call, timing in ((hook_time.EARLY, times.early), (late, times.late))
    ]
