"""The user's settings for Codex, layer by layer, and the sandbox and approvals that keep to them."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import PurePath

from guardrun.drivers.common.footprint import Surroundings
from guardrun.drivers.common.shapes import Json, obj, text

NO_SANDBOX = "danger-full-access"
_MACHINE = "/etc/codex/config.toml"
_ASKING = ("prompt", "writes")  # Of the approval modes of an MCP tool.


def home_of(surroundings: Surroundings) -> str:
    return surroundings.folder("CODEX_HOME", ".codex")


def own_layers(surroundings: Surroundings) -> dict[str, Json]:
    """The machine's and the user's settings, by where they are. Later ones win."""
    home = home_of(surroundings)
    config = os.path.join(home, "config.toml")
    user = {} if "--ignore-user-config" in surroundings.agent_args else surroundings.table(config)
    layers = {_MACHINE: surroundings.table(_MACHINE), config: user}
    named = [layer.get("profile") for layer in (user, *argument_layers(surroundings))]
    named += surroundings.values_of("-p", "--profile")
    if profile := next(filter(None, map(text, reversed(named))), ""):
        file = surroundings.table(os.path.join(home, f"{profile}.config.toml"))
        layers[f"the profile {profile}"] = obj(obj(user.get("profiles")).get(profile)) | file
    return layers


def project_folders(surroundings: Surroundings) -> list[str]:
    places = [*reversed(PurePath(surroundings.workspace).parents), PurePath(surroundings.workspace)]
    return [str(place / ".codex") for place in places if str(place) != surroundings.in_home()]


def project_layers(surroundings: Surroundings) -> dict[str, Json]:
    """Codex loads these only where the user trusts the project, so they count only for what they restrict."""
    paths = (os.path.join(folder, "config.toml") for folder in project_folders(surroundings))
    return {path: surroundings.table(path) for path in paths}


def argument_layers(surroundings: Surroundings) -> list[Json]:
    layers = []
    for setting in surroundings.values_of("-c", "--config"):
        key, _, value = setting.partition("=")
        for spelling in (value, f"'{value}'"):  # What is not TOML, Codex takes as a string.
            try:
                layers.append(tomllib.loads(f"{key}={spelling}"))
            except (ValueError, RecursionError):
                continue
            break
    return layers


def all_layers(surroundings: Surroundings) -> list[Json]:
    return [*own_layers(surroundings).values(), *project_layers(surroundings).values(), *argument_layers(surroundings)]


def sandbox_mode(surroundings: Surroundings, *, read_only: bool, approves_all: bool) -> str | None:
    """The tighter of guard's choice and the user's. None where they have a profile, which any mode would replace."""
    layers = all_layers(surroundings)
    if any(layer.get("default_permissions") not in (None, f":{NO_SANDBOX}") for layer in layers):
        return None
    users, with_project = _last_mode(own_layers(surroundings).values()), _last_mode(layers)
    if read_only or "read-only" in (users, with_project):
        return "read-only"
    return NO_SANDBOX if approves_all and users == with_project == NO_SANDBOX else "workspace-write"


def has_chosen_sandbox(surroundings: Surroundings) -> bool:
    return bool(_last_mode(all_layers(surroundings)) or surroundings.values_of("-s", "--sandbox"))


def _last_mode(layers: Iterable[Json]) -> str:
    modes = [text(layer.get("sandbox_mode") or layer.get("default_permissions")) for layer in layers]
    return next(filter(None, reversed(modes)), "").removeprefix(":")


def trust_in_copies(surroundings: Surroundings, copies: Mapping[str, str]) -> tuple[Json, Json]:
    """The user's `projects` and `hooks.state`, for a checkout. Without them, the project's rules would not load."""
    projects: Json = {}
    hooks: Json = {}
    for layer in own_layers(surroundings).values():
        for original, copy in copies.items():
            if trust := obj(obj(layer.get("projects")).get(original)).get("trust_level"):
                projects[copy] = {"trust_level": text(trust)}
            for key, state in obj(obj(layer.get("hooks")).get("state")).items():
                if key.startswith(f"{original}/"):
                    hooks[copy + key.removeprefix(original)] = state
    return projects, hooks


class McpServers:
    """Codex refuses an MCP tool that it would ask about, unless it has no sandbox: then it asks about none."""

    def __init__(self, layers: list[Json], loaded: list[Json]) -> None:
        """`loaded` are those layers that Codex is sure to load. The others count only for what they restrict.

        A setting for a server that it lacks is an error.
        """
        self._modes: dict[tuple[str, str], str] = {}  # By server and tool, or with no tool for the server's default.
        for layer in layers:
            for name, server in obj(layer.get("mcp_servers")).items():
                modes = {tool: obj(each).get("approval_mode") for tool, each in obj(obj(server).get("tools")).items()}
                modes[""] = obj(server).get("default_tools_approval_mode")
                counted = {tool: mode for tool, mode in modes.items() if layer in loaded or mode in _ASKING}
                self._modes |= {(name, tool): text(mode) for tool, mode in counted.items() if mode}
        self._loaded = {name for layer in loaded for name in obj(layer.get("mcp_servers"))}

    def left_to_guard(self) -> Json:
        """The setting that approves the servers of which the user has said nothing, since guard's hook decides."""
        names = sorted(name for name in self._loaded if self._modes.get((name, ""), "auto") == "auto")
        return {name: {"default_tools_approval_mode": "approve"} for name in names}

    def wants_a_person(self, hooks_name: str, *, has_sandbox: bool) -> bool:
        """Only Codex knows which tools write, so where it does not ask, `writes` has to cover them all."""
        asking = ("prompt",) if has_sandbox else _ASKING
        for server in {server for server, _ in self._modes}:
            if (called := _plain(hooks_name)).startswith(prefix := f"mcp__{_plain(server)}__"):
                modes = {_plain(tool): mode for (owner, tool), mode in self._modes.items() if owner == server}
                return modes.get(called.removeprefix(prefix), modes.get("")) in asking
        return False


def mcp_servers(surroundings: Surroundings) -> McpServers:
    own = list(own_layers(surroundings).values())
    loaded = [*own, *argument_layers(surroundings)]
    trust = (obj(obj(layer.get("projects")).get(surroundings.workspace)).get("trust_level") for layer in own)
    if "trusted" in trust:
        loaded.append(surroundings.table(os.path.join(surroundings.workspace, ".codex", "config.toml")))
    return McpServers(all_layers(surroundings), loaded)


def _plain(name: str) -> str:
    return "".join(each if each.isalnum() else "_" for each in name)
