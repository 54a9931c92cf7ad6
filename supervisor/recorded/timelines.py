"""A timeline that knows what only the judge's analysis can tell of a call."""

from collections.abc import Iterable

from guardrun.drivers.events import Kind, ToolCall, ToolResult
from guardrun.reports.log.reader import Entry
from guardrun.reports.render.timeline import Timeline
from guardrun.supervisor.judge.analysis.call import analyse
from guardrun.supervisor.judge.analysis.check_output import CheckResult, summarised
from guardrun.supervisor.judge.analysis.result import cleaned

_CUES = ("fail", "error")  # Parsing every command would take most of a replay's time.


def timeline_of(entries: Iterable[Entry] = (), workspace: str = "") -> Timeline:
    return Timeline(entries, workspace, _hides_failure)


def _hides_failure(call: ToolCall, result: ToolResult) -> bool:
    if call.kind != Kind.SHELL or not any(cue in result.output[-8000:].lower() for cue in _CUES):
        return False
    return any(summarised(kind, cleaned(result.output)) == CheckResult.FAILED for kind in analyse(call).checks)
