"""What guard must know about an agent to live in its hooks. Like a driver, a dialect does no I/O.

Each hook is a new process, so whatever a dialect must remember goes in `notes`, as plain data.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping

from guardrun.drivers.common.delivery import hook_output
from guardrun.drivers.common.shapes import Json, text
from guardrun.drivers.events import Event

HOOK_TIMEOUT = 15  # Seconds. A hook gives up by itself well before.

Transcript = Callable[[str], Iterator[Json]]
"""The latest records of the session's transcript that hold some text, newest first."""


class Site:
    """Where and how one program's hooks are registered."""

    program: str  # Its name in the registry.
    events: Mapping[str, tuple[int, ...]]  # To the first version that is known to have each.
    home_variable: str
    home_folder: str
    file_name: str  # A `.json` file has groups of hooks under each event, and a `.toml` file a list of hooks.
    settings_name = ""  # The file with the switches and the trust, if it is another.
    has_project_hooks = True
    allows_comments = False
    project_note = ""
    mcp_name = "mcp.json"  # The file that lists its MCP servers.

    def home(self, env: Mapping[str, str]) -> str:
        return env.get(self.home_variable) or os.path.join(env.get("HOME") or os.path.expanduser("~"), self.home_folder)

    def mcp_file(self, env: Mapping[str, str], project: str | None) -> str:
        return os.path.join(os.path.join(project, self.home_folder) if project else self.home(env), self.mcp_name)

    def handler(self, event: str, command: str) -> Json:
        return {"type": "command", "command": command, "timeout": HOOK_TIMEOUT}

    def trust(self, file: str, event: str, position: tuple[int, int], handler: Json) -> tuple[str, str] | None:
        """The key and the hash under which the program must be told to trust a hook, if it must."""
        return None

    def switched_off(self, settings: Json) -> str | None:
        """The setting that keeps every hook from running, if there is one."""
        return None


class Dialect:
    """Reads and answers one agent's hook payloads. The defaults are Claude Code's, which the others took up."""

    harness: str
    sites: tuple[Site, ...]
    prompt_event = "UserPromptSubmit"
    call_event = "PreToolUse"
    result_event = "PostToolUse"
    closing_event = "Stop"
    advice_events: tuple[str, ...] = ()  # Those whose answer the model gets to read.
    endings: Mapping[str, str] = {"SessionEnd": "ended", "Interrupt": "interrupted", "StopFailure": "failed"}
    names_subagents = True  # Its payloads say which agent they are about.
    sees_subagent_requests = True
    can_ask = False  # A hook can put a call to the user.

    def recognises(self, payload: Json) -> bool:
        return True

    def transcript_glob(self, payload: Json, env: Mapping[str, str]) -> str:
        return text(payload.get("transcript_path")).replace("[", "[[]")

    def read(self, payload: Json, notes: Json, transcript: Transcript) -> list[Event]:
        raise NotImplementedError

    def refused(self, call_id: str, notes: Json) -> None:
        """Note that guard refused this call, so that no result may ever come."""

    def answer(self, event: str, *, deny: str | None, advice: str, notice: str, halt: bool) -> Json:
        """What the hook prints.

        `deny` refuses a call, or a closing message. `notice` is for the user. `halt` ends the turn too.
        """
        output = self._refusal(event, deny) if deny else hook_output(event, context=advice)
        return output | ({"systemMessage": notice} if notice else {})

    def ask(self, question: str, advice: str) -> Json:
        answer = hook_output(self.call_event, deny=question, context=advice)
        answer["hookSpecificOutput"]["permissionDecision"] = "ask"
        return answer

    def _refusal(self, event: str, reason: str) -> Json:
        return hook_output(event, deny=reason) if event == self.call_event else {"decision": "block", "reason": reason}

    def shell_exchange(self, call_id: str, command: str, output: str) -> tuple[Json, Json]:
        """What the payloads before and after a shell command that succeeds hold of it."""
        call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": call_id}
        return call, call | {"tool_response": output}


def refusal_in(answer: Json) -> str:
    """The reason in any dialect's refusal, as the model reads it."""
    return text(answer.get("reason") or answer.get("hookSpecificOutput", {}).get("permissionDecisionReason"))
