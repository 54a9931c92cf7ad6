"""Starting Gemini CLI headless, in a home that is the user's plus one extension, which carries guard's hooks."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Mapping

from guardrun.drivers.base import HOOK_SECONDS, CloseInput, Launch, LaunchRequest, Overlay, SendText
from guardrun.drivers.common.trust import with_copies
from guardrun.drivers.gemini.policies import approvals
from guardrun.drivers.gemini.spec import NO_RELAUNCH, RUN_VARIABLE

_HOOKS = ("SessionStart", "BeforeModel", "BeforeTool", "AfterTool", "AfterAgent", "Notification")
_NAME = "guard-run"
_FLAGS = ("--skip-trust", "--output-format", "stream-json")


def home(env: Mapping[str, str]) -> str:
    """The folder that holds `.gemini`."""
    return env.get("GEMINI_CLI_HOME") or env.get("HOME") or os.path.expanduser("~")


def launch(task: LaunchRequest) -> Launch:
    handler = {"type": "command", "name": _NAME, "command": task.hook_command, "timeout": HOOK_SECONDS * 1000}
    hooks = {"hooks": {event: [{"hooks": [handler]}] for event in _HOOKS}}
    extension = f".gemini/extensions/{_NAME}"
    users_home = os.path.join(task.cwd, home(task.env))
    chosen = approvals(task.surroundings("gemini"), users_home)
    overlay = Overlay(
        source=users_home,
        path=os.path.join(task.scratch, "gemini"),
        files={
            f"{extension}/gemini-extension.json": lambda _: json.dumps({"name": _NAME, "version": "1.0.0"}),
            f"{extension}/hooks/hooks.json": lambda _: json.dumps(hooks),
            **({".gemini/trustedFolders.json": functools.partial(with_copies, task.copies)} if task.copies else {}),
            **chosen.files,
        },
        shared=(".gemini/tmp",),  # Sessions are kept there.
        appended={f"{extension}/GEMINI.md": task.briefing} if task.briefing else {},  # An extension's own context.
    )
    env = {
        **task.env,
        **NO_RELAUNCH,
        "GEMINI_CLI_HOME": overlay.path,
        RUN_VARIABLE: task.env.get("GUARD_RUN", ""),
    }
    session = ["--resume" if task.resume else "--session-id", task.session_id]
    model = ["--model", task.model] if task.model else []
    argv = [
        task.executable,
        *_FLAGS,
        "--approval-mode",
        chosen.mode,
        *session,
        *model,
        *task.agent_args,
        "--prompt",
        "",
    ]
    return Launch(argv, env, [SendText(task.prompt), CloseInput()], overlay=overlay, notes=chosen.notes)
