"""Making a fresh checkout fit to work in: `--setup`, and an environment that leads to its own code."""

from __future__ import annotations

import os
from collections.abc import Mapping

from guardrun.reports.endings import UsageError
from guardrun.reports.plain import listed
from guardrun.supervisor.live.checkout import moving
from guardrun.supervisor.live.confinement.base import Denials
from guardrun.supervisor.live.process.processes import Processes
from guardrun.supervisor.live.sinks.recorder import RunRecorder
from guardrun.supervisor.live.spec import OriginalTree, RunSpec
from guardrun.supervisor.live.verify.command import CheckCommand

_LINES_SHOWN = 30


async def prepare(
    recorder: RunRecorder, processes: Processes, env: Mapping[str, str], denials: Denials
) -> dict[str, str]:
    """Returns the variables that the rest of the run must have. Raises UsageError."""
    spec, origin = recorder.state.spec, recorder.state.spec.origin
    assert origin
    if spec.settings.setup:
        command = CheckCommand(recorder, processes, moving.for_setup(env, origin), denials, spec.settings.setup)
        recorder.note(f"Preparing the checkout with {command.label}.", keep=False)
        run = await command.run()
        recorder.reaped(await processes.sweep())
        if run.failure:
            for line in run.output.rstrip().splitlines()[-_LINES_SHOWN:]:
                recorder.note(f"--setup: {line}", keep=False)
            said = f": {run.gist.rstrip('.')}" if run.gist else ""
            raise UsageError(f"--setup {command.label} {run.failure}{said}. The event log has the end of its output.")
    _require_program_of_the_check(spec, origin)
    variables = moving.moved_variables(env, origin)
    if folders := await moving.imports_from_original(processes, {**env, **variables}, spec, origin):
        earlier = variables.get("PYTHONPATH", env.get("PYTHONPATH"))
        variables["PYTHONPATH"] = os.pathsep.join([*folders, *filter(None, [earlier])])
        inside = listed([os.path.relpath(folder, origin.tree) for folder in folders])
        recorder.note(
            f"Python would import the original's code, so PYTHONPATH leads to the checkout's first: {inside}."
        )
    return variables


def _require_program_of_the_check(spec: RunSpec, origin: OriginalTree) -> None:
    """Such as `.venv/bin/pytest`, which the agent could not supply."""
    words = [word for word in spec.settings.verify.split()[:2] if word not in (".", "source")]
    program = words[0] if words and "/" in words[0] else ""
    if program and (origin.workspace / program).exists() and not (spec.workspace / program).exists():
        raise UsageError(
            f"--verify needs {program}, which is in your tree but not in a commit, so the checkout lacks it."
            " Commit it, make it with --setup, or if git ignores it, name it in .worktreeinclude."
        )
