"""What `--resume` keeps of the earlier run's settings: its checks and protections, and never its approvals."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Mapping, Sized
from pathlib import Path
from typing import Any

from guardrun.drivers.common.shapes import Json, obj, text
from guardrun.drivers.events import CLIPPED
from guardrun.reports.endings import UsageError
from guardrun.reports.redaction.shapes import PLACEHOLDER
from guardrun.supervisor.config import layers
from guardrun.supervisor.config.keys import DEFAULTS

SOURCE = "the run that is resumed"
_LISTS = ("protect", "hide")
_SHOWN = ("verify", "setup", "protect", "protect_tests", "require_change", "output_schema", "mode", "confine", "hide")
# To edit these in a file is how a run that one of them stopped is resumed, so they are read afresh.
_ONLY_COMPARED = ("rules", "rule_severities", "write_floor", "confine_writes")


def load_resumed(
    header: Json, folder: Path, env: Mapping[str, str], file: Path | None, flags: Mapping[str, Any]
) -> layers.Config:
    """As `layers.load`, for a run that goes on from the log with this `header`. Its warnings say what was kept."""
    logged = obj(header.get("settings"))
    values = _worth_keeping(logged, text(header.get("workspace")), folder)
    values = {name: value for name, value in values.items() if flags.get(name) is None}
    flags = {**flags, **{name: [*filter(None, flags[name])] or None for name in _LISTS if flags.get(name)}}
    if (level := flags.get("approve")) and str(level).strip().lower() != logged.get("approve"):
        values.pop("confine", None)

    def load() -> layers.Config:
        return layers.load(folder, env, file, flags, layers.table_layer(values, SOURCE))

    settings = load().settings
    if not settings.verify:
        values.pop("protect_tests", None)
    if not settings.is_confined:
        values.pop("hide", None)
    config = load()
    now = config.settings.values()
    kept = {name: values[name] for name in _SHOWN if name in values and (name in _LISTS or now[name] == values[name])}
    _refuse_redacted(kept)
    words = [word for name, value in kept.items() for word in _as_flags(name, value)]
    notes = [f"Kept from {SOURCE}: {shlex.join(words)}"] if kept else []
    if _was_confined(logged) and not settings.is_confined:
        notes.append(f"Unlike {SOURCE}, this one is not confined and hides nothing. --confine keeps that.")
    if lost := [name for name in _ONLY_COMPARED if _size(logged.get(name)) > _size(now[name])]:
        notes.append(f"Not kept from {SOURCE}: its {', '.join(lost)}. If they came from --config, give that again.")
    return config._replace(warnings=(*notes, *config.warnings))


def _worth_keeping(logged: Json, old_folder: str, folder: Path) -> dict[str, Any]:
    """The log of an earlier release lacks the keys that it did not know."""
    values = {name: logged[name] for name in _SHOWN if logged.get(name) and logged[name] != DEFAULTS[name]}
    if _was_confined(logged):
        values["confine"] = True
    else:
        values.pop("hide", None)
    if logged.get("lock_mode"):
        values["lock_mode"] = True
    if own_mode := obj(logged.get("modes")).get(text(values.get("mode"))):
        values["modes"] = {values["mode"]: own_mode}
    for name in _LISTS:
        if isinstance(values.get(name), list):
            values[name] = [*dict.fromkeys(_moved(text(path), old_folder, folder) for path in values[name])]
    if "output_schema" in values:
        values["output_schema"] = _moved(text(values["output_schema"]), old_folder, folder)
    return values


def _size(value: object) -> int:
    """Entries are only counted, since the log has them redacted."""
    return len(value) if isinstance(value, Sized) else int(bool(value))


def _was_confined(logged: Json) -> bool:
    return bool(logged.get("confine")) or logged.get("approve") == "workspace"


def _moved(path: str, old_folder: str, folder: Path) -> str:
    """The earlier run may have worked in a checkout that is gone, or on another machine."""
    return re.sub(rf"^{re.escape(old_folder)}(?=/)", lambda _: str(folder), path) if old_folder else path


def _refuse_redacted(kept: Mapping[str, Any]) -> None:
    for name, value in kept.items():
        if PLACEHOLDER in str(value) or CLIPPED in str(value):
            flag = _flag(name)
            raise UsageError(
                f"--resume cannot keep {flag}, since the earlier run's log has it redacted."
                f" Give it again, or drop it with {flag} {'free' if name == 'mode' else repr('')}."
            )


def _as_flags(name: str, value: Any) -> Iterator[str]:
    for item in value if isinstance(value, list) else [value]:
        yield from [_flag(name)] if item is True else [_flag(name), item]


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
