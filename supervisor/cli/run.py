"""`guard run`."""

from __future__ import annotations

import json
import os
import signal
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from guardrun.drivers.common.shapes import Json, count, obj, objs, text
from guardrun.reports import folders
from guardrun.reports.checkpoint import resume_prompt
from guardrun.reports.endings import Ending, EndReason, UsageError
from guardrun.reports.plain import printable
from guardrun.reports.render import workflow
from guardrun.supervisor.cli.common import ConfigFile, run_index
from guardrun.supervisor.cli.prompts import read_prompt
from guardrun.supervisor.cli.setting_flags import OUTPUT, Flags, option, with_setting_flags
from guardrun.supervisor.config import layers
from guardrun.supervisor.config import paths as config_paths
from guardrun.supervisor.config.fitness import fit_to_run
from guardrun.supervisor.config.kept import load_resumed
from guardrun.supervisor.config.keys import KEYS
from guardrun.supervisor.live import membership, unstarted
from guardrun.supervisor.live.limits.lock import Locked, holding
from guardrun.supervisor.live.process import signals
from guardrun.supervisor.live.sinks.console import Console, Outlet
from guardrun.supervisor.live.spec import RunSpec

if TYPE_CHECKING:
    from guardrun.supervisor.recorded.recovery import Checkpoint

_PATIENCE, _PATIENCE_WHEN_INTERRUPTED = 5.0, 0.3  # For a reader of guard's output that has stopped reading.
_DELIVERY, _DELIVERY_WHEN_INTERRUPTED = 3.0, 1.0  # For the last notification and spans.
_QUIET = "Speak only of a failure, changed tests, lost work, or a read-only run that changed files."


@with_setting_flags
def run(
    prompt: Annotated[str | None, typer.Argument(metavar="PROMPT", help="The task.", show_default=False)] = None,
    prompt_file: Annotated[
        str | None, typer.Option(metavar="FILE|-", help="Read the task from a file or stdin.")
    ] = None,
    cwd: Annotated[Path | None, typer.Option("-C", "--cwd", metavar="DIR", help="The workspace.")] = None,
    resume: Annotated[str | None, typer.Option(metavar="RUN", help="Go on from this run's checkpoint.")] = None,
    lock: Annotated[
        str | None, typer.Option(metavar="NAME", help="Exit 75 at once if another run holds this name.")
    ] = None,
    config: ConfigFile = None,
    *,
    flags: Flags,
    out: Annotated[Path | None, option(OUTPUT, "DIR", "The run's folder.")] = None,
    as_json: Annotated[bool, option(OUTPUT, None, "Print the report in place of the answer.", "--json")] = False,
    quiet: Annotated[bool, option(OUTPUT, None, _QUIET, "--quiet", "-q")] = False,
) -> int:
    """Run an agent on a task, under supervision."""
    batch = membership.join()
    earlier = _checkpoint(resume) if resume else None
    asks = not earlier or prompt or prompt_file
    told = (asks and signals.unless_signalled(lambda: read_prompt(prompt, prompt_file))) or prompt or ""
    workspace = _workspace(cwd, earlier)
    if earlier and not batch:  # A batch gives every setting again, and its file may have dropped one.
        loaded = load_resumed(earlier.header, workspace, os.environ, config, flags)
    else:
        loaded = layers.load(workspace, os.environ, config, flags)
    settings, _, warnings = fit_to_run(loaded, workspace)
    state = config_paths.state_folder(os.environ)
    job = RunSpec(
        told,
        workspace,
        settings.with_known_mode(),
        _agent_environment(),
        state,
        out and out.absolute(),
        warnings=warnings,
        is_confined_by_project=settings.approve != "workspace"
        and loaded.sources["confine"] == str(config_paths.project_config(workspace)),
        configured_allow=() if loaded.sources["allow"] == "--allow" else settings.allow,
        batch=batch,
    )
    try:
        with holding(lock, state, job.out):
            job = _continuing(job, earlier) if earlier else job
            if flags.get("setup") and not job.settings.branch:
                raise UsageError("--setup prepares the checkout of a run with --branch. Add that, or run it yourself.")
            report = execute(job, as_json=as_json, quiet=quiet, for_workflow=not batch)
    except Locked as locked:
        report = unstarted.report_of(Ending(EndReason.LOCKED, str(locked)))
        folder = unstarted.store(report, job.out) if job.out and locked.may_use_out else None
        _show(Console(os.environ, quiet=quiet), report, folder, as_json=as_json, quiet=quiet, for_workflow=True)
    return count(report.get("exit_code"))


def execute(job: RunSpec, *, as_json: bool = False, quiet: bool = False, for_workflow: bool = False) -> Json:
    """Supervise the job, print how it ended, and return its report."""
    from guardrun.supervisor.live.run import supervise  # Only runs pay for trio.

    console = Console(os.environ, quiet=quiet)
    report, folder, listeners = supervise(job, console)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)  # The exit code must now be the report's.
    _show(console, report, folder, as_json=as_json, quiet=quiet, for_workflow=for_workflow)
    deadline = time.monotonic() + (_DELIVERY_WHEN_INTERRUPTED if report["end_reason"] == "interrupted" else _DELIVERY)
    if failures := [failure for listener in listeners for failure in listener.wait(deadline)]:
        console.afterword(failures, _PATIENCE_WHEN_INTERRUPTED)
    return report


def _show(
    console: Console, report: Json, folder: Path | None, *, as_json: bool, quiet: bool, for_workflow: bool
) -> None:
    commands = workflow.publish(report, folder, os.environ) if for_workflow else ""
    patience = _PATIENCE_WHEN_INTERRUPTED if report["end_reason"] == "interrupted" else _PATIENCE
    answer = "" if quiet else _answer_in(report)
    console.clear_status(patience)
    if output := workflow.log_safe_json(json.dumps(report, indent=2)) if as_json else answer:
        stdout = Outlet(1)
        stdout.write(output + "\n")
        stdout.close(patience)
    console.summary(report, folder, patience, commands)


def _answer_in(report: Json) -> str:
    if (value := report.get("structured_output")) is not None:
        return workflow.log_safe_json(json.dumps(value, indent=2))
    return printable(report["final_message"]).strip()


def _agent_environment() -> dict[str, str]:
    secret = {f"GUARD_{name.upper()}" for name, key in KEYS.items() if key.secret}
    return {name: value for name, value in workflow.agent_environment(os.environ).items() if name not in secret}


def _checkpoint(name: str) -> Checkpoint:
    from guardrun.supervisor.recorded.recovery import checkpoint_of

    folder = run_index().find(name)
    if folders.is_live(folder):
        raise UsageError(f"--resume: the run in {folder} is still going. Wait for it, or stop it first.")
    return checkpoint_of(folder)


def _workspace(cwd: Path | None, earlier: Checkpoint | None) -> Path:
    before = Path(text(earlier.report.get("workspace"))) if earlier else Path()
    folder = cwd or (before if before.is_dir() else Path())  # The run's folder may have come from another machine.
    if not folder.is_dir():
        raise UsageError(f"--cwd: {folder} is not a folder. Check the path.")
    return folder.resolve()


def _continuing(job: RunSpec, earlier: Checkpoint) -> RunSpec:
    if not earlier.task and not job.task:
        raise UsageError(f"--resume: the run in {earlier.folder} was killed before it logged its task. Give that too.")
    first = next((launch.get("harness") for launch in objs(earlier.report.get("launches"))), None)  # Not a fallback.
    harness = job.settings.harness or text(first or obj(earlier.report.get("harness")).get("name"))
    branch = job.settings.branch or text(obj(earlier.report.get("checkout")).get("branch"))
    return job._replace(
        task="\n\n".join(filter(None, [earlier.task, job.task])),
        prompt=resume_prompt(earlier.markdown, job.task),
        settings=job.settings._replace(harness=harness, branch=branch),
        resumed_folder=earlier.folder,
        resumed_from=text(earlier.report.get("run_id")) or None,
    )
