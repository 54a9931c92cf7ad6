"""The command tree."""

from __future__ import annotations

import importlib
import os
import sys
from typing import Annotated, Any

import typer

from guardrun.reports.endings import Ending, EndReason, UsageError
from guardrun.reports.plain import one_line
from guardrun.reports.render import workflow
from guardrun.supervisor.live.unstarted import tell_workflow

_HELP = ["-h", "--help"]
# Each is `module.function` in this folder. A `module.app` is a group of commands, named after its module.
_PANELS = {
    "Start here": "run.run replay.replay undo.undo batch.batch demo.demo doctor.doctor",
    "While a run is going": "watch.watch control.steer control.stop watch.ps",
    "After a run": "runs.runs undo.diff recovery.resume recovery.checkpoint batch.batch_merge runs.clean",
    "Judge sessions that guard did not run": "check.check security.scan stats.stats",
    "Guard the sessions that you start yourself": (
        "install.install install.uninstall modes.mode doctor.canary doctor.probe security.panes menubar.menubar"
    ),
    "What guard has seen, across runs and hooked sessions": (
        "feedback.status budget.budget feedback.blocks security.audit summaries.digest summaries.report"
    ),
    "Set up and tune": "config.app rules.app feedback.feedback feedback.calibrate bench.app",
    "For agents to call": "install.hook modes.mcp",
}
_ABOUT = """Leave a coding agent alone: guard steers it, stops its loops, holds its caps and checks its work.

guard run "fix the failing tests" --approve workspace --verify "pytest -q"
"""


def app_for(first_argument: str) -> typer.Typer:
    """The application, with only the command that is asked for, if one is: building them all would delay every run."""
    app = typer.Typer(
        help=_ABOUT,
        callback=_options,
        add_completion=first_argument.startswith("-"),
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": _HELP},
    )
    commands = {
        module if attribute == "app" else attribute.replace("_", "-"): (panel, module, attribute)
        for panel, entries in _PANELS.items()
        for module, attribute in (entry.split(".") for entry in entries.split())
    }
    if first_argument in commands:
        commands = {first_argument: commands[first_argument]}
    for name, (panel, module, attribute) in commands.items():
        command = getattr(importlib.import_module(f"guardrun.supervisor.cli.{module}"), attribute)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, rich_help_panel=panel)
        else:
            app.command(name, rich_help_panel=panel)(command)
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"guard {version('guardrun')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show guard's version.")
    ] = False,
) -> None:
    pass


def invoke(arguments: list[str]) -> int:
    """Run a command line, and return its exit code. A command gives its exit code by returning it."""
    workflow.protect_log()
    try:
        arguments = arguments or ["--help"]
        if arguments in (["config"], ["rules"]):
            arguments = [*arguments, "--help"]
        return int(_command_for(arguments)(arguments, prog_name="guard", standalone_mode=False) or 0)
    except UsageError as error:
        return _fail(Ending(EndReason.BAD_USAGE, str(error)), arguments, *getattr(error, "__notes__", ()))
    except typer.Abort:
        raise KeyboardInterrupt from None
    except BrokenPipeError:
        raise
    except SystemExit as leaving:  # Typer and rich turn a closed pipe into exit 1, which here means a failure.
        if isinstance(leaving.__context__, BrokenPipeError):
            raise leaving.__context__ from None
        raise
    except Exception as error:
        if describe := getattr(error, "format_message", None):  # The parser's errors, whose own exit code is 2.
            path = getattr(getattr(error, "ctx", None), "command_path", "guard")
            return _fail(Ending(EndReason.BAD_USAGE, _usage_message(describe(), path)), arguments)
        return _fail(Ending(EndReason.GUARD_ERROR, _fault_message(error)), arguments)


def _command_for(arguments: list[str]) -> Any:
    command = typer.main.get_command(app_for(arguments[0]))
    if set(_HELP) & set(arguments) and "_GUARD_COMPLETE" not in os.environ:
        _show_flags_without_a_value(command)
    if "--install-completion" in arguments:
        _use_our_installer(command)
    return command


def _fault_message(error: Exception) -> str:
    # A Python that was compiled without SQLite's, OpenSSL's or libffi's headers silently lacks their modules.
    if isinstance(error, ModuleNotFoundError) and error.name in sys.stdlib_module_names:
        return f"{sys.executable} was built without the module {error.name}. Install guard on a complete Python."
    return f"internal error: {type(error).__name__}: {error}"


def _show_flags_without_a_value(command: Any) -> None:
    """Take the value out of each flag's help. Typer would print `--json <bool>`, and `--json true` is an error."""
    for parameter in command.get_params(typer.Context(command, help_option_names=_HELP)):
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    for subcommand in getattr(command, "commands", {}).values():
        _show_flags_without_a_value(subcommand)


def _use_our_installer(command: Any) -> None:
    from guardrun.supervisor.cli import completion

    for parameter in command.params:
        if parameter.name == "install_completion":
            parameter.callback = completion.install


def _usage_message(problem: str, path: str) -> str:
    problem = problem.partition(", unable to parse")[0].rstrip(".")
    if not problem.endswith("?"):
        problem += "."
    if "extra argument" in problem and path in ("guard run", "guard steer", "guard rules test"):
        problem += " Put the whole text in quotes."
    return f"{problem} See `{path} --help`."


def _fail(ending: Ending, arguments: list[str], *further_problems: str) -> int:
    for line in (ending.detail, *further_problems):
        print(f"guard: {one_line(line, 4000)}", file=sys.stderr)
    if arguments[:1] == ["run"]:
        tell_workflow(ending)
    return ending.exit_code
