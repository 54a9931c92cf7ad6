"""Running the trial of an agent's sandbox that its spec describes."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Mapping, Sequence

from guardrun.drivers.common.preflight import Preflight
from guardrun.reports.plain import one_line

_SECONDS = 30


def fault(trial: Preflight, executable: str, agent_args: Sequence[str], env: Mapping[str, str]) -> str | None:
    """The sandbox's own complaint, if it has one. Any other failure is left for the run to find."""
    if re.search(trial.lifted_by, " ".join(agent_args)):
        return None
    complaint = re.search(trial.complaint, _failure([executable, *trial.arguments], env))
    return one_line(complaint[0], 300) if complaint else None


def repair(trial: Preflight, env: Mapping[str, str]) -> str:
    """Change the machine, so that the sandbox can start. Returns why that failed, if it did."""
    return one_line(_failure(trial.repair, env))


def _failure(command: Sequence[str], env: Mapping[str, str]) -> str:
    try:
        done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return (done.stderr.decode(errors="replace") or f"exit status {done.returncode}") if done.returncode else ""
