"""Writing configuration files."""

from __future__ import annotations

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit

from guardrun.reports.endings import UsageError
from guardrun.reports.folders import make_private_folder, write_atomically
from guardrun.supervisor.config.keys import DEFAULTS, KEYS, Project
from guardrun.supervisor.config.layers import FILE_VERSION
from guardrun.supervisor.config.values import snake_case


def toml_value(value: Any) -> str:
    """A value as TOML, on one line however it is nested."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{tomlkit.key(key).as_string()} = {toml_value(value[key])}" for key in value) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(toml_value, value))}]"
    return str(tomlkit.item(value).as_string())


def document(values: Mapping[str, Any]) -> str:
    return "".join(f"{name} = {toml_value(value)}\n" for name, value in {"version": FILE_VERSION, **values}.items())


def with_value(content: str, name: str, value: Any) -> str:
    """A settings file with one key set, under whichever spelling it has there."""
    table = tomlkit.parse(content)
    spelling = next((key for key in table if snake_case(key) == name), name)
    table[spelling] = tomlkit.value(toml_value(value))
    return tomlkit.dumps(table)


def template(*, project: bool) -> str:
    """Every key that the file may set, commented out at its default."""
    scope = "A project file can tune detectors, lower caps and add protections." if project else "For all your runs."
    entries = [
        f"# {key.about}.\n# {name} = {toml_value(DEFAULTS[name])}\n"
        for name, key in KEYS.items()
        if not (project and key.project is Project.NOTHING)
    ]
    return "\n".join([f"# guard's settings. {scope}\n{document({})}", *entries])


def save(path: Path, content: str, *, keep_old: bool = True) -> Path | None:
    """Write the file, and return the backup of the one that was there, if any."""
    backup = None
    try:
        make_private_folder(path.parent)
        if keep_old and path.exists():
            backup = path.with_name(f"{path.name}.{time.strftime('%Y%m%d-%H%M%S')}.{time.time_ns() % 10**6:06}.bak")
            write_atomically(backup, path.read_bytes())
        write_atomically(path.resolve(), content.encode())  # A link into a dotfiles repository stays a link.
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}. Check its folder's permissions.") from None
    return backup
