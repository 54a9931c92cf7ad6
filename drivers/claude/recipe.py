"""Pointing Claude Code at a scripted model."""

from __future__ import annotations

from guardrun.drivers.claude.model_api import AnthropicMessages
from guardrun.drivers.scripting.recipe import MADE_UP_KEY, AgentConfig, Recipe


def _configure(url: str, model: str) -> AgentConfig:
    files = {".claude/settings.json": "{}\n"}
    quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_AUTOUPDATER": "1"}
    return AgentConfig(files, {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": MADE_UP_KEY, **quiet})


MODEL = "claude-sonnet-4-6"
_HEADLESS = ("--permission-mode", "manual", "--allowedTools", "Bash,Read,Write,Edit,Agent", "-p")
RECIPES = {"claude": Recipe(MODEL, AnthropicMessages(), _configure, _HEADLESS)}
