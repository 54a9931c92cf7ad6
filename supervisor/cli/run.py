"""`guard run`."""

from __future__ import annotations

import json
import os
import signal
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from guardrun.drivers.common.shapes import Json, count, obj, text
from guardrun.drivers.registry import HARNESSES
from guardrun.reports import folders
from guardrun.reports.checkpoint import resume_prompt
from guardrun.reports.endings import Ending, EndReason, UsageError
from guardrun.reports.plain import printable
from guardrun.reports.render import workflow
from guardrun.supervisor.cli import unstarted
from guardrun.supervisor.cli.common import ConfigFile, Profile, run_index
from guardrun.supervisor.cli.prompts import read_prompt
from guardrun.supervisor.config import layers
from guardrun.supervisor.config import paths as config_paths
from guardrun.supervisor.config.keys import KEYS
from guardrun.supervisor.live.limits.lock import Locked, holding
from guardrun.supervisor.live.process import signals
from guardrun.supervisor.live.sinks.console import Console, Outlet
from guardrun.supervisor.live.spec import RunSpec

if TYPE_CHECKING:
    from guardrun.supervisor.recorded.recovery import Checkpoint

_AGENT, _APPROVALS, _CAPS, _DONE, _OUTPUT = "Agent", "Approvals", "Caps (0 lifts one)", "Done means done", "Output"
_CONFINEMENT, _BRANCH = "Confinement", "A branch of its own"
_PATIENCE, _PATIENCE_WHEN_INTERRUPTED = 5.0, 0.3  # For a reader of guard's output that has stopped reading.
_DELIVERY, _DELIVERY_WHEN_INTERRUPTED = 3.0, 1.0  # For the last notification and spans.


def _option(panel: str, metavar: str | None, about: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=about, rich_help_panel=panel, show_default=False)


def run(
    prompt: Annotated[str | None, typer.Argument(metavar="PROMPT", help="The task.", show_default=False)] = None,
    prompt_file: Annotated[
        str | None, typer.Option(metavar="FILE|-", help="Read the task from a file or stdin.")
    ] = None,
    cwd: Annotated[Path | None, typer.Option("-C", "--cwd", metavar="DIR", help="The workspace.")] = None,
    resume: Annotated[str | None, typer.Option(metavar="RUN", help="Go on from this run's checkpoint.")] = None,
    auto_resume: Annotated[int | None, typer.Option(metavar="N", help="Resume after a loop or stall, N times.")] = None,
    lock: Annotated[
        str | None, typer.Option(metavar="NAME", help="Exit 75 at once if another run holds this name.")
    ] = None,
    profile: Profile = None,
    observe: Annotated[
        bool, typer.Option("--observe", help="Only record what detectors and the gate would do.")
    ] = False,
    config: ConfigFile = None,
    harness: Annotated[str | None, _option(_AGENT, "|".join(HARNESSES), "The default is the only one on PATH.")] = None,
    agent_path: Annotated[str | None, _option(_AGENT, "PATH", "Its executable.")] = None,
    agent_arg: Annotated[list[str] | None, _option(_AGENT, "ARG", "An argument to pass on. Repeatable.")] = None,
    model: Annotated[str | None, _option(_AGENT, "NAME", "Its model.")] = None,
    fallback: Annotated[
        list[str] | None, _option(_AGENT, "HARNESS[:MODEL]", "Takes the task over if the agent fails. Repeatable.")
    ] = None,
    wait_for_quota: Annotated[
        float | None, _option(_AGENT, "MINUTES", "Wait this long at most for a spent quota to return.")
    ] = None,
    branch: Annotated[
        str | None, _option(_BRANCH, "NAME|auto", "Work in a checkout of its own, and leave a new branch.")
    ] = None,
    setup: Annotated[str | None, _option(_BRANCH, "CMD", "Prepares that checkout.")] = None,
    approve: Annotated[
        str | None,
        _option(_APPROVALS, "LEVEL", "none (read-only, the default), edits, workspace (anything, confined) or all."),
    ] = None,
    allow: Annotated[
        list[str] | None, _option(_APPROVALS, "GLOB", "A shell command or a tool that may run. Repeatable.")
    ] = None,
    yolo: Annotated[bool, _option(_APPROVALS, None, "The same as --approve all: not confined.", "--yolo")] = False,
    confine: Annotated[bool, _option(_CONFINEMENT, None, "Confine it, whatever is approved.", "--confine")] = False,
    writable: Annotated[
        list[str] | None, _option(_CONFINEMENT, "PATH", "Another path that it may write. Repeatable.")
    ] = None,
    hide: Annotated[list[str] | None, _option(_CONFINEMENT, "PATH", "A path that it cannot read. Repeatable.")] = None,
    pass_env: Annotated[
        list[str] | None, _option(_CONFINEMENT, "NAME", "A secret variable that it gets. Repeatable.")
    ] = None,
    mode: Annotated[
        str | None, _option(_APPROVALS, "NAME", "Where it may write: free, implement, test, docs, explore or review.")
    ] = None,
    max_steps: Annotated[int | None, _option(_CAPS, "N", "Model requests. The default is 200.")] = None,
    max_minutes: Annotated[float | None, _option(_CAPS, "M", "Wall time. The default is 30.")] = None,
    max_tokens: Annotated[int | None, _option(_CAPS, "N", "Input, output and cache tokens together.")] = None,
    max_cost: Annotated[float | None, _option(_CAPS, "USD", "Reported by the agent, or else estimated.")] = None,
    max_memory: Annotated[int | None, _option(_CAPS, "MB", "For the whole process tree.")] = None,
    stall_minutes: Annotated[float | None, _option(_CAPS, "M", "Silence from the model. The default is 10.")] = None,
    tool_minutes: Annotated[float | None, _option(_CAPS, "M", "One tool call. The default is 60.")] = None,
    verify: Annotated[str | None, _option(_DONE, "CMD", "A check that guard runs when the agent is done.")] = None,
    baseline: Annotated[bool, _option(_DONE, None, "Run --verify before the agent too.", "--baseline")] = False,
    if_failing: Annotated[
        bool, _option(_DONE, None, "As --baseline, and finish at once if it passes.", "--if-failing")
    ] = False,
    protect_tests: Annotated[
        bool, _option(_DONE, None, "--verify must also pass with the original tests.", "--protect-tests")
    ] = False,
    protect: Annotated[list[str] | None, _option(_DONE, "GLOB", "Paths that must not change. Repeatable.")] = None,
    require_change: Annotated[bool, _option(_DONE, None, "Fail if no file changed.", "--require-change")] = False,
    no_briefing: Annotated[
        bool, _option(_AGENT, None, "Do not tell it what it will be held to.", "--no-briefing")
    ] = False,
    output_schema: Annotated[str | None, _option(_OUTPUT, "FILE", "A JSON Schema that the answer must fit.")] = None,
    out: Annotated[Path | None, _option(_OUTPUT, "DIR", "The run's folder.")] = None,
    label: Annotated[str | None, _option(_OUTPUT, "TEXT", "To find the run by, in `guard runs`.")] = None,
    as_json: Annotated[bool, _option(_OUTPUT, None, "Print the report in place of the answer.", "--json")] = False,
    quiet: Annotated[
        bool, _option(_OUTPUT, None, "Speak only of a failure, changed tests or lost work.", "--quiet", "-q")
    ] = False,
) -> int:
    """Run an agent on a task, under supervision."""
    if yolo and approve not in (None, "all"):
        raise UsageError(f"--yolo means --approve all, which contradicts --approve {approve}. Give one of them.")
    earlier = _checkpoint(resume) if resume else None
    asks = not earlier or prompt or prompt_file
    told = (asks and signals.unless_signalled(lambda: read_prompt(prompt, prompt_file))) or prompt or ""
    workspace = _workspace(cwd, earlier)
    flags = {
        "harness": harness,
        "agent_path": agent_path,
        "agent_args": agent_arg or None,
        "model": model,
        "fallback": fallback or None,
        "wait_for_quota": wait_for_quota,
        "branch": branch,
        "setup": setup,
        "label": label,
        "approve": "all" if yolo else approve,
        "allow": allow or None,
        "confine": confine or None,
        "writable": writable or None,
        "hide": hide or None,
        "pass_env": pass_env or None,
        "mode": mode,
        "lock_mode": None if mode is None else True,
        "max_steps": max_steps,
        "max_minutes": max_minutes,
        "max_tokens": max_tokens,
        "max_cost": max_cost,
        "max_memory": max_memory,
        "stall_minutes": stall_minutes,
        "tool_minutes": tool_minutes,
        "verify": verify,
        "protect": protect or None,
        "require_change": require_change or None,
        "baseline": baseline or None,
        "if_failing": if_failing or None,
        "protect_tests": protect_tests or None,
        "output_schema": output_schema,
        "briefing": False if no_briefing else None,
        "auto_resume": auto_resume,
        "profile": profile,
        "observe": observe or None,
    }
    loaded = layers.load(workspace, os.environ, config, flags)
    settings, _, warnings = _with_means_to_hide(_with_tests_to_protect(loaded, workspace))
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
    )
    try:
        with holding(lock, state, job.out):
            job = _continuing(job, earlier) if earlier else job
            report = execute(job, as_json=as_json, quiet=quiet, for_workflow=True)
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


def _with_tests_to_protect(config: layers.Config, workspace: Path) -> layers.Config:
    """A project may ask for `protect_tests` but cannot name the check, so its file must not bar every other run."""
    settings, sources, warnings = config
    if settings.verify or not settings.protect_tests:
        return config
    source, remedy = sources["protect_tests"], 'Add one, such as --verify "pytest -q".'
    if source != str(config_paths.project_config(workspace)):
        named = source if source.startswith("--") else f"protect_tests (from {source})"
        raise UsageError(f"{named} needs a check to run with the original tests. {remedy}")
    warning = f"{source}: protect_tests does nothing without a check. {remedy}"
    return layers.Config(settings._replace(protect_tests=False), sources, (*warnings, warning))


def _with_means_to_hide(config: layers.Config) -> layers.Config:
    """A file may list paths for whichever runs are confined. Whoever types the flag counts on it now."""
    settings, source = config.settings, config.sources["hide"]
    if settings.is_confined or not settings.hide:
        return config
    remedy = "Use --approve workspace, or add --confine."
    if source.startswith("--"):
        raise UsageError(f"--hide needs a confined run. {remedy}")
    return config._replace(warnings=(*config.warnings, f"{source}: hide does nothing in this run. {remedy}"))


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
    harness = job.settings.harness or text(obj(earlier.report.get("harness")).get("name"))
    return job._replace(
        task=earlier.task + (f"\n\n{job.task}" if job.task else ""),
        prompt=resume_prompt(earlier.markdown, job.task),
        settings=job.settings._replace(harness=harness),
        resumed_from=text(earlier.report.get("run_id")) or None,
    )
