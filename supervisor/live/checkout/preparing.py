"""Making a fresh checkout fit to work in: `--setup`, and an environment that leads to its own code."""

from __future__ import annotations

import os
from collections.abc import Mapping

from guardrun.reports.endings import UsageError
from guardrun.reports.plain import listed
from guardrun.supervisor.live.checkout import moving
from guardrun.supervisor.live.confinement.denials import Denials
from guardrun.supervisor.live.process.processes import Processes
from guardrun.supervisor.live.sinks.recorder import RunRecorder
from guardrun.supervisor.live.verify.command import CheckCommand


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
            recorder.mark("verify", detail=f"--setup {run.failure}", output=run.output)
            said = f": {run.gist.rstrip('.')}" if run.gist else ""
            raise UsageError(
                f"--setup {command.label} {run.failure}{said}. It runs in a fresh checkout, so try it in one."
            )
    variables = moving.moved_variables(env, origin)
    if folders := await moving.imports_from_original(processes, {**env, **variables}, spec, origin):
        earlier = variables.get("PYTHONPATH", env.get("PYTHONPATH"))
        variables["PYTHONPATH"] = os.pathsep.join([*folders, *filter(None, [earlier])])
        inside = listed([os.path.relpath(folder, origin.tree) for folder in folders])
        recorder.note(
            f"Python would import the original's code, so PYTHONPATH leads to the checkout's first: {inside}."
        )
    return variables
