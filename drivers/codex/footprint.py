"""What Codex needs when it is confined. Its own sandbox cannot start there, so it must be one that nobody chose."""

from __future__ import annotations

import os
import re

from guardrun.drivers.codex.settings import NO_SANDBOX, home_of, own_layers, project_folders, project_layers
from guardrun.drivers.common.footprint import AWS, Footprint, Surroundings
from guardrun.drivers.common.shapes import Json, obj, text

LIFTS_SANDBOX = rf"{NO_SANDBOX}|--dangerously-bypass-approvals-and-sandbox|--yolo"
_CHOOSES_SANDBOX = r"(?:^| )(?:-s|--sandbox|--full-auto)|sandbox_mode|sandbox_workspace_write|default_permissions"


def footprint(surroundings: Surroundings) -> Footprint:
    home, projects = home_of(surroundings), project_folders(surroundings)
    own, project = own_layers(surroundings), project_layers(surroundings)
    providers = [obj(each) for layer in own.values() for each in obj(layer.get("model_providers")).values()]
    keys = [text(provider.get("env_key")) for provider in providers]
    keys += [text(name) for provider in providers for name in obj(provider.get("env_http_headers")).values()]
    keys += re.findall(r"env_key\W+(\w+)", " ".join(surroundings.agent_args))
    uses_bedrock = any("bedrock" in text(layer.get("model_provider")) for layer in own.values())
    return Footprint(
        folders=[home],
        logins=[os.path.join(home, name) for name in ("auth.json", ".credentials.json", ".env")],
        settings=[os.path.join(each, name) for each in (home, *projects) for name in ("config.toml", "hooks.json")],
        variables=["CODEX_*", "OPENAI_*", *keys],
        clouds=[AWS] if uses_bedrock else [],
        objection=_objection(surroundings, own | project),
        replaces_sandbox=True,
    )


def _objection(surroundings: Surroundings, layers: dict[str, Json]) -> str:
    arguments = " ".join(surroundings.agent_args)
    if re.search(LIFTS_SANDBOX, arguments):
        return ""
    choices = [
        f"{key} in {where}"
        for where, layer in layers.items()
        for key in ("sandbox_mode", "default_permissions")
        if layer.get(key) and NO_SANDBOX not in text(layer[key])
    ]
    for where, layer in layers.items():
        if obj(layer.get("sandbox_workspace_write")).get("network_access") is False:
            choices.append(f"network_access in {where}")
    if re.search(_CHOOSES_SANDBOX, arguments):
        choices.append("--agent-arg")
    if not choices:
        return ""
    return (
        f"You chose a sandbox for Codex ({choices[-1]}). It cannot start inside guard's confinement, which would allow"
        " more. Run unconfined, where Codex has a sandbox and no network, or give it up:"
        f" --agent-arg=--sandbox={NO_SANDBOX}"
    )
