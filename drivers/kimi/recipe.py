"""Pointing both Kimi programs at a scripted model."""

from __future__ import annotations

from guardrun.drivers.kimi.model_api import OpenAiChat
from guardrun.drivers.scripting.recipe import MADE_UP_KEY, AgentConfig, Recipe, Traits


def _configure(url: str, model: str) -> AgentConfig:
    config = f"""\
default_model = "{model}"
telemetry = false

[providers.scripted]
type = "kimi"
base_url = "{url}/v1"
api_key = "{MADE_UP_KEY}"

[models."{model}"]
provider = "scripted"
model = "{model}"
max_context_size = 1000000
capabilities = ["thinking"]
"""
    quiet = {
        "KIMI_DISABLE_TELEMETRY": "1",
        "KIMI_CLI_NO_AUTO_UPDATE": "1",
        "KIMI_CODE_NO_AUTO_UPDATE": "1",
        "KIMI_CODE_MODEL_CATALOG_REFRESH_ON_START": "0",
    }
    return AgentConfig({".kimi/config.toml": config, ".kimi-code/config.toml": config}, quiet)


_CODE = Traits(steers_subagents=False, overlay_home=True)
_WIRE = Traits(steers_subagents=False, background_subagents=False)
RECIPES = {
    "kimi-code": Recipe("kimi-k2.5", OpenAiChat(), _configure, ("-p",), _CODE),
    "kimi-wire": Recipe("kimi-k2.5", OpenAiChat(), _configure, ("--print", "-p"), _WIRE),
}
