"""Starting `qwen --acp` with guard's hooks in a copy of the machine's settings, which no project can override."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable
from functools import partial

from guardrun.drivers.base import HOOK_SECONDS, Launch, LaunchRequest, Overlay
from guardrun.drivers.common.jsonc import settings_in
from guardrun.drivers.common.shapes import Json, obj, objs
from guardrun.drivers.common.trust import with_copies

_SETTINGS = "QWEN_CODE_SYSTEM_SETTINGS_PATH"
_TRUSTED, _TRUST_FILE = "QWEN_CODE_TRUSTED_FOLDERS_PATH", "trustedFolders.json"
_MACHINE_FOLDER = "/Library/Application Support/QwenCode" if sys.platform == "darwin" else "/etc/qwen-code"
_HOOKS = ("SessionStart", "PreToolUse", "PostToolUse", "PostToolUseFailure", "SubagentStart")
# Housekeeping that asks the model outside the turn, where guard could neither count nor stop it.
_SWITCHED_OFF: dict[str, Json] = {
    "ui": {"enableFollowupSuggestions": False},
    "memory": {"enableManagedAutoMemory": False, "enableManagedAutoDream": False, "enableAutoSkill": False},
}
_ENV = {
    "QWEN_CODE_NO_RELAUNCH": "true",
    "QWEN_DISABLE_AUTO_TITLE": "1",
    "QWEN_CODE_DISABLE_CRON": "1",  # Nothing would be there to wake it.
}
# Only a person can end plan mode, and a worktree would take the work out of the workspace.
_NO_TOOLS = "--exclude-tools=enter_plan_mode,enter_worktree,exit_worktree"
_APPEND = "--append-system-prompt"


def launch(task: LaunchRequest) -> Launch:
    machines = os.path.join(task.cwd, task.env.get(_SETTINGS) or os.path.join(_MACHINE_FOLDER, "settings.json"))
    source, name = os.path.split(machines)
    home = task.surroundings("qwen").folder("QWEN_HOME", ".qwen")
    hooks_are_off = _has_hooks_off(task.read(os.path.join(home, "settings.json")))
    files: dict[str, Callable[[str], str]] = {name: partial(_with_guard, task.hook_command, hooks_are_off)}
    overlay = Overlay(source, os.path.join(task.scratch, "qwen"), files)
    env = {**task.env, **_ENV, _SETTINGS: os.path.join(overlay.path, name)}
    if task.copies:
        trusted = task.read(task.env.get(_TRUSTED) or os.path.join(home, _TRUST_FILE))
        files[_TRUST_FILE] = lambda _: with_copies(task.copies, trusted)
        env[_TRUSTED] = os.path.join(overlay.path, _TRUST_FILE)
    model = [f"--model={task.model}"] if task.model else []
    stamps = {os.path.join(task.cwd, ".qwen", "settings.json"): "$version"}
    argv = [task.executable, "--acp", _NO_TOOLS, *model, *_briefed(task)]
    return Launch(argv, env, [], overlay=overlay, stamps=stamps)


def _has_hooks_off(users_settings: str) -> bool:
    try:
        return settings_in(users_settings).get("disableAllHooks") is True
    except ValueError:
        return False  # Qwen Code says what is wrong with them.


def _with_guard(command: str, hooks_are_off: bool, original: str) -> str:
    settings = settings_in(original)
    hooks = obj(settings.get("hooks"))
    group = {"hooks": [{"type": "command", "name": "guard-run", "command": command, "timeout": HOOK_SECONDS}]}
    settings["hooks"] = hooks | {event: [*objs(hooks.get(event)), group] for event in _HOOKS}
    settings.setdefault("disableAllHooks", hooks_are_off)  # The user's word stands, and a project's does not.
    return json.dumps(settings | {key: obj(settings.get(key)) | off for key, off in _SWITCHED_OFF.items()})


def _briefed(task: LaunchRequest) -> list[str]:
    """The user's arguments and the briefing. The flag for it can be given only once."""
    arguments, texts = [], []
    remaining = iter(task.agent_args)
    for argument in remaining:
        name, has_value, value = argument.partition("=")
        if name == _APPEND:
            texts.append(value if has_value else next(remaining, ""))
        else:
            arguments.append(argument)
    appended = "\n\n".join(filter(None, [*texts, task.briefing]))
    return [*arguments, f"{_APPEND}={appended}"] if appended else arguments
