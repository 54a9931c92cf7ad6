"""Starting a private `kimi web`, in a home whose configuration is the user's plus guard's hooks."""

from __future__ import annotations

import functools
import glob
import os
from collections.abc import Mapping

from guardrun.drivers.base import HOOK_SECONDS, CloseInput, Launch, LaunchRequest, Overlay, Server
from guardrun.drivers.common.shapes import obj
from guardrun.drivers.kimi.tools import SWITCHED_OFF
from guardrun.drivers.kimi.users_hooks import overheard

API = "/api/v1"
_HOOKS = ("UserPromptSubmit", "PreToolUse")  # The first only proves that hooks work, before any call can run.
_TOKEN = "server.token"


def home(env: Mapping[str, str]) -> str:
    return env.get("KIMI_CODE_HOME") or os.path.join(env.get("HOME") or os.path.expanduser("~"), ".kimi-code")


def launch(task: LaunchRequest) -> Launch:
    overlay = Overlay(
        source=os.path.join(task.cwd, home(task.env)),
        path=os.path.join(task.scratch, "kimi-code"),
        files={"config.toml": functools.partial(with_hooks, task.hook_command)},
        shared=("sessions", "credentials", "oauth"),
        private=("server", _TOKEN, "session_index.jsonl", "search-index"),  # They would tie it to the user's server.
        appended={"AGENTS.md": task.briefing} if task.briefing else {},  # It is part of every request's system prompt.
    )
    return Launch(
        argv=[task.executable, "web", "--no-open", "--port", "0", *task.agent_args],
        env={**task.env, "KIMI_CODE_HOME": overlay.path},
        opening=[CloseInput()],
        overlay=overlay,
        server=Server(r"http://127\.0\.0\.1:(\d{1,5})\b", os.path.join(overlay.path, _TOKEN), f"{API}/ws"),
    )


def task_output(task: LaunchRequest, session: str, task_id: str) -> str:
    """A glob of the file that holds a background command's output."""
    sessions = glob.escape(os.path.join(task.cwd, home(task.env), "sessions"))
    return f"{sessions}/*/{glob.escape(session)}/agents/*/tasks/{glob.escape(task_id)}/output.log"


def with_hooks(command: str, config: str) -> str:
    """The user's config, with guard's hooks added, and without the tools that outlast a turn.

    Parsed and written anew, because `[[hooks]]` cannot be appended to a file that says `hooks = []`.
    """
    import tomllib

    import tomlkit

    settings = tomllib.loads(config)
    hooks = settings.get("hooks", [])
    if not isinstance(hooks, list):
        raise ValueError("`hooks` must be a list of tables, each under [[hooks]]")
    ours = [{"event": event, "command": command, "timeout": HOOK_SECONDS} for event in _HOOKS]
    tools = obj(settings.get("tools"))
    if not isinstance(disabled := tools.get("disabled", []), list):
        raise ValueError("`tools.disabled` must be a list")
    theirs = [overheard(hook, command) for hook in hooks]
    return tomlkit.dumps(settings | {"hooks": theirs + ours, "tools": tools | {"disabled": [*disabled, *SWITCHED_OFF]}})
