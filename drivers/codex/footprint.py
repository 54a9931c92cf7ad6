"""What Codex needs when it is confined. Its own sandbox cannot start there, so it must be one that nobody chose."""

from __future__ import annotations

import os
import re
from pathlib import PurePath

from guardrun.drivers.common.footprint import AWS, Footprint, Setting
from guardrun.drivers.common.shapes import Json, obj, text

NO_SANDBOX = "danger-full-access"
LIFTS_SANDBOX = rf"{NO_SANDBOX}|--dangerously-bypass-approvals-and-sandbox|--yolo"
_CHOOSES_SANDBOX = r"(?:^| )(?:-s|--sandbox|--full-auto)|sandbox_mode|sandbox_workspace_write|default_permissions"


def footprint(setting: Setting) -> Footprint:
    home = setting.folder("CODEX_HOME", ".codex")
    own = _own_layers(setting, home)
    places = [*reversed(PurePath(setting.workspace).parents), PurePath(setting.workspace)]
    projects = [str(place / ".codex") for place in places if str(place) != setting.in_home()]
    project = {(path := os.path.join(folder, "config.toml")): setting.table(path) for folder in projects}
    providers = [obj(each) for layer in own.values() for each in obj(layer.get("model_providers")).values()]
    keys = [text(provider.get("env_key")) for provider in providers]
    keys += [text(name) for provider in providers for name in obj(provider.get("env_http_headers")).values()]
    keys += re.findall(r"env_key\W+(\w+)", " ".join(setting.agent_args))
    uses_bedrock = any("bedrock" in text(layer.get("model_provider")) for layer in own.values())
    return Footprint(
        folders=[home],
        logins=[os.path.join(home, name) for name in ("auth.json", ".credentials.json", ".env")],
        settings=[os.path.join(each, name) for each in (home, *projects) for name in ("config.toml", "hooks.json")],
        variables=["CODEX_*", "OPENAI_*", *keys],
        clouds=[AWS] if uses_bedrock else [],
        objection=_objection(setting, own | project),
        replaces_sandbox=True,
    )


def _own_layers(setting: Setting, home: str) -> dict[str, Json]:
    """The machine's and the user's settings, by where they are. Later ones win."""
    config = os.path.join(home, "config.toml")
    layers = {path: setting.table(path) for path in ("/etc/codex/config.toml", config)}
    named = re.search(r"""(?:^| )(?:-p ?|--profile[ =]|profile=["']?)([\w.-]+)""", " ".join(setting.agent_args))
    if profile := named[1] if named else text(layers[config].get("profile")):
        file = os.path.join(home, f"{profile}.config.toml")
        layers[f"the profile {profile}"] = obj(obj(layers[config].get("profiles")).get(profile)) | setting.table(file)
    return layers


def _objection(setting: Setting, layers: dict[str, Json]) -> str:
    arguments = " ".join(setting.agent_args)
    if re.search(LIFTS_SANDBOX, arguments):
        return ""
    choices = [
        f"{key} in {where}"
        for where, layer in layers.items()
        for key in ("sandbox_mode", "default_permissions")
        if layer.get(key) and NO_SANDBOX not in text(layer[key])
    ]
    if re.search(_CHOOSES_SANDBOX, arguments):
        choices.append("--agent-arg")
    if not choices:
        return ""
    return (
        f"You chose a sandbox for Codex ({choices[-1]}). It cannot start inside guard's confinement, which would allow"
        " more. Keep it, with --yolo or --approve edits and no --confine, or give it up:"
        f" --agent-arg=--sandbox={NO_SANDBOX}"
    )
