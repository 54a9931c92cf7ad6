"""Settings from their layers: defaults < profile < user < project < `--config` < `GUARD_*` < flags."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from guardrun.reports.endings import UsageError
from guardrun.supervisor.config import paths as config_paths
from guardrun.supervisor.config import tables
from guardrun.supervisor.config.keys import DEFAULTS, KEYS, is_looser_profile, project_share
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.config.textfile import read_text
from guardrun.supervisor.config.values import checked, key_named
from guardrun.supervisor.judge.access.modes.catalogue import unknown_mode
from guardrun.supervisor.judge.progress.tuning import PROFILES

FILE_VERSION = 1
MAX_FILE = 2**20
_LOOSEST = "chill"


class Layer(NamedTuple):
    source: str
    values: Mapping[str, Any]
    trusted: bool = True


class Config(NamedTuple):
    settings: Settings
    sources: Mapping[str, str]  # Where each key's value came from.
    warnings: tuple[str, ...]


def load(
    folder: Path | None,
    env: Mapping[str, str],
    file: Path | None = None,
    flags: Mapping[str, object] | None = None,
    kept: Layer | None = None,
) -> Config:
    """Read and merge every layer.

    A flag whose value is None was not given. Without a folder, no project file is read.
    What a resumed run has `kept` lies above the user's file, and a project may still tighten it.
    """
    named = [file_layer(file)] if file is not None else []
    return merge([*stored_layers(folder, env, kept), *named, *given_layers(env, flags)])


def stored_layers(folder: Path | None, env: Mapping[str, str], kept: Layer | None = None) -> list[Layer]:
    """The user's file and the project's."""
    user, project = config_paths.user_config(env), folder and config_paths.project_config(folder)
    layers = [file_layer(user)] if user.is_file() else []
    layers += [kept] if kept else []
    if project and project.is_file():
        layers.append(file_layer(project)._replace(trusted=False))
    return layers


def given_layers(env: Mapping[str, str], flags: Mapping[str, object] | None) -> list[Layer]:
    """The variables and the flags."""
    layers = []
    for name in KEYS:
        if value := env.get(variable := f"GUARD_{name.upper()}"):
            layers.append(Layer(variable, {name: checked(name, value, variable)}))
    for name, given in (flags or {}).items():
        if given is not None:
            layers.append(Layer(flag := f"--{name.replace('_', '-')}", {name: checked(name, given, flag)}))
    return layers


def flattened(layers: list[Layer]) -> dict[str, Any]:
    """The values of one layer that does what all these trusted ones do."""
    values: dict[str, Any] = {}
    for layer in layers:
        for name, value in layer.values.items():
            values[name] = _combined(name, values[name], value) if name in values else value
    return values


def merge(layers: list[Layer]) -> Config:
    """Lay each layer over those before it, starting from the defaults and the chosen profile."""
    values, sources, warnings = dict(DEFAULTS), dict.fromkeys(DEFAULTS, "default"), []
    own_profile = _profile_in([layer for layer in layers if layer.trusted])
    for layer in [_profile_layer(layers), *layers]:
        for name, value in layer.values.items():
            if not layer.trusted:
                is_chosen = own_profile is not None or not sources[name].startswith(("default", "profile "))
                current = {**values, "profile": own_profile or _LOOSEST} if name == "profile" else values
                value, remarks = project_share(name, value, current, is_chosen=is_chosen)
                warnings += [f"{layer.source}: {remark}." for remark in remarks]
                if value is None:
                    continue
            if name == "rules":  # Only now, since a project's regular expressions must never run.
                tables.check_breadth(value, layer.source)
            values[name] = _combined(name, values[name], value)
            sources[name] = layer.source
    if bool(values["veto_url"]) != bool(values["veto_model"]):
        raise UsageError("veto_url and veto_model go together. Set both, or neither.")
    if values["second_opinion"] and not values["veto_url"]:
        raise UsageError("second_opinion needs a model to ask. Set veto_url and veto_model.")
    settings = Settings.of(values)
    if problem := unknown_mode(settings.policy.mode, settings.policy):
        warnings.append(f"{sources['mode']}: {problem}")
    return Config(settings, sources, tuple(warnings))


def _profile_in(layers: list[Layer]) -> str | None:
    """The last that is named, unless a project names one that is looser than the user's own."""
    profile = own = None
    for layer in layers:
        named = layer.values.get("profile")
        if named and layer.trusted:
            profile = own = named
        elif named and not is_looser_profile(named, own or _LOOSEST):
            profile = named
    return profile


def _profile_layer(layers: list[Layer]) -> Layer:
    """The profile's thresholds, where they are not the defaults."""
    profile = _profile_in(layers) or "balanced"
    tuned = {name: value for name, value in PROFILES[profile]._asdict().items() if value != DEFAULTS[name]}
    return Layer(f"profile {profile}", tuned)


def _combined(name: str, below: Any, above: Any) -> Any:
    """A key's value once a layer has set it: tables and some lists add to what was there."""
    if isinstance(above, dict):
        return {**below, **above}
    if KEYS[name].accumulates:
        return tuple({repr(item): item for item in below + above}.values())
    return above


def file_layer(path: Path) -> Layer:
    return text_layer(read_text(path, MAX_FILE), str(path))


def text_layer(content: str, source: str) -> Layer:
    return table_layer(toml_table(content, source, "max_steps = 100"), source)


def toml_table(content: str, source: str, example: str) -> dict[str, Any]:
    """A file's keys, but for its `version`, which is checked. `example` is a line that would be right."""
    import tomllib  # Slow to import, and most runs have no file.

    try:
        table = tomllib.loads(content)
    except (ValueError, RecursionError) as error:  # A number of thousands of digits is no TOMLDecodeError.
        advice = _toml_advice(content, str(error)) or f"Lines look like: {example}"
        raise UsageError(f"{source} is not valid TOML: {error}. {advice}") from None
    version = next((table.pop(key) for key in list(table) if key.lower() == "version"), FILE_VERSION)
    if str(version) != str(FILE_VERSION):
        raise UsageError(f"{source} has version {version!r}, and this guard reads {FILE_VERSION}. Upgrade guard.")
    return table


def _toml_advice(content: str, error: str) -> str | None:
    """What to do about a TOML error.

    What a web page or a word processor leaves in copied text looks right, so it is named.
    """
    place = re.search(r"at line (\d+), column (\d+)", error)
    found = content.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
    if found.isspace() and not found.isascii():
        return "That is a no-break or other special space. Type a plain one."
    if found and found in "\u2018\u2019\u201c\u201d":
        return 'That is a curly quote. Type a straight one: "'
    return None


def table_layer(table: Mapping[str, object], source: str, also: tuple[str, ...] = ()) -> Layer:
    values: dict[str, Any] = {}
    for spelling, value in table.items():
        name = key_named(spelling, source, also)
        if name in values:
            raise UsageError(f"{source}: {name} is set twice, once as {spelling!r}. Remove one.")
        values[name] = checked(name, value, f"{source}: {spelling}")
    return Layer(source, values)


def recorded(values: Mapping[str, object], source: str) -> Settings:
    """The settings in a log's header. Keys that only another release knows are passed over."""
    return merge([table_layer({name: value for name, value in values.items() if name in KEYS}, source)]).settings
