"""Settings that do nothing without another one: refused if the user counts on them, and else warned of."""

from __future__ import annotations

from pathlib import Path

from guardrun.reports.endings import UsageError
from guardrun.supervisor.config import layers
from guardrun.supervisor.config import paths as config_paths


def fit_to_run(config: layers.Config, workspace: Path) -> layers.Config:
    return _with_means_to_hide(_with_tests_to_protect(config, workspace))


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
