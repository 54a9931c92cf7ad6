"""`guard mcp` among the servers in an agent's configuration, be that JSON or TOML."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Mapping
from typing import Any

import tomlkit

from guardrun.drivers.common.shapes import Json, obj, text
from guardrun.supervisor.hooks.install import jsontext, tomltext
from guardrun.supervisor.hooks.install.configfile import ConfigFile
from guardrun.supervisor.judge.mcp_tools import SERVER

_JSON_KEY, _TOML_KEY = "mcpServers", "mcp_servers"


def entry_for(executable: str, env: Mapping[str, str]) -> Json:
    """The entry that starts guard's MCP server.

    Agents give a server few variables, and it must find the state that the hooks use.
    """
    moved = {name: env[name] for name in ("GUARD_HOME", "XDG_STATE_HOME") if env.get(name)}
    return {"command": executable, "args": ["mcp"]} | ({"env": moved} if moved else {})


def registered(file: ConfigFile) -> Json | None:
    """guard's entry. Another server that has the same name is not."""
    entry = obj(_servers(file, file.text).get(SERVER))
    return entry if os.path.basename(text(entry.get("command"))) == "guard" and entry.get("args") == ["mcp"] else None


def register(file: ConfigFile, entry: Json) -> None:
    unregister(file)
    with file.understood():
        others = _servers(file, file.text)
        if SERVER in others:
            raise ValueError(f"another MCP server in it is called {SERVER}")
        file.text = _added(file, file.text or "", entry)
        if _servers(file, file.text) != others | {SERVER: entry}:
            raise ValueError("its MCP servers are written in a form that guard cannot add to")


def unregister(file: ConfigFile) -> None:
    with file.understood():
        if (entry := registered(file)) is not None:
            file.take_out(lambda source: _removed(file, source), lambda earlier: _added(file, earlier, entry))


def _servers(file: ConfigFile, source: str | None) -> Json:
    if not source or not source.strip():
        return {}
    with file.understood():
        return obj(
            tomllib.loads(source).get(_TOML_KEY) if _is_toml(file) else obj(jsontext.loads(source)).get(_JSON_KEY)
        )


def _added(file: ConfigFile, source: str, entry: Json) -> str:
    if _is_toml(file):
        header, plain = f"{_TOML_KEY}.{SERVER}", {key: entry[key] for key in ("command", "args")}
        source = tomltext.add_table(source, f"[{header}]", plain)
        return tomltext.add_table(source, f"[{header}.env]", entry["env"]) if "env" in entry else source
    source = source if source.strip() else "{}\n"
    settings = jsontext.loads(source)
    if not isinstance(settings, dict) or not isinstance(settings.get(_JSON_KEY, {}), dict):
        raise ValueError(f"it or its {_JSON_KEY} is not a JSON object")
    if _JSON_KEY in settings:
        return jsontext.add(source, [_JSON_KEY], entry, SERVER)
    return jsontext.add(source, [], {SERVER: entry}, _JSON_KEY)


def _removed(file: ConfigFile, source: str) -> str:
    if _is_toml(file):
        return tomltext.rewrite_tables(source, _without_guard)
    return jsontext.remove(source, [_JSON_KEY, SERVER] if len(_servers(file, source)) > 1 else [_JSON_KEY])


def _without_guard(table: Json, written: str) -> str:
    servers = obj(table.get(_TOML_KEY))
    if SERVER not in servers:
        return written
    if len(servers) == 1:
        return ""
    shared: Any = tomlkit.parse(written)  # The user has listed it among others, under one header.
    del shared[_TOML_KEY][SERVER]
    return tomlkit.dumps(shared)


def _is_toml(file: ConfigFile) -> bool:
    return file.path.suffix == ".toml"
