"""What Qwen Code needs when it is confined."""

from __future__ import annotations

import os
import re

from guardrun.drivers.common.footprint import GOOGLE, Footprint, Surroundings

_LOGINS = ("oauth_creds.json", "mcp-oauth-tokens.json", "mcp-oauth-tokens-v2.json", ".env")
_KEYS = {"anthropic": "ANTHROPIC_API_KEY", "gemini": "GEMINI_API_KEY"}  # By the type of sign-in. Else OpenAI's.


def footprint(surroundings: Surroundings) -> Footprint:
    home = surroundings.folder("QWEN_HOME", ".qwen")
    own = os.path.join(home, "settings.json")
    said = surroundings.read(own)  # Only the user's own: a project must not choose which secrets a confined run gets.
    chosen = re.findall(r'"selectedType"\s*:\s*"([\w-]+)"', said)
    keys = [_KEYS.get(kind, "OPENAI_API_KEY") for kind in chosen or ["openai"]]
    moved = [surroundings.folder("QWEN_RUNTIME_DIR", "")] if surroundings.env.get("QWEN_RUNTIME_DIR") else []
    return Footprint(
        folders=[home, *moved],
        logins=[os.path.join(home, name) for name in _LOGINS],
        settings=[own, os.path.join(surroundings.workspace, ".qwen", "settings.json")],
        variables=["QWEN_*", "DASHSCOPE_API_KEY", *keys, *re.findall(r'"envKey"\s*:\s*"(\w+)"', said)],
        clouds=[GOOGLE] if "vertex-ai" in chosen else [],
    )
