"""What opencode needs when it is confined."""

from __future__ import annotations

import os
import re

from guardrun.drivers.common.footprint import AWS, AZURE, GOOGLE, Footprint, Surroundings

_HOMES = {
    "XDG_DATA_HOME": ".local/share",
    "XDG_CONFIG_HOME": ".config",
    "XDG_STATE_HOME": ".local/state",
    "XDG_CACHE_HOME": ".cache",
}
_SETTINGS = ("opencode.json", "opencode.jsonc")
# By provider, where the variable is not just its name before _API_KEY.
_KEYS = {
    "google": ("GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY", "GOOGLE_API_KEY"),
    "github-copilot": ("GITHUB_TOKEN",),
    "moonshotai": ("MOONSHOT_API_KEY",),
    "huggingface": ("HF_TOKEN",),
}
_CLOUDS = {"amazon-bedrock": AWS, "google-vertex": GOOGLE, "google-vertex-anthropic": GOOGLE, "azure": AZURE}
_USUAL = ("anthropic", "openai", "google", "openrouter")  # With no model named, it takes whichever has a key.


def footprint(surroundings: Surroundings) -> Footprint:
    data, config, *others = (os.path.join(surroundings.folder(*home), "opencode") for home in _HOMES.items())
    places = (config, surroundings.workspace, os.path.join(surroundings.workspace, ".opencode"))
    settings = [os.path.join(place, name) for place in places for name in _SETTINGS]
    # Only the user's own: a project must not choose which of their secrets a confined run gets.
    own = [*settings[: len(_SETTINGS)], *filter(None, [surroundings.env.get("OPENCODE_CONFIG")])]
    said = "\n".join([*map(surroundings.read, own), surroundings.env.get("OPENCODE_CONFIG_CONTENT", "")])
    named = re.findall(r'model"\s*:\s*"([\w-]+)/', said) + re.findall(r"^([\w-]+)/", surroundings.model)
    providers = named or _USUAL
    keys = [key for name in providers for key in _KEYS.get(name, [f"{name.upper().replace('-', '_')}_API_KEY"])]
    return Footprint(
        folders=[data, config, *others],
        logins=[os.path.join(data, name) for name in ("auth.json", "mcp-auth.json")],
        settings=settings,
        variables=["OPENCODE_*", *keys, *re.findall(r"\{env:(\w+)\}", said)],
        clouds=[_CLOUDS[name] for name in providers if name in _CLOUDS],
    )
