"""Starting kimi-cli in Wire mode, as its default agent with the briefing added to the system prompt."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence

from guardrun.drivers.base import Command, Launch, LaunchRequest


def launch(task: LaunchRequest, opening: Sequence[Command]) -> Launch:
    argv = [task.executable, "--wire", "--session", task.session_id]
    if task.model:
        argv += ["--model", task.model]
    files = {}
    if task.briefing and not has_own_agent(task):
        path = os.path.join(task.scratch, "kimi-agent.yaml")
        agent = {"extend": "default", "system_prompt_args": {"ROLE_ADDITIONAL": task.briefing}}
        files[path] = _yaml({"version": 1, "agent": agent})
        argv += ["--agent-file", path]
    return Launch([*argv, *task.agent_args], task.env, opening, files=files)


def has_own_agent(task: LaunchRequest) -> bool:
    """kimi-cli takes one agent file, so the user's choice leaves no room for guard's."""
    return any(argument.partition("=")[0] in ("--agent", "--agent-file") for argument in task.agent_args)


def plans_by_default(task: LaunchRequest) -> bool:
    surroundings = task.surroundings("kimi-wire")
    config = surroundings.table(os.path.join(surroundings.folder("KIMI_SHARE_DIR", ".kimi"), "config.toml"))
    return bool(config.get("default_plan_mode")) and "--plan" not in task.agent_args


def _yaml(value: object) -> str:
    """JSON is YAML, except that YAML has no surrogate pairs, and refuses two characters unless they are escaped."""
    return json.dumps(value, ensure_ascii=False).replace("\ufffe", r"\ufffe").replace("\uffff", r"\uffff")
