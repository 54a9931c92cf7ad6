"""A real agent CLI pointed at a scripted model: scratch home, made-up key, git workspace, and nothing inherited."""

from __future__ import annotations

import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from guardrun.supervisor.bench.models.anthropic_messages import AnthropicMessages
from guardrun.supervisor.bench.models.api import Api
from guardrun.supervisor.bench.models.gemini_content import GeminiContent
from guardrun.supervisor.bench.models.openai_chat import OpenAiChat
from guardrun.supervisor.bench.models.openai_responses import OpenAiResponses
from guardrun.supervisor.bench.models.script import Script
from guardrun.supervisor.bench.models.server import ScriptedModel, serving

SCRIPTED = "scripted"  # the bundled stand-in for Claude Code
MADE_UP_KEY = "made-up-key"


class AgentConfig(NamedTuple):
    files: dict[str, str]  # by path under the home
    env: dict[str, str]


def _claude_config(url: str, model: str) -> AgentConfig:
    files = {".claude/settings.json": "{}\n"}
    quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_AUTOUPDATER": "1"}
    return AgentConfig(files, {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": MADE_UP_KEY, **quiet})


def _codex_config(url: str, model: str) -> AgentConfig:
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


def _kimi_config(url: str, model: str) -> AgentConfig:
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


def _gemini_config(url: str, model: str) -> AgentConfig:
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    }
    env = {"GEMINI_API_KEY": MADE_UP_KEY, "GOOGLE_GEMINI_BASE_URL": url}
    return AgentConfig({".gemini/settings.json": json.dumps(settings, indent=2)}, env)


class Recipe(NamedTuple):
    harness: str
    model: str
    api: Api
    configure: Callable[[str, str], AgentConfig]


RECIPES = {
    SCRIPTED: Recipe("claude", "claude-sonnet-4-6", AnthropicMessages(), _claude_config),
    "claude": Recipe("claude", "claude-sonnet-4-6", AnthropicMessages(), _claude_config),
    "codex": Recipe("codex", "gpt-6.3-astra", OpenAiResponses(), _codex_config),
    "kimi-wire": Recipe("kimi", "kimi-k2.5", OpenAiChat(), _kimi_config),
    "kimi-code": Recipe("kimi", "kimi-k2.5", OpenAiChat(), _kimi_config),
    "gemini": Recipe("gemini", "gemini-2.5-pro", GeminiContent(), _gemini_config),
}


@dataclass(frozen=True)
class Rig:
    harness: str
    agent_path: Path
    model_name: str
    model: ScriptedModel
    root: Path  # holds the home, the workspace and the temporary directory
    home: Path
    workspace: Path
    config_files: dict[Path, str]  # the agent's configuration, as it was written
    env: dict[str, str]  # the agent's whole environment

    @property
    def guard_args(self) -> list[str]:
        return ["--harness", self.harness, "--agent-path", str(self.agent_path), "--model", self.model_name]


@contextmanager
def rigged(
    program: str,
    agent_path: Path | None,
    script: Script,
    *,
    files: Mapping[str, str] | None = None,
    model_name: str | None = None,
) -> Iterator[Rig]:
    """Serve `script` to the CLI at `agent_path` (None: the scripted agent), with `files` committed in its workspace."""
    recipe = RECIPES[program]
    model_name = model_name or recipe.model
    scratch = tempfile.TemporaryDirectory(prefix="guard-", ignore_cleanup_errors=True)
    with scratch, serving(recipe.api, script) as model:
        root = Path(scratch.name).resolve()
        home, workspace, temporary = root / "home", root / "workspace", root / "tmp"
        for folder in (home, workspace, temporary):
            folder.mkdir()
        agent_path = agent_path or _write_launcher(root / "scripted-agent")
        config = recipe.configure(model.url, model_name)
        env = {
            "PATH": os.pathsep.join([str(agent_path.parent), os.environ.get("PATH", os.defpath)]),
            "HOME": str(home),
            "TMPDIR": str(temporary),  # Codex objects to a home under the temporary directory, so it gets another.
            "LANG": "C.UTF-8",
            **config.env,
        }
        config_files = _write_files(home, config.files)
        _write_files(workspace, files or {})
        _commit_everything(workspace, env)
        yield Rig(recipe.harness, agent_path, model_name, model, root, home, workspace, config_files, env)


def _write_launcher(path: Path) -> Path:
    agent = Path(__file__).with_name("scripted_agent.py")
    path.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-I", "-S", str(agent)])} "$@"\n')
    path.chmod(0o700)
    return path


def _write_files(folder: Path, files: Mapping[str, str]) -> dict[Path, str]:
    written = {folder / name: text for name, text in files.items()}
    for path, text in written.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    return written


def _commit_everything(workspace: Path, env: Mapping[str, str]) -> None:
    git = ["git", "-c", "user.name=guard", "-c", "user.email=guard@example.invalid"]
    for arguments in (["init"], ["add", "--all"], ["commit", "--allow-empty", "--message", "Start"]):
        subprocess.run([*git, *arguments], cwd=workspace, env=env, check=True, capture_output=True)
