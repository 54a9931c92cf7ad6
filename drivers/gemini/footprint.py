"""What Gemini CLI needs when it is confined."""

from __future__ import annotations

import os

from guardrun.drivers.common.footprint import GOOGLE, Footprint, Surroundings

_LOGINS = ("oauth_creds.json", "gemini-credentials.json", "mcp-oauth-tokens.json", ".env")


def footprint(surroundings: Surroundings) -> Footprint:
    home = os.path.join(surroundings.folder("GEMINI_CLI_HOME", ""), ".gemini")
    own = os.path.join(home, "settings.json")
    uses_vertex = surroundings.env.get("GOOGLE_GENAI_USE_VERTEXAI") == "true" or '"vertex-ai"' in surroundings.read(own)
    return Footprint(
        folders=[home],
        logins=[os.path.join(home, name) for name in _LOGINS],
        settings=[own, os.path.join(surroundings.workspace, ".gemini", "settings.json")],
        variables=["GEMINI_*", "GOOGLE_API_KEY"],
        opens=[os.path.join(surroundings.workspace, ".env")],  # Or it drops the extension with guard's hooks.
        clouds=[GOOGLE] if uses_vertex else [],
    )
