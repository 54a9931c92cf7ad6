"""What several commands share."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from guardrun.drivers.registry import HARNESSES, INSTALLED_HARNESSES
from guardrun.reports.folders import RunIndex
from guardrun.reports.plain import one_line
from guardrun.reports.render.workflow import log_safe_json
from guardrun.supervisor.config import layers
from guardrun.supervisor.config import paths as config_paths

if TYPE_CHECKING:
    from rich.console import Console


def _harness_option(names: Sequence[str]) -> Any:
    about = f"{', '.join(names[:-1])} or {names[-1]}. May be repeated."
    return typer.Option("--harness", metavar="NAME", help=about, autocompletion=lambda: names)


Harnesses = Annotated[list[str] | None, _harness_option(HARNESSES)]
HookedHarnesses = Annotated[list[str] | None, _harness_option(INSTALLED_HARNESSES)]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ConfigFile = Annotated[Path | None, typer.Option("--config", metavar="FILE", help="A further settings file.")]
Profile = Annotated[str | None, typer.Option(metavar="balanced|strict|chill", help="Detector thresholds.")]
RunName = Annotated[
    str | None,
    typer.Argument(metavar="RUN", help="A run's id, part of it, or its folder. The default is the latest."),
]


def run_index() -> RunIndex:
    return RunIndex(config_paths.state_folder(os.environ))


def load_config(file: Path | None = None, flags: Mapping[str, object] | None = None) -> layers.Config:
    """Load the settings for the current folder, and show any warnings."""
    config = layers.load(Path.cwd(), os.environ, file, flags)
    for warning in config.warnings:
        warn(warning)
    return config


def warn(message: str) -> None:
    print(f"guard: {one_line(message, 4000)}", file=sys.stderr)


def print_json(value: object, *, indent: int | None = 2) -> None:
    print(log_safe_json(json.dumps(value, indent=indent)))


def terminal() -> Console:
    """A console for guard's output.

    Markup is off, so agent text stays text. Without a terminal, lines are not wrapped to fit one.
    """
    from rich.console import Console  # Slow to import, and a run does not need it.

    return Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 200)
