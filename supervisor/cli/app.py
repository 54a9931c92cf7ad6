"""The command tree."""

from __future__ import annotations

import sys
from typing import Annotated

import typer

from guardrun.reports import workflow
from guardrun.reports.endings import Ending, UsageError
from guardrun.reports.plain import one_line
from guardrun.supervisor.cli import (
    bench,
    budget,
    check,
    config,
    demo,
    doctor,
    feedback,
    install,
    modes,
    recovery,
    replay,
    rules,
    run,
    runs,
    security,
    summaries,
)
from guardrun.supervisor.cli.unstarted import tell_workflow

app = typer.Typer(
    help="Leave a coding agent alone: guard steers it, stops its loops, holds its caps and checks its work.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_LIMITS = "Limit what an agent may do"
_PANELS = {
    "Run an agent": (run.run, demo.demo),
    "See what happened": (replay.replay, runs.runs, check.check),
    "Recover": (recovery.checkpoint, recovery.resume, runs.clean),
    "Guard the sessions that you start": (
        install.install,
        install.uninstall,
        doctor.doctor,
        doctor.canary,
        doctor.probe,
        install.hook,
    ),
    _LIMITS: (modes.mode, security.audit, security.scan, security.panes, modes.mcp),
    "Review and tune": (
        feedback.status,
        budget.budget,
        feedback.blocks,
        feedback.feedback,
        feedback.calibrate,
        summaries.report,
        summaries.digest,
    ),
}
for _panel, _commands in _PANELS.items():
    for _command in _commands:
        app.command(rich_help_panel=_panel)(_command)
app.add_typer(rules.app, name="rules", rich_help_panel=_LIMITS)
app.add_typer(config.app, name="config", rich_help_panel="Set up and measure")
app.add_typer(bench.app, name="bench", rich_help_panel="Set up and measure")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"guard {version('guardrun')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show guard's version.")
    ] = False,
) -> None:
    pass


def invoke(arguments: list[str]) -> int:
    """A command gives its exit code by returning it."""
    workflow.protect_log()
    try:
        return int(app(arguments or ["--help"], prog_name="guard", standalone_mode=False) or 0)
    except UsageError as error:
        return _fail(Ending("bad_usage", str(error)), arguments)
    except typer.Abort:
        raise KeyboardInterrupt from None
    except BrokenPipeError:
        raise
    except Exception as error:
        if describe := getattr(error, "format_message", None):  # The parser's errors, whose own exit code is 2.
            command = getattr(getattr(error, "ctx", None), "command_path", "guard")
            return _fail(Ending("bad_usage", f"{describe()} See `{command} --help`."), arguments)
        return _fail(Ending("guard_error", f"internal error: {type(error).__name__}: {error}"), arguments)


def _fail(ending: Ending, arguments: list[str]) -> int:
    print(f"guard: {one_line(ending.detail, 4000)}", file=sys.stderr)
    if arguments[:1] == ["run"]:
        tell_workflow(ending)
    return ending.exit_code
