"""Whether the agent was kept from doing anything, and by what."""

import re
from collections.abc import Mapping
from typing import Any

from guardrun.drivers.events import ToolResult

_SANDBOX_DOWN = (
    r"(?im)^.{0,80}(bwrap: |sandbox-exec: |landlock|seccomp|sandbox.{0,30}(fail|error|unavailable)|failed to spawn)"
)
_OR_EVERYTHING = "or everything, confined, with --approve workspace."
_WRITE_DENIED = r"(?i)read-only (sandbox|file system)|rejected by user approval|writing is blocked"


class Obstacles:
    """How many edits and commands were tried, and how many of them were thwarted."""

    def __init__(self, saved: Mapping[str, Any]) -> None:
        self._tried: dict[str, int] = dict(saved.get("tried", {"edit": 0, "command": 0}))
        self._thwarted: dict[str, int] = dict(saved.get("thwarted", {"edit": 0, "command": 0}))
        self.has_read: bool = saved.get("has_read", False)  # By a tool. Other agents read by command.
        self._sandbox_error: str = saved.get("sandbox_error", "")
        self._own_refusal: str = saved.get("own_refusal", "")  # By the agent's policy or the user's hook.

    def dump(self) -> dict[str, Any]:
        return {
            "tried": dict(self._tried),
            "thwarted": dict(self._thwarted),
            "has_read": self.has_read,
            "sandbox_error": self._sandbox_error,
            "own_refusal": self._own_refusal,
        }

    def note_call(self, *, edit: bool, shell: bool, thwarted: bool) -> None:
        _count(self._tried, edit=edit, command=shell)
        if thwarted:
            _count(self._thwarted, edit=edit, command=shell)

    def note_result(self, result: ToolResult, *, edit: bool, shell: bool, counted: bool) -> None:
        """Take in a call's result. `counted` is whether `note_call` was told of the call."""
        if shell and (error := _sandbox_error(result)):
            self._sandbox_error = error
        if not counted:
            return
        if result.refused and (edit or shell) and not result.refused_by_guard:
            self._own_refusal = result.output.partition("\n")[0][:200]
        denied, started = was_denied(result, shell=shell), has_started(result, shell=shell)
        _count(self._thwarted, edit=edit and denied, command=shell and not started)

    def explanation(self, barred_by: str) -> str | None:
        """Why every edit or every command failed, with the remedy; None if some did not."""
        every = {what for what, tried in self._tried.items() if 0 < tried <= self._thwarted[what]}
        if not every:
            return None
        if self._sandbox_error:
            return (
                f"No command could start, because the agent's sandbox failed ({self._sandbox_error}). "
                "Run it where the sandbox works, or loosen the sandbox with --agent-arg."
            )
        if self._own_refusal:
            what = "edit" if "edit" in every else "command"
            return f"Every {what} was refused, and not by guard. The agent itself said: {self._own_refusal}"
        if barred_by:
            return f"Every edit that the agent tried was refused, the last by {barred_by}. `guard audit` says why."
        if "edit" in every:
            return f"Every edit that the agent tried was refused. Allow edits with --approve edits, {_OR_EVERYTHING}"
        if self.has_read:
            return None
        return f"Every command that the agent tried was refused. Allow some with --allow GLOB, {_OR_EVERYTHING}"


def has_started(result: ToolResult, *, shell: bool) -> bool:
    return not result.refused and not (shell and _sandbox_error(result))


def was_denied(result: ToolResult, *, shell: bool) -> bool:
    """Whether a call was kept from writing."""
    return not has_started(result, shell=shell) or re.search(_WRITE_DENIED, _complaint(result)) is not None


def _complaint(result: ToolResult) -> str:
    """A command that never started may come back with no status, and then with little but the complaint."""
    has_failed = result.ok is False or (result.ok is None and not result.background and len(result.output) <= 500)
    return result.output[:500] if has_failed else ""


def _sandbox_error(result: ToolResult) -> str:
    complaint = _complaint(result)
    found = re.search(_SANDBOX_DOWN, complaint)
    return complaint[found.start() :].partition("\n")[0][:160] if found else ""


def _count(counts: dict[str, int], *, edit: bool, command: bool) -> None:
    if edit:
        counts["edit"] += 1
    if command:
        counts["command"] += 1
