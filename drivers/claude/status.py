"""What Claude Code says about itself: turns, retries, compaction, quota and background work."""

from __future__ import annotations

from guardrun.drivers.claude.messages import agent_of
from guardrun.drivers.common import failures
from guardrun.drivers.common.shapes import Json, count, number, obj, objs, remember, text
from guardrun.drivers.events import (
    FIVE_HOURS,
    MAIN,
    WEEK,
    Alive,
    CommandEnded,
    Compacted,
    Event,
    Pending,
    QuotaSeen,
    QuotaSpent,
    SubagentEnded,
    SubagentStarted,
)


class Status:
    def __init__(self) -> None:
        self.callers: dict[str, str] = {}  # The agent that made each call that may start a subagent.
        self.shells: list[str] = []
        self._subagents: dict[str, None] = {}
        self._pending = Pending()

    def system(self, frame: Json) -> list[Event]:
        task_id = text(frame.get("task_id"))
        match frame.get("subtype"):
            case "session_state_changed":
                self._pending = self._pending._replace(busy=frame.get("state") != "idle")
                return [self._pending]
            case "background_tasks_changed":
                return [self._background(objs(frame.get("tasks")))]
            case "task_started" if frame.get("task_type") == "local_agent":
                remember(self._subagents, task_id, None)
                return [SubagentStarted(task_id, self.callers.get(text(frame.get("tool_use_id")), MAIN))]
            case "task_notification" if task_id in self._subagents:
                del self._subagents[task_id]
                failure = text(frame.get("summary")) if frame.get("status") == "failed" else ""
                return [SubagentEnded(task_id), *failures.subagent_failed(task_id, failure)]
            case "task_notification":
                return [CommandEnded(text(frame.get("tool_use_id")))]
            case "api_retry":
                status = count(frame.get("error_status"))
                what = f"HTTP {status}" if status else "no connection"
                return failures.retrying(f"{what} ({text(frame.get('error'))})", status)
            case "compact_boundary":
                return [Compacted(agent_of(frame))]
            case "thinking_tokens" | "task_progress":
                return [Alive()]
        return []

    def _background(self, tasks: list[Json]) -> Pending:
        agents = [task for task in tasks if task.get("task_type") in ("local_agent", "local_workflow")]
        self.shells = [text(task.get("task_id")) for task in tasks if task not in agents]
        # A task that ends starts a new turn by itself, a moment later.
        one_ended = len(tasks) < self._pending.subagents + self._pending.commands
        self._pending = Pending(len(agents), len(self.shells), self._pending.busy or one_ended)
        return self._pending


def rate_limit(frame: Json) -> list[Event]:
    info = obj(frame.get("rate_limit_info"))
    on_overage = info.get("isUsingOverage") or info.get("overageStatus") in ("allowed", "allowed_warning")
    if info.get("status") != "rejected" or on_overage:
        return _windows(info)
    window = text(info.get("rateLimitType")).replace("_", "-") or "usage"
    return [*_windows(info), QuotaSpent(f"The plan's {window} limit is used up.", number(info.get("resetsAt")))]


def _windows(info: Json) -> list[Event]:
    windows = {text(info.get("rateLimitType")): info} | obj(info.get("unifiedWindows"))
    return [
        QuotaSeen(minutes, used, number(window.get("resetsAt")))
        for name, minutes in (("five_hour", FIVE_HOURS), ("seven_day", WEEK))
        if (used := number((window := obj(windows.get(name))).get("utilization"))) is not None
    ]
