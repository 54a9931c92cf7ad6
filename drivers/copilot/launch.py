"""Starting `copilot --acp` with a plugin that carries guard's hooks."""

from __future__ import annotations

import json
import os

from guardrun.drivers.base import HOOK_SECONDS, Launch, LaunchRequest
from guardrun.drivers.copilot.trust import objection_to_hooks

_HOOKS = ("sessionStart", "preToolUse", "postToolUse", "postToolUseFailure")
_INSTRUCTIONS = "COPILOT_CUSTOM_INSTRUCTIONS_DIRS"
# As in its own headless mode, --allow-all-tools lifts only the routine prompts, and guard's hook does that approving.
# Deny rules stand, and it still asks about other folders and about URLs. Without --no-auto-update it would run the
# newest version in its cache, and not the one that guard has checked.
_FLAGS = ("--acp", "--allow-all-tools", "--no-auto-update")


def launch(task: LaunchRequest) -> Launch:
    folder = os.path.join(task.scratch, "copilot")
    handler = {"type": "command", "bash": task.hook_command, "timeoutSec": HOOK_SECONDS}
    files = {
        "plugin.json": json.dumps({"name": "guard-run", "version": "1.0.0", "hooks": "hooks.json"}),
        "hooks.json": json.dumps({"version": 1, "hooks": {event: [handler] for event in _HOOKS}}),
    }
    env = dict(task.env)
    if task.briefing:
        files["guard.instructions.md"] = f'---\napplyTo: "**"\n---\n{task.briefing}\n'
        env[_INSTRUCTIONS] = ",".join(filter(None, [env.get(_INSTRUCTIONS), folder]))
    model = [f"--model={task.model}"] if task.model else []
    argv = [task.executable, *_FLAGS, f"--plugin-dir={folder}", *model, *task.agent_args]
    placed = {os.path.join(folder, name): content for name, content in files.items()}
    return Launch(argv, env, [], files=placed, objection=objection_to_hooks(task))
