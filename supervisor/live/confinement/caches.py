"""Where package managers and compilers keep what they can fetch or build again. None is a folder of programs."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from typing import NamedTuple


class _Tool(NamedTuple):
    program: str  # Where it is installed, its folders are made if they are missing.
    home: str
    variable: str  # Moves that home.
    folders: tuple[str, ...]
    files: tuple[str, ...] = ()


_TOOLS = (
    _Tool("npm", ".npm", "npm_config_cache", ("",)),
    _Tool("pnpm", ".local/share/pnpm", "PNPM_HOME", ("store",)),
    _Tool("yarn", ".yarn/berry", "YARN_GLOBAL_FOLDER", ("",)),
    _Tool("bun", ".bun", "BUN_INSTALL", ("install/cache",)),
    _Tool("cargo", ".cargo", "CARGO_HOME", ("registry", "git"), (".package-cache", ".package-cache-mutate")),
    _Tool("go", "go", "GOPATH", ("pkg",)),
    _Tool("mvn", ".m2", "MAVEN_USER_HOME", ("repository", "wrapper")),
    _Tool("java", ".gradle", "GRADLE_USER_HOME", ("caches", "daemon", "native", "wrapper", "workers", ".tmp")),
    _Tool("dotnet", ".nuget/packages", "NUGET_PACKAGES", ("",)),
)
_VARIABLES = (
    *("XDG_CACHE_HOME", "PIP_CACHE_DIR", "UV_CACHE_DIR", "POETRY_CACHE_DIR", "NPM_CONFIG_CACHE", "YARN_CACHE_FOLDER"),
    *("GOCACHE", "GOMODCACHE", "CARGO_TARGET_DIR", "CCACHE_DIR", "SCCACHE_DIR"),
)


def caches(home: str, env: Mapping[str, str]) -> Iterator[str]:
    """Those that exist, or that an installed tool would make. A folder ends with a slash."""
    yield os.path.join(home, ".cache", "")
    if sys.platform == "darwin":
        yield os.path.join(home, "Library/Caches", "")
    for name in _VARIABLES:
        if os.path.isabs(env.get(name, "")):
            yield os.path.join(env[name], "")
    for tool in _TOOLS:
        moved = env.get(tool.variable, "").partition(os.pathsep)[0]
        root = moved if os.path.isabs(moved) else os.path.join(home, tool.home)
        if os.path.isdir(root) or shutil.which(tool.program, path=env.get("PATH")):
            yield from (os.path.join(root, name, "") for name in tool.folders)
            yield from (os.path.join(root, name) for name in tool.files)
