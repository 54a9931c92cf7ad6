"""`guard demo`."""

from __future__ import annotations

import contextlib
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from guardrun.drivers.common.shapes import objs
from guardrun.drivers.registry import HARNESSES
from guardrun.reports.endings import EXIT_CODES, EndReason, UsageError
from guardrun.supervisor.cli.common import warn
from guardrun.supervisor.cli.run import execute
from guardrun.supervisor.config import paths as config_paths
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.live.spec import RunSpec


def demo(
    harness: Annotated[
        str | None, typer.Option(metavar="|".join(HARNESSES), help="Use this real agent, with a scripted model.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The run's folder.")] = None,
) -> int:
    """Watch guard steer, block and stop a looping agent. It needs no account and no agent."""
    from guardrun.supervisor.bench.demo import staged

    if harness is not None and harness not in HARNESSES:
        raise UsageError(f"--harness must be one of {', '.join(HARNESSES)}, not {harness!r}.")
    with contextlib.ExitStack() as stack:
        try:
            stage = stack.enter_context(staged(harness))
        except FileNotFoundError as error:
            warn(f"{error} Install it, or leave out --harness.")
            return EXIT_CODES[EndReason.AGENT_UNAVAILABLE]
        print(f"{stage.intro}\n\nTask: {stage.prompt}\n", file=sys.stderr, flush=True)
        settings = Settings(stage.harness, str(stage.agent_path), model=stage.model, approve="all", max_minutes=3)
        state = config_paths.state_folder(os.environ)
        job = RunSpec(stage.prompt, stage.workspace, settings, stage.env, state, out and out.absolute(), counts=False)
        report = execute(job)
    actions = {item.get("action") for item in objs(report["interventions"])}
    if report["end_reason"] != "loop" or not actions >= {"steer", "block"}:
        warn("The demo did not go as scripted: guard should have steered, blocked and stopped the agent.")
        return int(report["exit_code"]) or 1
    end = " and stopped it" if "stop" in actions else ", and failed the run when its own loop breaker gave up"
    print(f"\nguard steered the agent, blocked it{end}. A real run would exit 2.")
    print("See the timeline with `guard replay`.")
    return 0
