"""Pointing opencode at a scripted model."""

from __future__ import annotations

import json

from guardrun.drivers.common.shapes import Json
from guardrun.drivers.scripting.chat_completions import ChatCompletions
from guardrun.drivers.scripting.recipe import MADE_UP_KEY, AgentConfig, Recipe, Traits
from guardrun.drivers.scripting.script import Ask, Call, Edit, Read, Shell, Subagent, Tool, Write


class OpencodeChat(ChatCompletions):
    def native(self, call: Call, body: Json) -> Tool:
        match call:
            case Shell(command):
                return Tool("bash", {"command": command})
            case Read(path):
                return Tool("read", {"filePath": path})
            case Write(path, text):
                return Tool("write", {"filePath": path, "content": text})
            case Edit(path, old, new):
                return Tool("edit", {"filePath": path, "oldString": old, "newString": new})
            case Ask():
                return Tool("question", {"questions": [call.form]})
            case Subagent(name, _, background):
                task = {"description": name, "prompt": call.prompt, "subagent_type": "general"}
                return Tool("task", {**task, "background": True} if background else task)
            case Tool():
                return call


def _configure(url: str, model: str) -> AgentConfig:
    provider, _, name = model.partition("/")
    served = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": MADE_UP_KEY},
        "models": {name: {"limit": {"context": 1_000_000, "output": 32_000}}},
    }
    settings = {
        "$schema": "https://opencode.ai/config.json",  # It adds this line to a file that lacks it.
        "model": model,
        "enabled_providers": [provider],
        "provider": {provider: served},
    }
    files: dict[str, Json] = {
        "opencode.json": settings,
        # With these two it takes its plugin library for installed, and does not wait for npm.
        "package-lock.json": {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}},
        "node_modules/.package-lock.json": {},
    }
    quiet = {f"OPENCODE_DISABLE_{what}": "1" for what in ("MODELS_FETCH", "AUTOUPDATE", "LSP_DOWNLOAD")}
    return AgentConfig({f".config/opencode/{name}": json.dumps(content) for name, content in files.items()}, quiet)


RECIPES = {
    "opencode": Recipe("moonshotai/kimi-k2.5", OpencodeChat(), _configure, ("run",), Traits(background_subagents=False))
}
