"""Pointing Codex at a scripted model."""

from __future__ import annotations

from guardrun.drivers.codex.model_api import OpenAiResponses
from guardrun.drivers.scripting.recipe import MADE_UP_KEY, AgentConfig, Recipe, Traits


def _configure(url: str, model: str) -> AgentConfig:
    config = f"""\
model = "{model}"
model_provider = "scripted"
check_for_update_on_startup = false

[analytics]
enabled = false

[features]
plugins = false
apps = false
multi_agent_v2 = true # older models too get the subagent tools that current ones have

[model_providers.scripted]
name = "Scripted"
base_url = "{url}/v1"
env_key = "SCRIPTED_API_KEY"
wire_api = "responses"
"""
    return AgentConfig({".codex/config.toml": config}, {"SCRIPTED_API_KEY": MADE_UP_KEY})


_HEADLESS = ("exec", "--sandbox", "workspace-write")
RECIPES = {"codex": Recipe("gpt-6.3-astra", OpenAiResponses(), _configure, _HEADLESS, Traits(streams_text=False))}
