"""What Copilot CLI needs when it is confined."""

from __future__ import annotations

import os
import sys

from guardrun.drivers.common.footprint import Footprint, Surroundings

_TOKENS = ("COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN")  # In the order in which it looks.
_CACHE = ("XDG_CACHE_HOME", ".cache")
_OWN_CACHES = ("COPILOT_CACHE_HOME", "COPILOT_PKG_CACHE_HOME")  # It unpacks itself into a cache.
_PROJECT_SETTINGS = (".github/copilot/settings.json", ".github/copilot/settings.local.json")


def footprint(surroundings: Surroundings) -> Footprint:
    home, env = surroundings.folder("COPILOT_HOME", ".copilot"), surroundings.env
    # GitHub's general tokens can do far more than ask a model, so it gets one only if it has no other way to sign in.
    token = [] if env.get("COPILOT_PROVIDER_BASE_URL") else [name for name in _TOKENS if env.get(name)][:1]
    projects = [os.path.join(surroundings.workspace, name) for name in _PROJECT_SETTINGS]
    usual_cache = surroundings.in_home("Library/Caches") if sys.platform == "darwin" else surroundings.folder(*_CACHE)
    moved_caches = [surroundings.folder(name, "") for name in _OWN_CACHES if env.get(name)]
    editors_login = os.path.join(surroundings.folder("XDG_CONFIG_HOME", ".config"), "github-copilot")
    return Footprint(
        folders=[home, os.path.join(usual_cache, "copilot"), *moved_caches],
        logins=[os.path.join(home, "config.json"), os.path.join(home, "mcp-oauth-config"), editors_login],
        settings=[os.path.join(home, "settings.json"), *projects],
        variables=["COPILOT_*", *token],
    )
