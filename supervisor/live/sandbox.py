"""Checking that Codex's sandbox can start. Where it cannot, a run pays for a model whose every command fails."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Mapping, Sequence

from guardrun.reports.plain import one_line

FIX = ("sudo", "-n", "sysctl", "-w", "kernel.apparmor_restrict_unprivileged_userns=0")
_LIFTED = r"danger-full-access|--dangerously-bypass-approvals-and-sandbox|--yolo"
_SECONDS = 30


def fault(codex: str, agent_args: Sequence[str], env: Mapping[str, str]) -> str | None:
    """The sandbox's own complaint, if it has one. Any other failure is left for the run to find."""
    if re.search(_LIFTED, " ".join(agent_args)):
        return None
    complaint = re.search(r"bwrap: .*", _failure([codex, "sandbox", "--", "true"], env))
    return one_line(complaint[0], 300) if complaint else None


def repair(env: Mapping[str, str]) -> str:
    """Change the machine, so that AppArmor lets any user make namespaces. Returns why that failed, if it did."""
    return one_line(_failure(FIX, env))


def _failure(command: Sequence[str], env: Mapping[str, str]) -> str:
    try:
        done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return (done.stderr.decode(errors="replace") or f"exit status {done.returncode}") if done.returncode else ""
