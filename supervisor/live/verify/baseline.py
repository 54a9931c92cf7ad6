"""`--baseline` and `--if-failing`: the check, before the agent has done anything."""

from __future__ import annotations

from dataclasses import replace

from guardrun.reports.endings import Ending, EndReason, UsageError
from guardrun.supervisor.live.sinks.recorder import RunRecorder
from guardrun.supervisor.live.verify.command import CheckCommand


async def take_baseline(check: CheckCommand, recorder: RunRecorder) -> Ending | str:
    """The run's ending if no agent is needed, and otherwise what to tell the agent. Raises UsageError."""
    state, spec = recorder.state, recorder.state.spec
    recorder.note(f"Running {check.label} before the agent.", keep=False)
    run = await check.run()
    if fault := check.users_fault(run, ()):
        raise UsageError(fault)
    state.verification = replace(state.verification, baseline="failed" if run.failure else "passed")
    recorder.note(f"Before the agent, {check.label} {run.failure or 'passed'}.", keep=False)
    told = f"Before you began, guard ran the check `{check.text}`, and it {run.failure or 'passed'}."
    if run.failure:
        return f"{told} {run.evidence}"
    # An earlier run may have made it pass by changing what is protected, which only the whole run looks into.
    may_be_rigged = spec.resumed_from and (spec.settings.protect or spec.settings.protect_tests)
    if not spec.settings.if_failing or may_be_rigged:
        return told
    state.verification = replace(state.verification, status="passed", detail=f"{check.label} passed.")
    return Ending(EndReason.FINISHED, f"{check.label} passes already, so no agent was started (--if-failing).")
