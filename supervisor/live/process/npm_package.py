"""Telling an agent's version from its npm package, which spares the seconds that Node takes to answer `--version`."""

from __future__ import annotations

import json
from pathlib import Path

from guardrun.drivers.registry import Program


def installed_version(program: Program, executable: str) -> str | None:
    """None unless `executable` is the very command that the program's package declares."""
    if program.registry != "npm":
        return None
    target = Path(executable).resolve()
    package = next((folder for folder in target.parents if folder.match(f"node_modules/{program.package}")), None)
    if package is None:
        return None
    try:
        manifest = json.loads((package / "package.json").read_bytes())
        version, command = manifest["version"], package / manifest["bin"][program.harness]
    except (OSError, ValueError, LookupError, TypeError):
        return None
    return version if isinstance(version, str) and command.resolve() == target else None
