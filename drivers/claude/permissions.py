"""What the user's settings for Claude Code refuse, or want a person for. guard approves none of that.

Claude Code asks about every call that no rule allows, and mostly says why. Of a compound command it does not. So a
command that guard has passed is allowed in its hook, which lifts no rule: then it is asked about only for a reason.
"""

from __future__ import annotations

import glob
import json
import os
from typing import NamedTuple

from guardrun.drivers.claude.tools import KINDS
from guardrun.drivers.common.footprint import Surroundings
from guardrun.drivers.common.shapes import Json, obj, objs, text
from guardrun.drivers.events import Kind

DENIES_UNLISTED = "dontAsk"  # The mode that refuses whatever no rule allows.
_MANAGED = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")
_USERS_REASONS = ("rule", "hook", "sandboxOverride")
# Claude Code takes the first answer, and never says that a hook has none. Many such hooks wait for a person.
_OUTRUN = (
    "The PermissionRequest hook in {} cannot refuse a call in this run, because guard answers first."
    " If it has to, make it a PreToolUse hook."
)


class UsersPermissions(NamedTuple):
    mode: str = "manual"  # In place of `plan` and those that allow more, since guard's hook does the allowing.
    asks_about_commands: bool = False
    blocks_outside: bool = False
    has_sandbox: bool = False
    notes: tuple[str, ...] = ()

    def may_skip_prompt(self, payload: Json) -> bool:
        """Whether the PreToolUse hook may allow a call that guard has passed."""
        leaves_sandbox = self.has_sandbox and obj(payload.get("tool_input")).get("dangerouslyDisableSandbox")
        is_command = KINDS.get(text(payload.get("tool_name"))) is Kind.SHELL
        return is_command and not leaves_sandbox and payload.get("permission_mode") != DENIES_UNLISTED

    def wants_a_person(self, request: Json, *, approves_all: bool) -> bool:
        """Of a `can_use_tool` request. Claude Code's built-in care for sensitive files yields to `approves_all`."""
        reason = request.get("decision_reason_type")
        if reason in _USERS_REASONS or request.get("matched_ask_rule"):
            return True
        if self.has_sandbox and obj(request.get("input")).get("dangerouslyDisableSandbox"):
            return True
        if request.get("tool_name") == "SandboxNetworkAccess":
            return True
        is_sensitive = reason == "safetyCheck" or "classifier_approvable" in request
        if reason == "subcommandResults" and self.asks_about_commands and not is_sensitive:
            return True  # Before 2.1.324 it suggests rules for the other parts, even where one part has an ask rule.
        if reason == "subcommandResults" and not request.get("permission_suggestions"):
            # It names only the sensitive file where a rule asks as well.
            return not is_sensitive or self.asks_about_commands or self.blocks_outside or not approves_all
        return is_sensitive and (self.blocks_outside or not approves_all)


def users_permissions(surroundings: Surroundings) -> UsersPermissions:
    merged: Json = {}
    asks: list[object] = []
    sandbox: Json = {}
    layers = _layers(surroundings)
    for layer in layers.values():
        permissions = obj(layer.get("permissions"))
        merged, sandbox = merged | permissions, sandbox | obj(layer.get("sandbox"))
        asks += rules if isinstance(rules := permissions.get("ask"), list) else []
    return UsersPermissions(
        mode=DENIES_UNLISTED if merged.get("defaultMode") == DENIES_UNLISTED else "manual",
        asks_about_commands=any(KINDS.get(text(rule).partition("(")[0]) is Kind.SHELL for rule in asks),
        blocks_outside=any(merged.get(f"block{what}OutsideWorkingDirectories") for what in ("Reads", "Writes")),
        has_sandbox=bool(sandbox.get("enabled")),
        notes=tuple(
            _OUTRUN.format(where)
            for where, layer in (layers | _plugins(surroundings)).items()
            if _answers_prompts(layer)
        ),
    )


def _layers(surroundings: Surroundings) -> dict[str, Json]:
    """The settings that it loads, by where they are. Later ones win."""
    scopes = {
        "user": os.path.join(_home(surroundings), "settings.json"),
        "project": os.path.join(surroundings.workspace, ".claude", "settings.json"),
        "local": os.path.join(surroundings.workspace, ".claude", "settings.local.json"),
    }
    chosen = surroundings.values_of("--setting-sources")
    loaded = [name.strip() for name in chosen[-1].split(",")] if chosen else scopes
    layers = {path: surroundings.table(path) for scope, path in scopes.items() if scope in loaded}
    for given in surroundings.values_of("--settings"):
        try:
            layers["--settings"] = obj(json.loads(given))
        except (ValueError, RecursionError):
            layers["--settings"] = surroundings.table(os.path.join(surroundings.workspace, given))
    for folder in _MANAGED:
        additions = surroundings.find(os.path.join(folder, "managed-settings.d", "*.json"))
        layers |= {
            path: surroundings.table(path) for path in (os.path.join(folder, "managed-settings.json"), *additions)
        }
    return layers


def _home(surroundings: Surroundings) -> str:
    return surroundings.folder("CLAUDE_CONFIG_DIR", ".claude")


def _plugins(surroundings: Surroundings) -> dict[str, Json]:
    """The hooks of those that are installed or given, by where they are."""
    given = [glob.escape(os.path.join(surroundings.workspace, each)) for each in surroundings.values_of("--plugin-dir")]
    folders = [os.path.join(glob.escape(_home(surroundings)), "plugins/cache/*/*/*"), *given]
    paths = (path for folder in folders for path in surroundings.find(os.path.join(folder, "hooks/hooks.json")))
    return {path: surroundings.table(path) for path in paths}


def _answers_prompts(settings: Json) -> bool:
    """A hook that runs in the background decides nothing, with guard or without."""
    groups = objs(obj(settings.get("hooks")).get("PermissionRequest"))
    return any(not hook.get("async") for group in groups for hook in objs(group.get("hooks")))
