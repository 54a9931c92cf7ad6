"""The tools of both Kimi programs, told apart by what a request offers."""

from __future__ import annotations

import json

from guardrun.drivers.common.shapes import Json, objs
from guardrun.drivers.scripting.api import SUMMARY
from guardrun.drivers.scripting.chat_completions import ChatCompletions
from guardrun.drivers.scripting.script import (
    Ask,
    Call,
    Edit,
    Read,
    Shell,
    Subagent,
    Tool,
    Write,
)


class OpenAiChat(ChatCompletions):
    def side_answer(self, path: str, body: Json) -> str | None:
        # kimi-cli compacts without tools. Kimi Code keeps the tools and appends an instruction.
        compacting = "about to run out of context" in json.dumps(self.conversation(body)[-1:])
        return SUMMARY if compacting or not body.get("tools") else None

    def native(self, call: Call, body: Json) -> Tool:
        return _native(call, any(tool["function"]["name"] == "ReadFile" for tool in objs(body.get("tools"))))


def _native(call: Call, kimi_cli: bool) -> Tool:
    match call:
        case Shell(command):
            return Tool("Shell" if kimi_cli else "Bash", {"command": command})
        case Read(path):
            return Tool("ReadFile" if kimi_cli else "Read", {"path": path})
        case Write(path, text):
            return Tool("WriteFile" if kimi_cli else "Write", {"path": path, "content": text})
        case Edit(path, old, new):
            if kimi_cli:
                return Tool("StrReplaceFile", {"path": path, "edit": {"old": old, "new": new}})
            return Tool("Edit", {"path": path, "old_string": old, "new_string": new})
        case Ask():
            return Tool("AskUserQuestion", {"questions": [call.form]})
        case Subagent(name, _, background):
            task = {"description": name, "prompt": call.prompt, "subagent_type": "coder"}
            return Tool("Agent", {**task, "run_in_background": background})
        case Tool():
            return call
