"""How the work is going: each agent's history in one session, and what the detectors find in it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from guardrun.drivers import events
from guardrun.drivers.events import MAIN, Event, Kind, ToolCall, ToolResult
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.faults import Faults
from guardrun.supervisor.judge.findings import Finding, Severity
from guardrun.supervisor.judge.gate.checks import Checked
from guardrun.supervisor.judge.progress.convergence.course import Course, Stretch
from guardrun.supervisor.judge.progress.convergence.purpose import Intent, Purpose
from guardrun.supervisor.judge.progress.convergence.task import delegates_research, understood
from guardrun.supervisor.judge.progress.detectors.context import ContextPressure, followed_up, goal_anchor, kept_task
from guardrun.supervisor.judge.progress.detectors.fan_out import SubagentTree, budget_warning
from guardrun.supervisor.judge.progress.detectors.narration import Narration
from guardrun.supervisor.judge.progress.detectors.pace import UnseenPolls
from guardrun.supervisor.judge.progress.detectors.registry import ON_CALLS, CustomDetector
from guardrun.supervisor.judge.progress.detectors.wandering import wandering
from guardrun.supervisor.judge.progress.history import CallRecord, History
from guardrun.supervisor.judge.progress.tuning import Tuning
from guardrun.supervisor.judge.saved import Columns

_MAX_AGENTS = 32
_MAX_FINDINGS = 100
_STORED_FINDING = Columns(Finding, "detector category severity evidence advice")


class AgentState:
    """What is known of the main agent or of one subagent."""

    def __init__(self, saved: Mapping[str, Any]) -> None:
        self.history = History(saved.get("history"))
        self.narration = Narration(saved.get("narration", {}))
        self.context = ContextPressure(saved.get("context", {}))
        self.course = Course(saved.get("course", {}))
        self.polls = UnseenPolls(saved.get("polls", {}))

    def dump(self) -> dict[str, Any]:
        return {
            "history": self.history.dump(),
            "narration": self.narration.dump(),
            "context": self.context.dump(),
            "course": self.course.dump(),
            "polls": self.polls.dump(),
        }


class ProgressTracker:
    """It only finds. What follows from a finding is for the judge and its ladder."""

    def __init__(
        self, tuning: Tuning, saved: Mapping[str, Any], faults: Faults, extra: Sequence[CustomDetector]
    ) -> None:
        self._tuning, self._faults, self._extra = tuning, faults, extra
        self.findings = [_checked(_STORED_FINDING.load(row)) for row in saved.get("findings", ())]  # The latest.
        self.task: str = saved.get("task", "")
        self._agents = {name: AgentState(agent) for name, agent in saved.get("agents", {}).items()}
        self.subagents = SubagentTree(saved.get("family", {}))
        # What the calls since the last look at the workspace wrote is known, so a change there is no news.
        self._is_change_explained: bool = saved.get("change_explained", False)
        # Subagents do not say which call started them, so this holds for all that are at work together.
        self._has_delegated_research: bool = saved.get("delegated_research", False)

    def dump(self) -> dict[str, Any]:
        agents = {name: agent.dump() for name, agent in self._agents.items()}
        findings = [_STORED_FINDING.dump(finding) for finding in self.findings]
        return {
            "task": self.task,
            "agents": agents,
            "findings": findings,
            "family": self.subagents.dump(),
            "change_explained": self._is_change_explained,
            "delegated_research": self._has_delegated_research,
        }

    def agent(self, name: str) -> AgentState:
        if name not in self._agents:
            if len(self._agents) >= _MAX_AGENTS:
                del self._agents[next(other for other in self._agents if other != MAIN)]
            self._agents[name] = AgentState({})
        return self._agents[name]

    def keep(self, finding: Finding) -> None:
        self.findings.append(finding._replace(evidence=finding.evidence[:400], advice=finding.advice[:400]))
        del self.findings[:-_MAX_FINDINGS]

    def is_exempt(self, analysis: CallAnalysis) -> bool:
        by_tool = any(fnmatchcase(analysis.call.tool, glob) for glob in self._tuning.exempt_tools)
        return by_tool or any(re.search(pattern, analysis.identity.text) for pattern in self._tuning.exempt_patterns)

    def find_in_call(self, call: ToolCall, attempt: CallRecord, history: History) -> list[Finding | None]:
        found = [self.subagents.fan_out(call, self._tuning, attempt.at)] if call.kind == Kind.SUBAGENT else []
        for name, detector in ON_CALLS.items():
            # Reading is all that many subagents are for.
            if call.agent == MAIN or name != "exploring":
                found.append(self._faults.guarded(name, detector, attempt, history, self._tuning))
        for custom in self._extra:
            found.append(
                self._faults.guarded(getattr(custom, "__name__", "custom detector"), _ask, custom, call, history)
            )
        return found

    def follow_course(self, call: ToolCall, intent: Intent, new_words: Sequence[int]) -> None:
        """Take in what a call that is going to run is for. A change to the source is an advance for every agent."""
        own = self.agent(call.agent)
        own.course.begin(call.id[:100], intent.purpose, new_words)
        own.polls = UnseenPolls({})
        if intent.purpose is Purpose.SOURCE:
            self._change_source(but=own)
        self._is_change_explained = self._is_change_explained or intent.explains_changes
        if call.kind == Kind.SUBAGENT:
            has_company = bool(self.subagents.depths) or len(self.subagents.asked) > 1
            self._has_delegated_research = delegates_research(call) or (has_company and self._has_delegated_research)

    def note_look(self, *, has_new_source: bool) -> None:
        """The workspace knows of changes that no call showed, as by a generator or a script."""
        if has_new_source and not self._is_change_explained:
            self._change_source()
        self._is_change_explained = False

    def _change_source(self, but: AgentState | None = None) -> None:
        for agent in self._agents.values():
            if agent is not but:
                agent.course.note_source_change()

    def find_in_result(
        self, name: str, call: CallRecord, result: ToolResult, checks: Sequence[Checked], calls: int
    ) -> Finding | None:
        course, task = self.agent(name).course, understood(self.task)
        if task.is_research or (name != MAIN and self._has_delegated_research):
            return None
        course.settle(call, result, checks, task)
        return wandering(course, call.index_in_run, calls - 1, self._tuning)

    def stretch_of(self, name: str) -> Stretch | None:
        return self._agents[name].course.stretch if name in self._agents else None

    def anchor_if_due(self, name: str, history: History) -> Finding | None:
        every = self._tuning.anchor_every_calls
        is_due = every > 0 and history.count > 0 and history.count % every == 0
        return goal_anchor(self.task) if name == MAIN and is_due else None

    def find_between_calls(self, event: Event, name: str, now: float | None) -> list[Finding | None]:
        """What the detectors find in an event that is no call or result. `name` is the agent that it is about."""
        match event:
            case events.Text():
                return [self.agent(name).narration.say(event, self._tuning)]
            case events.StepStarted():
                self.subagents.move_on(name)
                narration = self.agent(name).narration
                return [narration.weigh_thinking(self._tuning), narration.start_step(self._tuning)]
            case events.Waiting(polls=True):
                self.agent(name).narration.act()
                return [self.agent(name).polls.note(now, self._tuning)]
            case events.TurnEnded():
                return [self.agent(MAIN).narration.weigh_thinking(self._tuning)]
            case events.ContextFill():
                return [self.agent(name).context.fill(event, self._tuning)]
            case events.Compacted():
                agent = self.agent(name)
                loop = agent.context.compact(agent.history.advanced, self._tuning)
                agent.history.compact()
                return [loop, goal_anchor(self.task) if name == MAIN else None]
            case events.BudgetSeen():
                self.subagents.shortage = event.shortage
                return [budget_warning(event.warning)]
        self._follow(event, name, now)
        return []

    def _follow(self, event: Event, name: str, now: float | None) -> None:
        match event:
            case events.Retry():
                self.subagents.retry(now)
            case events.Waiting() | events.TurnStarted():
                self.agent(name).narration.act()
            case events.SubagentStarted():
                self.subagents.start(name, event.parent)
            case events.SubagentEnded() if name != MAIN:
                self.subagents.end(name)
                self._agents.pop(name, None)
                self.agent(MAIN).narration.act()
            case events.ContextReset():
                self._agents.clear()
                self.subagents.depths, self.subagents.asked = {}, {}
            case events.HandedOver():
                self._agents, self.subagents = {}, SubagentTree({})

    def take_prompt(self, prompt: str, *, attended: bool) -> None:
        self.task = followed_up(self.task, prompt) if attended else self.task or kept_task(prompt)
        self._agents.pop(MAIN, None)
        self.subagents.calls = self.subagents.starts = 0

    def take_addition(self, words: str) -> None:
        """The user's words during a run may change its task, or ask for something to be done again."""
        self.task = kept_task(f"{self.task}\n\nLater: {words}")
        self._agents.pop(MAIN, None)

    def settle(self, result: ToolResult, calls: int) -> tuple[str, CallRecord | None]:
        """The call that this result answers, and whose it is. Some agents do not say."""
        for name, agent in sorted(self._agents.items(), key=lambda each: each[0] != result.agent):
            if (attempt := agent.history.settle(result)) is not None:
                if attempt.progress:
                    agent.narration.thought = agent.narration.shown = 0
                    self.agent(MAIN).history.tally.waited = 0.0  # It is not waiting in vain for its subagents.
                if attempt.progress and attempt.edited:
                    self._disturb_others(agent, calls)
                return name, attempt
        return result.agent, None

    def credit_change(self, last_run: int, calls: int, *, new_state: bool) -> None:
        """The workspace has changed since the call `last_run`."""
        for agent in self._agents.values():
            if agent.history.credit_change(last_run, new_state=new_state):
                self._disturb_others(agent, calls)

    def _disturb_others(self, editor: AgentState, calls: int) -> None:
        for agent in self._agents.values():
            if agent is not editor:
                agent.history.tally.disturbed_at = calls - 1


def _checked(fields: Sequence[str]) -> Finding:
    name, category, severity, evidence, advice = fields
    return Finding(str(name), str(category), Severity(severity), str(evidence), str(advice))


def _ask(detector: CustomDetector, call: ToolCall, history: History) -> Finding | None:
    """Run a custom detector, so that a malformed answer is its fault and not the ladder's."""
    finding = detector(call, tuple(history.attempts))
    return None if finding is None else _checked(finding)
