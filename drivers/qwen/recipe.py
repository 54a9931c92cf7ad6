"""Pointing Qwen Code at a scripted model."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator

from guardrun.drivers.common.shapes import Json
from guardrun.drivers.scripting.chat_completions import ChatCompletions, absolute
from guardrun.drivers.scripting.recipe import MADE_UP_KEY, AgentConfig, Recipe, Traits
from guardrun.drivers.scripting.script import Ask, Call, Edit, Read, Shell, Step, Subagent, Tokens, Tool, Write

_FOLDER = r"currently working in the directory: (.+)"


class QwenChat(ChatCompletions):
    def side_answer(self, path: str, body: Json) -> str | None:
        is_compacting = "produce the <state_snapshot>" in json.dumps(self.conversation(body)[-1:])
        snapshot = "<state_snapshot>The work so far, in brief.</state_snapshot>"
        return snapshot if is_compacting else super().side_answer(path, body)

    def respond(self, step: Step, path: str, body: Json) -> Iterator[str]:
        if self.side_answer(
            path, body
        ):  # It takes a summary's input for what is saved, and drops one that saves little.
            step = Step(say=step.say, tokens=Tokens(900_000, 3))
        return super().respond(step, path, body)

    def tools(self, step: Step, body: Json) -> list[Tool]:
        """It overwrites only a file that it has read."""
        written = [absolute(call.path, _FOLDER, body) for call in step.calls if isinstance(call, Write)]
        return [
            *(self.native(Read(path), body) for path in written if os.path.isfile(path)),
            *super().tools(step, body),
        ]

    def native(self, call: Call, body: Json) -> Tool:
        match call:
            case Shell(command):
                return Tool("run_shell_command", {"command": command})
            case Read(path):
                return Tool("read_file", {"file_path": absolute(path, _FOLDER, body)})
            case Write(path, text):
                return Tool("write_file", {"file_path": absolute(path, _FOLDER, body), "content": text})
            case Edit(path, old, new):
                return Tool("edit", {"file_path": absolute(path, _FOLDER, body), "old_string": old, "new_string": new})
            case Ask():
                return Tool("ask_user_question", {"questions": [call.form]})
            case Subagent(name, _, background):
                task = {"description": name, "prompt": call.prompt, "subagent_type": "general-purpose"}
                return Tool("agent", {**task, "run_in_background": background})
            case Tool():
                return call


def _configure(url: str, model: str) -> AgentConfig:
    settings = {
        "$version": 4,  # It adds this line to a file that lacks it.
        "security": {"auth": {"selectedType": "openai"}},
        "general": {"enableAutoUpdate": False},
        "privacy": {"usageStatisticsEnabled": False},
        "model": {"generationConfig": {"contextWindowSize": 1_000_000}},
    }
    env = {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": MADE_UP_KEY, "OPENAI_MODEL": model}
    return AgentConfig({".qwen/settings.json": json.dumps(settings, indent=2)}, env)


_HEADLESS = ("--approval-mode=default", "--allowed-tools=run_shell_command,write_file,edit", "-p")
RECIPES = {"qwen": Recipe("kimi-k2.5", QwenChat(), _configure, _HEADLESS, Traits(background_subagents=False))}
