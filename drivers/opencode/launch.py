"""Starting `opencode acp` with guard's plugin, which a variable adds to the user's own."""

from __future__ import annotations

import json
import os
import secrets
from importlib.resources import files
from pathlib import PurePath

from guardrun.drivers.acp.driver import FOLLOWED
from guardrun.drivers.base import Follow, Launch, LaunchRequest
from guardrun.drivers.common.jsonc import settings_in
from guardrun.drivers.common.shapes import Json, obj

_CONFIG, _PASSWORD = "OPENCODE_CONFIG_CONTENT", "OPENCODE_SERVER_PASSWORD"
_PROJECT_CONFIGS = ("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc")
_PLUGIN = files("guardrun.drivers.opencode").joinpath("plugin.js").read_text(encoding="utf-8")


def launch(task: LaunchRequest) -> Launch:
    plugin, briefing, events = (
        os.path.join(task.scratch, "opencode", name) for name in ("guard.js", "briefing.md", "events.jsonl")
    )
    users_env = {name: task.env.get(name, "") for name in (_CONFIG, _PASSWORD)}  # For the agent's commands.
    run = {"hook": task.hook_command, "events": events, "usersEnv": users_env}
    own = {plugin: f"const RUN = {json.dumps(run)}\n{_PLUGIN}"} | ({briefing: task.briefing} if task.briefing else {})
    config = _with_guard(users_env[_CONFIG], PurePath(plugin).as_uri(), [briefing] if task.briefing else [])
    # It also serves its whole API over HTTP, by default to anyone on the machine.
    env = {**task.env, _CONFIG: config, _PASSWORD: secrets.token_hex(16)}
    argv = [task.executable, "acp", "--hostname=127.0.0.1", *task.agent_args]
    folders = (PurePath(task.cwd), *PurePath(task.cwd).parents)
    stamps = {str(folder / name): "$schema" for folder in folders for name in _PROJECT_CONFIGS}
    return Launch(argv, env, [Follow(events, FOLLOWED)], files=own, secrets=[env[_PASSWORD]], stamps=stamps)


def _with_guard(users: str, plugin: str, instructions: list[str]) -> str:
    try:
        config = settings_in(users)
    except ValueError:
        return users  # opencode says what is wrong with it.
    agents = obj(config.get("agent"))
    added = {
        "plugin": [*_listed(config, "plugin"), plugin],
        "instructions": [*_listed(config, "instructions"), *instructions],
        "experimental": obj(config.get("experimental")) | {"continue_loop_on_deny": True},
        "agent": agents | {"title": {"disable": True}},  # It reports no tokens for the request that names a session.
    }
    return json.dumps(config | added)


def _listed(config: Json, key: str) -> list[object]:
    return value if isinstance(value := config.get(key), list) else []
