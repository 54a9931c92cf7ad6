"""The work of a run: launch the agent, check what it did, and launch it again where that can help."""

from __future__ import annotations

from guardrun.drivers.events import ContextReset
from guardrun.reports.checkpoint import resume_prompt
from guardrun.reports.endings import Ending, EndReason
from guardrun.supervisor.live.context import Context
from guardrun.supervisor.live.launch import AgentLaunch
from guardrun.supervisor.live.verify.completion import Completion, FollowUp

_CHANGES_SECONDS_AFTER_SIGNAL, _CHANGES_SECONDS_AFTER_CAP = 1.5, 15
_AFTER_STALL = "The last request stalled and was cancelled. Check the current state, then go on with the task."


async def work(context: Context) -> Ending:
    report, completion = context.record.report, Completion(context)
    prompt, session_id = context.job.prompt or context.job.task, None
    while True:
        ending = await AgentLaunch(context).run(prompt, session_id)
        await _note_changes(context)
        if ending.reason == "finished" and not report.protected_changes:
            verdict: Ending | FollowUp = ending
            with context.alarm.interrupts() as scope:
                verdict = await completion.assess(ending)
            if scope.cancelled_caught and context.alarm.ending:
                return context.alarm.ending
            if isinstance(verdict, Ending):
                return verdict
            prompt, session_id = verdict.prompt, report.session_id
        elif report.protected_changes and ending.exit_code < 2:
            names = ", ".join(report.protected_changes[:5]) + (" and more" if report.protected_changes[5:] else "")
            return Ending(EndReason.PROTECTED_CHANGED, f"Protected paths changed: {names}. Nothing was rolled back.")
        elif _may_resume(context, ending):
            prompt, session_id = _resume(context, ending)
        else:
            return ending
        if spent := context.alarm.ending or context.meter.exhausted():
            return spent


async def _note_changes(context: Context) -> None:
    with context.alarm.interrupts(_CHANGES_SECONDS_AFTER_SIGNAL, after_cap=_CHANGES_SECONDS_AFTER_CAP):
        await context.changes.update()


def _may_resume(context: Context, ending: Ending) -> bool:
    report = context.record.report
    is_spent = context.alarm.ending or context.meter.exhausted() or report.protected_changes
    return ending.reason in ("loop", "stalled") and report.resumes < context.job.settings.auto_resume and not is_spent


def _resume(context: Context, ending: Ending) -> tuple[str, str | None]:
    record, report = context.record, context.record.report
    report.resumes += 1
    record.note(f"Resuming after {ending.reason} ({report.resumes} of {context.job.settings.auto_resume}).")
    if ending.reason == "stalled" and report.session_id and report.tool_calls:
        return _AFTER_STALL, report.session_id
    # The context that looped would only loop again, and a session that never got going may not have been saved.
    context.referee.tell(ContextReset(), record.now())
    stopped = record.stored_report() | {"end_reason": ending.reason, "detail": ending.detail}
    return record.redactor.restore(resume_prompt(record.journal.markdown(stopped))), None
