"""The judge: events in, decisions out. It has no clock, file, process or environment.

The warden tells it what a call may touch, the lookout how the work is going, and the gate whether a claim is true.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from guardrun.drivers import events
from guardrun.drivers.events import MAIN, Action, Decision, Event, Kind, ToolCall, ToolResult
from guardrun.supervisor.judge import ladder, mcp_tools
from guardrun.supervisor.judge.access.approvals import Permissions, refusal
from guardrun.supervisor.judge.access.policy import INTERCEPTOR, SAFETY_LAYERS, AccessPolicy
from guardrun.supervisor.judge.access.rules.rule import Hit
from guardrun.supervisor.judge.access.settings import AccessSettings
from guardrun.supervisor.judge.analysis.call import understand
from guardrun.supervisor.judge.analysis.paths import Places
from guardrun.supervisor.judge.analysis.programs import Effect
from guardrun.supervisor.judge.digests import Memory, digest
from guardrun.supervisor.judge.findings import Finding
from guardrun.supervisor.judge.gate.evidence import Evidence
from guardrun.supervisor.judge.gate.gate import ClaimStatus, Gate
from guardrun.supervisor.judge.progress.coach import Coach
from guardrun.supervisor.judge.progress.detectors.pace import note_poll
from guardrun.supervisor.judge.progress.detectors.registry import NAMES, CustomDetector
from guardrun.supervisor.judge.progress.history import CallRecord, History
from guardrun.supervisor.judge.progress.tracker import ProgressTracker, finding_of
from guardrun.supervisor.judge.progress.tuning import Tuning
from guardrun.supervisor.judge.saved import Columns, copied

DETECTORS = NAMES
SPEAKERS = (*DETECTORS, *SAFETY_LAYERS, INTERCEPTOR, "coach", "gate", "budget")  # What an intervention is put down to.
STATE_VERSION = 1

_MAX_FINDINGS = 100
_MAX_FAULTS = 20
_MAX_REFUSED = 32
_STORED_FINDING = Columns(Finding, "detector category severity evidence advice")
_T = TypeVar("_T")


class Judge:
    def __init__(
        self,
        tuning: Tuning = Tuning(),  # noqa: B008 - immutable
        permissions: Permissions = Permissions(),  # noqa: B008 - immutable
        *,
        policy: AccessSettings = AccessSettings(),  # noqa: B008 - immutable
        observe: bool = False,
        gate: bool = True,
        state: Mapping[str, Any] | None = None,
        extra_detectors: Sequence[CustomDetector] = (),
    ) -> None:
        """`state` is what `state()` gave. One that is damaged, or of another version, is a fault and a fresh start."""
        self._tuning, self._permissions, self._policy = tuning, permissions, policy
        self._observe, self._gated = observe, gate
        self._extra_detectors = tuple(extra_detectors)
        self.hits: list[Hit] = []  # What the rules and modes found in the latest event.
        self.found: list[Finding] = []  # What the detectors found in it.
        self.settled: CallRecord | None = None  # The call that it answered.
        self.faults: list[str] = []
        try:
            if state is not None and state["version"] != STATE_VERSION:
                raise ValueError(f"version {state['version']} is not {STATE_VERSION}")
            self._load(copied(state or {}))
        except Exception as error:
            self._fault("saved state", error)
            self._load({})

    def judge(self, event: Event, now: float | None = None) -> list[Decision]:
        """Decide on one event. `now` is in seconds, from any start. This never raises."""
        self.hits, self.found, self.settled = [], [], None
        if isinstance(event, ToolCall):
            return self._on_call(event, now)
        return self._safely(type(event).__name__, self._on_other, event, now) or []

    @property
    def mode(self) -> str:
        return self._warden.switch.mode

    @property
    def is_read_only(self) -> bool:
        return self._permissions.read_only or self._warden.mode.read_only

    def status(self) -> dict[str, Any]:
        """What an agent may know of its own session."""
        history, switch = self._lookout.agent(MAIN).history, self._warden.switch
        hints = self._coach.suggestions(history, self._warden.mode, switch.changes, self.calls)
        findings = [f"{finding.evidence} {finding.advice}" for finding in self._findings[-1:] if history.tally.refusals]
        return self._warden.status() | {
            "calls": self.calls,
            "calls_without_progress": history.tally.stalled,
            "refusals_before_stop": max(self._tuning.max_refusals - history.tally.refusals, 0),
            "suggestions": [*findings, *hints],
        }

    @property
    def task(self) -> str:
        """What the goal anchor repeats."""
        return self._lookout.task

    def findings(self) -> list[Finding]:
        """The latest findings, oldest first, whether or not they led to a decision."""
        return list(self._findings)

    def verification(self) -> ClaimStatus:
        return self._gate.verification(self._evidence)

    def no_work(self) -> str | None:
        """Why the agent could do nothing, with the remedy; None if it could work."""
        return self._evidence.no_work(self._warden.barred_by)

    def state(self) -> dict[str, Any]:
        """Everything that later decisions depend on, as bounded plain data."""
        state: dict[str, Any] = copied(
            {
                "version": STATE_VERSION,
                "calls": self.calls,
                **self._lookout.dump(),
                "evidence": self._evidence.dump(),
                "gate": self._gate.dump(),
                "findings": [_STORED_FINDING.dump(finding) for finding in self._findings],
                "resolved": self._resolved,
                "workspace": self._workspace,
                "workspaces": self._workspaces.dump(),
                "last_run": self._last_run,
                "refused": self._refused,
                "warden": self._warden.dump(),
                "coach": self._coach.dump(),
            }
        )
        return state

    def _load(self, saved: Mapping[str, Any]) -> None:
        self.calls: int = int(saved.get("calls", 0))
        self._lookout = ProgressTracker(self._tuning, saved, self._safely, self._extra_detectors)
        self._evidence = Evidence(self._permissions.workspace, saved.get("evidence"))
        self._gate = Gate(saved.get("gate", {}))
        self._findings = [finding_of(_STORED_FINDING.load(row)) for row in saved.get("findings", ())]
        self._resolved: dict[str, str] = saved.get("resolved", {})
        self._workspace: int | None = saved.get("workspace")
        self._workspaces = Memory(64, saved.get("workspaces", ()))
        self._last_run: int = saved.get("last_run", -1)  # The latest call that was let through.
        self._refused: list[str] = saved.get("refused", [])  # The ids of the latest that were not.
        self._warden = AccessPolicy(self._policy, saved.get("warden", {}), self._safely, observe=self._observe)
        self._coach = Coach(saved.get("coach", {}))

    def _on_call(self, call: ToolCall, now: float | None) -> list[Decision]:
        self.calls += 1
        resolved, self._resolved = self._resolved, {}
        try:
            kind = Kind.PLAN if mcp_tools.request_in(call) else self._tuning.tool_kinds.get(call.tool, call.kind)
            call = call._replace(kind=Kind(kind))
            reason = refusal(call, self._permissions, resolved)
        except Exception as error:
            self._fault("approval", error)
            reason = None if self._permissions.approve == "all" else "guard could not tell what this call does."
        places = Places(self._permissions.workspace, resolved)
        hits, refused, thwarts = self._warden.rule_on(call, places, self.calls, approved=reason is None)
        self.hits = [hit._replace(call_index=self.calls - 1, tool=call.tool) for hit in hits]
        if refused is None and reason is not None:
            refused = Decision(Action.REFUSE, "approval", f"Refused {ladder.SIGNATURE}{reason}")
        barred = refused is not None and self._is_enforced(refused)
        decisions = self._safely("call", self._detect, call, now, reason is not None, barred, thwarts) or []
        if refused is not None:
            # The refusal is what the model needs to read. Asking again and again still climbs to a stop.
            stops = [decision for decision in decisions if decision.action == Action.STOP]
            decisions = stops if stops and not self._observe and refused.action != Action.STOP else [refused, *stops]
        elif self._last_run == self.calls - 1:
            decisions += self._warden.steers(hits, self.calls, alerts=self._tuning.steer_on_alerts)
        return [self._issued(decision, call.agent)._replace(tool=call.tool) for decision in decisions]

    def _detect(
        self, call: ToolCall, now: float | None, unapproved: bool, barred: bool, thwarts: bool
    ) -> list[Decision]:
        agent, intent = self._lookout.agent(call.agent), understand(call, self._permissions.workspace)
        history = agent.history
        attempt = history.consider(call, intent, self.calls - 1, now)
        demanded = self._gate.takes({kind for deed in intent.deeds for kind in deed.checks})
        exempt = self._lookout.is_exempt(call, intent)
        finding = None if demanded or exempt else self._worst_finding(call, attempt, history)
        decision = finding and ladder.decide_call(finding, history, self._tuning)
        blocked = decision is not None and decision.action != Action.STEER and not self._observe
        unapproved |= thwarts and intent.effect == Effect.EDIT
        blocked |= barred
        if not exempt or intent.effect == Effect.EDIT:  # An exempt edit is still a reason to run a check again.
            note_poll(attempt, history, self._tuning)
            history.record(attempt, intent, refused=blocked or unapproved)
        self._evidence.note_call(call, intent, unapproved=unapproved, blocked=blocked)
        agent.narration.act(len(intent.text))
        if blocked or unapproved:
            self._refused = [*self._refused[-_MAX_REFUSED:], call.id]
        else:
            self._last_run = attempt.index_in_run
            if call.kind == Kind.SUBAGENT:
                self._lookout.family.ask(call)
            self._warden.note_run(call, self.hits, self.calls)
            if call.agent == MAIN:
                self._coach.note(call, intent)
        if decision or blocked or unapproved or exempt:
            return [decision] if decision else []
        return self._without_call(self._lookout.anchor_if_due(call.agent, history)) or self._hint(call.agent, history)

    def _hint(self, name: str, history: History) -> list[Decision]:
        if not self._policy.coach or name != MAIN:
            return []
        hint = self._coach.hint(history, self._warden.mode, self._warden.switch.changes, self.calls)
        return [Decision(Action.STEER, "coach", f"Note from guard: {hint}")] if hint else []

    def _worst_finding(self, call: ToolCall, attempt: CallRecord, history: History) -> Finding | None:
        findings = self._switched_on(self._lookout.find_in_call(call, attempt, history))
        if not findings:
            return None
        self._keep(worst := ladder.worst(findings, history))
        return worst

    def _on_other(self, event: Event, now: float | None) -> list[Decision]:
        name: str = getattr(event, "agent", MAIN)
        match event:
            case ToolResult():
                return [self._issued(decision, name) for decision in self._on_result(event)]
            case events.ModeSet():
                return [self._issued(decision, name) for decision in self._warden.set_mode(event, self.calls)]
            case events.Closing():
                return self._on_closing(event.text)
            case events.StepStarted() if name == MAIN:
                self._coach.calls_in_step = 0
            case events.WorkspaceSeen():
                self._on_workspace(event.digest)
            case events.PathsResolved():
                self._resolved = dict(event.paths)
            case events.Prompted():
                self._lookout.take_prompt(event.text, attended=self._permissions.attended)
                self._gate = Gate({})
                self._warden.switch.detours = 0
        found = self._lookout.find_between_calls(event, name, now)
        return [self._issued(decision, name) for decision in self._without_call(*found)]

    def _on_result(self, result: ToolResult) -> list[Decision]:
        if result.id in self._refused and ladder.SIGNATURE in result.output:
            result = result._replace(refused=True)
        self._lookout.family.answer(result.id, started=not result.refused)
        self._evidence.note_result(result)
        attempt = self.settled = self._lookout.settle(result, self.calls)
        index, tool = (attempt.index_in_run, attempt.tool) if attempt else (None, None)
        hits = self._safely("rules", self._warden.note_result, result, self.calls) or []
        self.hits = [hit._replace(call_index=index, tool=tool) for hit in hits]
        decisions = self._warden.steers(hits, self.calls, alerts=self._tuning.steer_on_alerts, on_result=True)
        return decisions + self._warden.after_result(self.calls, failed=bool(attempt and attempt.error))

    def _on_workspace(self, seen: str | None) -> None:
        current = None if seen is None else digest(seen)
        changed = None not in (current, self._workspace) and current != self._workspace
        self._workspace = current
        self._evidence.note_workspace(current, changed=changed)
        new_state = current is not None and self._workspaces.learn([current]) > 0
        if changed:
            self._lookout.credit_change(self._last_run, self.calls, new_state=new_state)

    def _on_closing(self, message: str) -> list[Decision]:
        self._lookout.agent(MAIN).narration.act()
        decision = self._gate.close(message, self._evidence)
        return [self._issued(decision, MAIN)] if decision and self._gated else []

    def _without_call(self, *found: Finding | None) -> list[Decision]:
        findings = self._switched_on(found)
        for finding in findings:
            self._keep(finding)
        decisions = [ladder.decide_without_call(finding) for finding in findings]
        return [decision for decision in decisions if decision.action == Action.STOP] or decisions

    def _issued(self, decision: Decision, agent: str) -> Decision:
        index = self.calls - 1 if self.calls else None
        return decision._replace(agent=agent, call_index=index, enforced=self._is_enforced(decision))

    def _is_enforced(self, decision: Decision) -> bool:
        return not self._observe or decision.action == Action.REFUSE or decision.detector in SAFETY_LAYERS

    def _switched_on(self, found: Sequence[Finding | None]) -> list[Finding]:
        return [finding for finding in found if finding and self._is_on(finding.detector)]

    def _is_on(self, detector: str) -> bool:
        if detector in ("no_progress", "exploring") and self.is_read_only:
            return False
        return detector not in self._tuning.disabled_detectors

    def _keep(self, finding: Finding) -> None:
        self.found.append(finding)
        self._findings.append(finding._replace(evidence=finding.evidence[:400], advice=finding.advice[:400]))
        del self._findings[:-_MAX_FINDINGS]

    def _safely(self, name: str, work: Callable[..., _T], *arguments: object) -> _T | None:
        try:
            return work(*arguments)
        except Exception as error:  # Detectors fail open.
            self._fault(name, error)
            return None

    def _fault(self, name: str, error: Exception) -> None:
        fault = f"{name}: {type(error).__name__}: {error}"[:300]
        if fault not in self.faults and len(self.faults) < _MAX_FAULTS:
            self.faults.append(fault)
