"""The shell command that an agent runs as guard's hook."""

from __future__ import annotations

import os
import re
import shlex
import sys
import sysconfig

from guardrun.reports.endings import UsageError

# If guard is gone the shell says so and exits 127, which one agent takes as a refusal of every call.
_FAIL_OPEN = " 2>/dev/null || true"
_SHAPE = rf"(guard|\S*/guard|'.*/guard') hook --harness \w+( --scope \w+)?{re.escape(_FAIL_OPEN)}"


def guard_executable() -> str:
    """The full path of `guard`, since an agent that an editor starts has another PATH."""
    for path in (sys.argv[0], os.path.join(sysconfig.get_path("scripts"), "guard")):
        if os.path.basename(path) == "guard" and os.access(path, os.X_OK):
            return os.path.abspath(path)
    raise UsageError("the `guard` command is not installed, so no agent could run it. Install guard with pip first.")


def hook_command(executable: str, harness: str, scope: str = "user") -> str:
    words = [executable, "hook", "--harness", harness]
    if scope != "user":
        words += ["--scope", scope]
    return shlex.join(words) + _FAIL_OPEN


def is_hook_command(command: object) -> bool:
    return isinstance(command, str) and re.fullmatch(_SHAPE, command) is not None


def executable_in(command: str) -> str:
    return shlex.split(command)[0]
