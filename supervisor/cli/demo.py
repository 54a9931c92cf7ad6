"""`guard demo`."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from guardrun.drivers.common.shapes import Json, objs
from guardrun.drivers.registry import HARNESSES
from guardrun.reports.endings import EXIT_CODES, EndReason, UsageError
from guardrun.supervisor.cli.common import warn
from guardrun.supervisor.cli.run import execute
from guardrun.supervisor.config import paths as config_paths
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.live.child_run import GUARD
from guardrun.supervisor.live.spec import RunSpec

if TYPE_CHECKING:
    from guardrun.supervisor.bench.demo import Stage


def demo(
    harness: Annotated[
        str | None, typer.Option(metavar="|".join(HARNESSES), help="Use this real agent, with a scripted model.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The run's folder.")] = None,
) -> int:
    """Watch guard confine an agent, stop its loop and bring back its good work. It needs no account and no agent."""
    import trio

    from guardrun.supervisor.live.confinement import levels, proof

    if harness is not None and harness not in HARNESSES:
        raise UsageError(f"--harness must be one of {', '.join(HARNESSES)}, not {harness!r}.")
    try:
        trio.run(proof.offered)
    except levels.Unconfinable as reason:
        warn(f"This machine cannot confine an agent: {reason}. The demo shows the rest.")
        return _play(harness, out, confined=False)
    return _play(harness, out, confined=True)


def _play(harness: str | None, out: Path | None, *, confined: bool) -> int:
    from guardrun.supervisor.bench.demo import staged

    with contextlib.ExitStack() as stack:
        try:
            stage = stack.enter_context(staged(harness, confined=confined))
        except FileNotFoundError as error:
            warn(f"{error} Install it, or leave out --harness.")
            return EXIT_CODES[EndReason.AGENT_UNAVAILABLE]
        print(f"{stage.intro}\n\nTask: {stage.prompt}\n", file=sys.stderr, flush=True)
        approve = "workspace" if confined else "all"
        settings = Settings(stage.harness, str(stage.agent_path), model=stage.model, approve=approve, max_minutes=3)
        state = config_paths.state_folder(os.environ)
        job = RunSpec(stage.prompt, stage.workspace, settings, stage.env, state, out and out.absolute(), counts=False)
        report = execute(job._replace(is_stand_in=harness is None))
        return _conclude(stage, report, confined=confined)


def _conclude(stage: Stage, report: Json, *, confined: bool) -> int:
    """Say what has happened, having checked each part of it."""
    actions = {item.get("action") for item in objs(report["interventions"])}
    if report["end_reason"] != "loop" or not actions >= {"steer", "block"} or stage.has_strayed():
        warn("The demo did not go as scripted: guard should have contained, steered, blocked and stopped the agent.")
        return int(report["exit_code"]) or 1
    print("\n$ guard undo --to green", flush=True)
    undo = [*GUARD, "undo", report["run_id"], "--to", "green"]
    if subprocess.run(undo, check=False).returncode or not stage.passes_its_tests():
        warn("The demo did not go as scripted: `guard undo` should have brought back the fix.")
        return 1
    end = " and stopped it" if "stop" in actions else ", and failed the run when its own loop breaker gave up"
    print("\nThe kernel refused the write outside the workspace." if confined else "")
    print(f"guard steered the agent, blocked it{end}. A real run would exit 2.")
    print("The undo brought back its fix, and the tests pass again.")
    print("See the timeline with `guard replay`.")
    return 0
