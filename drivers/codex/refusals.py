"""How Codex words what its exec policy, the user's hooks and its sandbox refuse. No record of its marks a refusal."""

from __future__ import annotations

import re

_BEFORE_RUNNING = (
    r'exec_command failed: .{0,40}?Rejected\(\\?"(.*?)\\?"\)'
    r"|((?:Command|Tool call) blocked by PreToolUse hook.*|patch rejected: .*)"
)
_SANDBOX_ERRORS = ("Read-only file system", "Operation not permitted", "Permission denied")
_NO_X_BIT = r"code\W+126\b"
NEEDS_APPROVAL = "MCP tool call requires approval"


def refusals_in(told: str) -> list[str]:
    """The reasons, in what the model is told, for calls that never started."""
    return [found[1] or found[2] for found in re.finditer(rf"(?m)^(?:{_BEFORE_RUNNING})", told)]


def is_stopped_by_sandbox(output: str, told: str) -> bool:
    """Of a command that left no item in the transcript, as those do that Codex takes its sandbox to have stopped.

    One that has more to say than such errors got some of its work done.
    """
    lines = output.strip().splitlines()
    return bool(lines) and all(line.endswith(_SANDBOX_ERRORS) for line in lines) and not re.search(_NO_X_BIT, told)
