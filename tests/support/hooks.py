"""A hooked session, played without an agent: payloads go to the hook's handler in this process."""

from __future__ import annotations

import itertools
import json
import os
from pathlib import Path

from guardrun.drivers.common.dialect import refusal_in
from guardrun.drivers.common.shapes import Json
from guardrun.drivers.registry import dialect_of
from guardrun.supervisor.config import paths as config_paths
from guardrun.supervisor.hooks.handler import handle

HARNESSES = ("claude", "codex", "kimi", "gemini")
# Put before a command, this makes file permissions hold for it even if the tests run as root.
BOUND_BY_PERMISSIONS = ("setpriv", "--bounding-set=-dac_override") if os.geteuid() == 0 else ()
_ids = itertools.count()


def configure(settings: str) -> None:
    path = config_paths.user_config(os.environ)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(settings)


def state_folder() -> Path:
    return config_paths.state_folder(os.environ)


class Played:
    """Use it with the `guard` fixture, which moves the home."""

    def __init__(self, harness: str = "claude", name: str = "session-1") -> None:
        self.dialect, self.name = dialect_of(harness), name
        self.answers: list[Json] = []

    def send(self, event: str, scope: str = "user", **fields: object) -> Json:
        payload = {"hook_event_name": event, "session_id": self.name, "cwd": os.getcwd(), **fields}
        sent: list[str] = []
        handle(json.dumps(payload).encode(), self.dialect.harness, scope, os.environ, sent.append)
        self.answers.append(json.loads(sent[0]) if sent else {})
        return self.answers[-1]

    def prompt(self, text: str = "Do the task.") -> Json:
        return self.send(self.dialect.prompt_event, prompt=text)

    def shell(self, command: str = "cat notes.txt", output: str = "the same", **fields: object) -> str:
        """Why it was refused, or "" if it ran."""
        call, result = self.dialect.shell_exchange(f"id-{next(_ids)}", command, output)
        if not (refusal := refusal_in(self.send(self.dialect.call_event, **call, **fields))):
            self.send(self.dialect.result_event, **result, **fields)
        return refusal

    def call(self, tool: str, **arguments: object) -> str:
        ids = dict.fromkeys(("tool_use_id", "tool_call_id"), f"id-{next(_ids)}")
        return refusal_in(self.send(self.dialect.call_event, tool_name=tool, tool_input=arguments, **ids))

    def loop(self, calls: int = 4) -> list[str]:
        return [self.shell() for _ in range(calls)]

    def work(self, calls: int) -> None:
        for _ in range(calls):
            assert not self.shell(f"cat part-{next(_ids)}.txt", f"line {next(_ids)}")

    def advice(self) -> str:
        return "\n".join(answer.get("hookSpecificOutput", {}).get("additionalContext", "") for answer in self.answers)
