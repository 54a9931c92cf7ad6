"""`guard run` as a child process. A run takes over signals and adopts orphans, which no library may do to its host."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from guardrun.drivers.common.shapes import Json, obj
from guardrun.reports.endings import USAGE_ERROR, UsageError
from guardrun.supervisor.config.files import document

# Without -P, a module in the current folder could stand in for one of guard's or of Python's.
GUARD = (sys.executable, "-P", "-m", "guardrun.supervisor.cli.main")


def run_in_child(prompt: str, cwd: Path, out: Path | None, settings: Mapping[str, Any]) -> Json:
    overridden = {f"GUARD_{name.upper()}" for name in settings}
    env = {name: value for name, value in os.environ.items() if name not in overridden}
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", prefix="guard-", suffix=".toml") as config:
        config.write(document(settings))
        config.flush()
        arguments = ["run", "--json", "--quiet", "--prompt-file=-", f"--cwd={cwd}", f"--config={config.name}"]
        command = [*GUARD, *arguments, *([f"--out={out}"] if out else [])]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe, stderr=pipe) as guard:
            try:
                stdout, stderr = guard.communicate(prompt.encode(errors="replace"))
            except BaseException:
                guard.terminate()  # It writes its report and cleans up, which a kill would not let it do.
                guard.communicate()
                raise
    if stdout and guard.returncode != USAGE_ERROR:
        return obj(json.loads(stdout))
    message = stderr.decode(errors="replace").strip().removeprefix("guard: ")
    if guard.returncode == USAGE_ERROR:
        raise UsageError(message)
    raise RuntimeError(f"guard exited with status {guard.returncode} and no report. {message}")
