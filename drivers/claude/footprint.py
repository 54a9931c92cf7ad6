"""What Claude Code needs when it is confined."""

from __future__ import annotations

import os
import re

from guardrun.drivers.common.footprint import AWS, AZURE, GOOGLE, Footprint, Surroundings
from guardrun.drivers.common.shapes import obj

_CLOUDS = {"CLAUDE_CODE_USE_BEDROCK": AWS, "CLAUDE_CODE_USE_VERTEX": GOOGLE, "CLAUDE_CODE_USE_FOUNDRY": AZURE}
_WITHOUT_SANDBOX = """--agent-arg='--settings={"sandbox":{"enabled":false}}'"""


def footprint(surroundings: Surroundings) -> Footprint:
    home = surroundings.folder("CLAUDE_CONFIG_DIR", ".claude")
    state = os.path.join(home if surroundings.env.get("CLAUDE_CONFIG_DIR") else surroundings.in_home(), ".claude.json")
    own = os.path.join(home, "settings.json")
    project = [
        os.path.join(surroundings.workspace, ".claude", name) for name in ("settings.json", "settings.local.json")
    ]
    env = {**surroundings.env, **obj(surroundings.table(own).get("env"))}
    return Footprint(
        folders=[home],
        files={state: "{}"},
        logins=[os.path.join(home, ".credentials.json"), state, os.path.join(home, "backups")],
        settings=[own, os.path.join(home, "settings.local.json"), os.path.join(home, "hooks"), *project],
        variables=["ANTHROPIC_*", "CLAUDE_*"],
        clouds=[cloud for name, cloud in _CLOUDS.items() if str(env.get(name, "")).lower() not in ("", "0", "false")],
        temporary_folders={"CLAUDE_CODE_TMPDIR": surroundings.env.get("CLAUDE_CODE_TMPDIR") or "/tmp"},
        objection=_objection(surroundings, [own, *project]),
    )


def _objection(surroundings: Surroundings, files: list[str]) -> str:
    if re.search(r'"sandbox"\s*:\s*\{\s*"enabled"\s*:\s*false', " ".join(surroundings.agent_args)):
        return ""
    for path in reversed(files):
        if (enabled := obj(surroundings.table(path).get("sandbox")).get("enabled")) is not None:
            return (
                f"{path} turns on Claude Code's own sandbox, which cannot start inside guard's confinement."
                f" Keep it, with --yolo or --approve edits and no --confine, or give it up: {_WITHOUT_SANDBOX}"
                if enabled
                else ""
            )
    return ""
