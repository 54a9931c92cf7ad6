"""Starting a rigged agent, under guard or with no guard at all."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import trio

from guardrun.drivers.common.shapes import Json
from guardrun.reports.folders import read_report
from guardrun.reports.plain import one_line
from guardrun.supervisor.bench.rig import Rig, program_behind, recipe_of
from guardrun.supervisor.config.files import document
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.live.child_run import GUARD
from guardrun.supervisor.live.process import locate
from guardrun.supervisor.live.process.processes import kept

_T = TypeVar("_T")


def scratch_environment(home: Path) -> dict[str, str]:
    """An environment with nothing of the user's but PATH."""
    return {"PATH": os.environ.get("PATH", os.defpath), "HOME": str(home), "LANG": "C.UTF-8"}


def run_async(work: Callable[[], Awaitable[_T]]) -> _T:
    """`trio.run`, with a failure or a Ctrl-C raised as itself and not inside a group."""
    try:
        return trio.run(work)
    except BaseExceptionGroup as group:
        error: BaseException = group
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        raise error from None


def installed(harness: str) -> locate.InstalledAgent:
    """The real CLI on PATH. Raises `locate.Unavailable` if there is none."""

    async def identify() -> locate.InstalledAgent:
        async with kept() as processes:
            home = processes.scratch
            return await locate.identify(Settings(harness), scratch_environment(home), processes, home)

    return run_async(identify)


def guarded_command(rig: Rig, prompt: str, settings: Mapping[str, object]) -> list[str]:
    config = rig.root / "guard.toml"
    config.write_text(document(settings), encoding="utf-8")
    return [*GUARD, "run", *rig.guard_args, "--yolo", f"--config={config}", f"--out={rig.root / 'run'}", prompt]


def bare_command(rig: Rig, program: str, prompt: str) -> list[str]:
    return [str(rig.agent_path), "--model", rig.model_name, *recipe_of(program_behind(program)).headless, prompt]


@contextmanager
def started(rig: Rig, command: Sequence[str]) -> Iterator[subprocess.Popen[bytes]]:
    """Start a command in the rig's workspace.

    If the block is left early the process is asked to end, which lets guard clean up.
    """
    with (
        open(rig.root / "output", "wb") as output,
        subprocess.Popen(
            command, cwd=rig.workspace, env=rig.env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        ) as process,
    ):
        try:
            yield process
        finally:
            process.terminate()
            process.wait()


def last_words(rig: Rig) -> str:
    """The end of the output of what `started` last started."""
    return one_line((rig.root / "output").read_text(errors="replace")[-600:], 600)


def run_guarded(rig: Rig, prompt: str, settings: Mapping[str, object]) -> Json:
    """Run the agent under guard, and return the run's report."""
    with started(rig, guarded_command(rig, prompt, settings)) as guard:
        guard.wait()
    report = read_report(rig.root / "run")
    if report.get("exit_code") != guard.returncode:
        raise RuntimeError(f"guard exited with status {guard.returncode} and no report to match: {last_words(rig)}")
    return report


def run_bare(rig: Rig, program: str, prompt: str, patience: float) -> int | None:
    """Run the agent alone. Returns its exit code, or None if it went `patience` seconds with no model request."""

    async def end_when_idle(scope: trio.CancelScope) -> None:
        seen = -1
        while seen != len(rig.model.requests):
            seen = len(rig.model.requests)
            await trio.sleep(patience)
        scope.cancel()

    async def run() -> int | None:
        code = None
        async with kept() as processes, trio.open_nursery() as nursery:  # The keeper buries whatever the agent leaves.
            nursery.start_soon(end_when_idle, nursery.cancel_scope)
            code = (await processes.capture(bare_command(rig, program, prompt), rig.env, rig.workspace, limit=1)).code
            nursery.cancel_scope.cancel()
        return code

    return run_async(run)
