"""Starting Gemini CLI headless, in a home that is the user's plus one extension, which carries guard's hooks."""

from __future__ import annotations

import functools
import json
import os
import re
from collections.abc import Mapping

from guardrun.drivers.base import HOOK_SECONDS, CloseInput, Launch, LaunchRequest, Overlay, SendText
from guardrun.drivers.common.trust import with_copies
from guardrun.drivers.gemini.spec import NO_RELAUNCH, RUN_VARIABLE

_HOOKS = ("SessionStart", "BeforeModel", "BeforeTool", "AfterTool", "AfterAgent", "Notification")
_NAME = "guard-run"
_FLAGS = ("--skip-trust", "--output-format", "stream-json")
_MACHINE = ("/etc/gemini-cli", "/Library/Application Support/GeminiCli")
_BANS_YOLO = r'(?m)^(?!\s*//).*"(disableYoloMode|secureModeEnabled)"\s*:\s*true'  # Its settings may have comments.


def home(env: Mapping[str, str]) -> str:
    """The folder that holds `.gemini`."""
    return env.get("GEMINI_CLI_HOME") or env.get("HOME") or os.path.expanduser("~")


def launch(task: LaunchRequest) -> Launch:
    handler = {"type": "command", "name": _NAME, "command": task.hook_command, "timeout": HOOK_SECONDS * 1000}
    hooks = {"hooks": {event: [{"hooks": [handler]}] for event in _HOOKS}}
    extension = f".gemini/extensions/{_NAME}"
    overlay = Overlay(
        source=os.path.join(task.cwd, home(task.env)),
        path=os.path.join(task.scratch, "gemini"),
        files={
            f"{extension}/gemini-extension.json": lambda _: json.dumps({"name": _NAME, "version": "1.0.0"}),
            f"{extension}/hooks/hooks.json": lambda _: json.dumps(hooks),
            **({".gemini/trustedFolders.json": functools.partial(with_copies, task.copies)} if task.copies else {}),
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
        _approval_mode(task),
        *session,
        *model,
        *task.agent_args,
        "--prompt",
        "",
    ]
    return Launch(argv, env, [SendText(task.prompt), CloseInput()], overlay=overlay)


def _approval_mode(task: LaunchRequest) -> str:
    """Without yolo it has no shell. guard's hook does the approving, unless the user's settings forbid that mode."""
    folders = [os.path.join(task.cwd, root, ".gemini") for root in (home(task.env), "")]
    paths = [os.path.join(folder, "settings.json") for folder in (*folders, *_MACHINE)]
    paths += filter(None, [task.env.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH")])
    return "auto_edit" if any(re.search(_BANS_YOLO, task.read(path)) for path in paths) else "yolo"
