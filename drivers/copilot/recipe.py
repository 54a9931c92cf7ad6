"""Pointing Copilot CLI at a scripted model."""

from __future__ import annotations

import json
from pathlib import Path

from guardrun.drivers.common.shapes import Json
from guardrun.drivers.scripting.api import SUMMARY
from guardrun.drivers.scripting.chat_completions import ChatCompletions, absolute
from guardrun.drivers.scripting.recipe import MADE_UP_KEY, AgentConfig, Recipe, Traits
from guardrun.drivers.scripting.script import Ask, Call, Edit, Read, Shell, Subagent, Tool, Write

_FOLDER = r"Current working directory: (.+)"


class CopilotChat(ChatCompletions):
    def side_answer(self, path: str, body: Json) -> str | None:
        is_compacting = "detailed summary of the conversation" in json.dumps(self.conversation(body)[-1:])
        return SUMMARY if is_compacting else super().side_answer(path, body)

    def native(self, call: Call, body: Json) -> Tool:
        match call:
            case Shell(command):
                return Tool("bash", {"command": command, "description": "Run it", "initial_wait": 600})
            case Read(path):
                return Tool("view", {"path": absolute(path, _FOLDER, body)})
            case Write(path, text) if (file := Path(absolute(path, _FOLDER, body))).is_file():  # `create` would refuse.
                return self.native(Edit(path, file.read_text(), text), body)
            case Write(path, text):
                return Tool("create", {"path": absolute(path, _FOLDER, body), "file_text": text})
            case Edit(path, old, new):
                return Tool("edit", {"path": absolute(path, _FOLDER, body), "old_str": old, "new_str": new})
            case Ask(question):
                return Tool("ask_user", {"question": question})
            case Subagent(name, _, background):
                task = {"name": name, "description": name, "prompt": call.prompt, "agent_type": "general-purpose"}
                return Tool("task", {**task, "mode": "background" if background else "sync"})
            case Tool():
                return call


def _configure(url: str, model: str) -> AgentConfig:
    env = {
        "COPILOT_OFFLINE": "true",
        "COPILOT_MODEL": model,
        "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
        "COPILOT_PROVIDER_API_KEY": MADE_UP_KEY,
        "COPILOT_PROVIDER_MAX_PROMPT_TOKENS": "1000000",
    }
    return AgentConfig({".copilot/settings.json": "{}"}, env)


_HEADLESS = ("--allow-all-tools", "-p")
_TRAITS = Traits(small_context={"COPILOT_PROVIDER_MAX_PROMPT_TOKENS": "22000"})  # It counts tokens by itself.
RECIPES = {
    "copilot": Recipe("kimi-k2.5", CopilotChat(), _configure, _HEADLESS, _TRAITS, caches=("COPILOT_PKG_CACHE_HOME",))
}
