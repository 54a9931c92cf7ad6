"""Pointing Gemini CLI at a scripted model."""

from __future__ import annotations

import json

from guardrun.drivers.gemini.model_api import GeminiContent
from guardrun.drivers.scripting.recipe import MADE_UP_KEY, AgentConfig, Recipe, Traits


def _configure(url: str, model: str) -> AgentConfig:
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    }
    env = {"GEMINI_API_KEY": MADE_UP_KEY, "GOOGLE_GEMINI_BASE_URL": url}
    return AgentConfig({".gemini/settings.json": json.dumps(settings, indent=2)}, env)


_HEADLESS = ("--skip-trust", "--approval-mode", "yolo", "-p")
_TRAITS = Traits(breaks_text_loops=True, background_subagents=False, overlay_home=True)
RECIPES = {"gemini": Recipe("gemini-2.5-pro", GeminiContent(), _configure, _HEADLESS, _TRAITS)}
