"""The judge: events in, judgements out. It has no clock, file, process or environment.

The access policy says what a call may touch, the tracker how the work is going, and the gate whether a claim is true.
"""

import json
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import Any

from guardrun.drivers import events
from guardrun.drivers.common.refusals import as_refusal
from guardrun.drivers.events import MAIN, SOURCES, Action, Decision, Event, Kind, Source, ToolCall, ToolResult
from guardrun.supervisor.judge import ladder, mcp_tools, messages
from guardrun.supervisor.judge.access.approvals import Permissions
from guardrun.supervisor.judge.access.modes.switch import Switch
from guardrun.supervisor.judge.access.notes import writes_only_notes
from guardrun.supervisor.judge.access.policy import AccessPolicy, Ruling
from guardrun.supervisor.judge.access.scratch import writes_only_scratch
from guardrun.supervisor.judge.access.settings import AccessSettings
from guardrun.supervisor.judge.analysis.call import CallAnalysis, analyse, unanalysed
from guardrun.supervisor.judge.analysis.paths import Places
from guardrun.supervisor.judge.analysis.programs import Effect
from guardrun.supervisor.judge.digests import Memory, digest
from guardrun.supervisor.judge.faults import Faults
from guardrun.supervisor.judge.findings import Finding
from guardrun.supervisor.judge.gate.evidence import Evidence
from guardrun.supervisor.judge.gate.gate import ClaimStatus, Gate
from guardrun.supervisor.judge.judgement import Judgement
from guardrun.supervisor.judge.progress.coach import Coach
from guardrun.supervisor.judge.progress.convergence.purpose import Intent, Workspace, intent_of
from guardrun.supervisor.judge.progress.detectors.pace import note_poll
from guardrun.supervisor.judge.progress.detectors.registry import NAMES, CustomDetector
from guardrun.supervisor.judge.progress.history import CallRecord, History
from guardrun.supervisor.judge.progress.tracker import ProgressTracker
from guardrun.supervisor.judge.progress.tuning import Tuning

DETECTORS = NAMES
# What an intervention is put down to.
SPEAKERS = (*DETECTORS, *(name for name, source in SOURCES.items() if source is not Source.APPROVAL), "budget")
STATE_VERSION = 1
_ENFORCED_WHEN_OBSERVING = (Source.APPROVAL, Source.RULE, Source.WRITE_LIMIT)
_POINTLESS_WHEN_READ_ONLY = ("no_progress", "exploring")
_MAX_REFUSED = 32


class Disposition(Enum):
    """What becomes of a call."""

    RUNS = auto()
    BLOCKED = auto()  # For how the agent behaves.
    THWARTED = auto()  # The agent was not allowed to, which may leave it unable to do its task.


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
        """`state` is what `state()` gave, and the judge goes on to change it in place.

        One that is damaged, or of another version, is a fault and a fresh start.
        """
        self._tuning, self._permissions, self._policy = tuning, permissions, policy
        self._observe, self._gated = observe, gate
        self._extra_detectors = tuple(extra_detectors)
        self._faults = Faults()
        try:
            if state is not None and state["version"] != STATE_VERSION:
                raise ValueError(f"version {state['version']} is not {STATE_VERSION}")
            self._load(state or {})
        except Exception as error:
            self._faults.note("saved state", error)
            self._load({})
        self._faults_told = len(self.faults)

    def judge(self, event: Event | CallAnalysis, now: float | None = None) -> Judgement:
        """Decide on one event, or on a call that is already `analysed`. This never raises.

        `now` is in seconds, from any start.
        """
        if isinstance(event, ToolCall):
            judgement = self._on_call(self.analysed(event), now)
        elif isinstance(event, CallAnalysis):
            judgement = self._on_call(event, now)
        else:
            judged = self._faults.guarded(type(event).__name__, self._on_other, event, now)
            judgement = judged or Judgement(event, now)
        known_faults, self._faults_told = self._faults_told, len(self.faults)
        return judgement._replace(
            decisions=[self._issued(decision, judgement.event) for decision in judgement.decisions],
            faults=self.faults[known_faults:],
            mode=self._access.switch.mode,
            read_only=self._access.is_read_only,
        )

    def analysed(self, call: ToolCall) -> CallAnalysis:
        """All that can be told from a call by itself. This changes no decision, and never raises."""
        call = self._normalised(call)
        return self._faults.guarded("analysis", analyse, call, self._permissions.workspace) or unanalysed(call)

    def _normalised(self, call: ToolCall) -> ToolCall:
        """The call with the kind that its tool has here: guard's own tools only plan, and the user may name others."""
        if mcp_tools.request_in(call):
            return call._replace(kind=Kind.PLAN)
        kind = self._faults.guarded("tool_kinds", Kind, self._tuning.tool_kinds.get(call.tool, call.kind))
        return call._replace(kind=kind or Kind.OTHER)

    @property
    def faults(self) -> list[str]:
        return self._faults.listed

    @property
    def task(self) -> str:
        """What the goal anchor repeats."""
        return self._tracker.task

    def status(self) -> dict[str, Any]:
        """What an agent may know of its own session."""
        history = self._tracker.agent(MAIN).history
        suggestions = self._coach.suggestions(history, self._access.mode, self._access.switch.changes, self.calls)
        if history.tally.refusals and self._tracker.findings:
            latest = self._tracker.findings[-1]
            suggestions.insert(0, f"{latest.evidence} {latest.advice}")
        return self._access.status() | {
            "calls": self.calls,
            "calls_without_progress": history.tally.stalled,
            "refusals_before_stop": max(self._tuning.max_refusals - history.tally.refusals, 0),
            "suggestions": suggestions,
        }

    def findings(self) -> list[Finding]:
        """The latest findings, oldest first, whether or not they led to a decision."""
        return list(self._tracker.findings)

    def verification(self) -> ClaimStatus:
        return self._gate.verification(self._evidence, self.task)

    def no_work(self) -> str | None:
        """Why the agent could do nothing, with the remedy; None if it could work."""
        return self._evidence.no_work(self._access.barred_by)

    def state(self) -> dict[str, Any]:
        """A copy of `dump()` in JSON's own types."""
        state: dict[str, Any] = json.loads(json.dumps(self.dump()))
        return state

    def dump(self) -> dict[str, Any]:
        """Everything that later decisions depend on, bounded, to be written as JSON before the next event.

        The keys are stored: never change one.
        """
        return {
            "version": STATE_VERSION,
            "calls": self.calls,
            **self._tracker.dump(),
            "evidence": self._evidence.dump(),
            "gate": self._gate.dump(),
            "resolved": self._resolved,
            "stakes": self._stakes,
            "workspace": self._workspace,
            "source": self._source,
            "workspaces": self._workspaces.dump(),
            "last_run": self._last_run,
            "refused": self._refused,
            "warden": self._access.dump(),
            "coach": self._coach.dump(),
        }

    def _load(self, saved: Mapping[str, Any]) -> None:
        self.calls: int = int(saved.get("calls", 0))
        self._tracker = ProgressTracker(self._tuning, saved, self._faults, self._extra_detectors)
        self._evidence = Evidence(self._permissions.workspace, saved.get("evidence"))
        self._gate = Gate(saved.get("gate", {}))
        self._resolved: dict[str, str] = saved.get("resolved", {})
        self._stakes: dict[str, bool] = saved.get("stakes", {})
        self._workspace: int | None = saved.get("workspace")
        self._source: str | None = saved.get("source")
        self._workspaces = Memory(64, saved.get("workspaces", ()))
        self._last_run: int = saved.get("last_run", -1)  # The latest call that was let through.
        self._refused: list[str] = saved.get("refused", [])  # The ids of the latest held calls that were not.
        self._access = AccessPolicy(
            self._policy, self._permissions, saved.get("warden", {}), self._faults, observe=self._observe
        )
        self._coach = Coach(saved.get("coach", {}))

    def _on_call(self, analysis: CallAnalysis, now: float | None) -> Judgement:
        call = analysis.call
        self.calls += 1
        places = Places(self._permissions.workspace, self._resolved, self._stakes)
        self._resolved, self._stakes = {}, {}
        ruling = self._access.rule_on(analysis, places, self.calls)
        is_limited = self._permissions.approve != "all" or self._access.mode.writable is not None
        is_beside_the_task = writes_only_scratch if is_limited else writes_only_notes
        if self._faults.guarded("approval", is_beside_the_task, analysis, places):
            ruling = ruling._replace(scratch=True)
        detected = None if analysis.failed else self._faults.guarded("call", self._detect, analysis, ruling, now)
        judgement = detected or Judgement(call, now)
        decisions = list(judgement.decisions)
        if ruling.refusal:
            decisions = self._with_refusal(ruling.refusal, decisions)
        elif self._last_run == self.calls - 1:
            decisions += self._access.steers(ruling.hits, self.calls, alerts=self._tuning.steer_on_alerts)
        hits = [hit._replace(call_index=self.calls - 1, tool=call.tool) for hit in ruling.hits]
        return judgement._replace(decisions=decisions, hits=hits, analysis=analysis, flag=ruling.flag)

    def _with_refusal(self, refusal: Decision, detected: list[Decision]) -> list[Decision]:
        """The refusal is what the model needs to read, but asking again and again still climbs to a stop."""
        stops = [decision for decision in detected if decision.action is Action.STOP]
        if stops and not self._observe and refusal.action is not Action.STOP:
            return stops
        return [refusal, *stops]

    def _detect(self, analysis: CallAnalysis, ruling: Ruling, now: float | None) -> Judgement:
        """What the detectors make of a call. It is also taken into the history, whatever becomes of it."""
        call = analysis.call
        history = self._tracker.agent(call.agent).history
        record = history.consider(analysis, self.calls - 1, now)
        demanded = self._gate.takes(analysis.checks)
        exempt = self._tracker.is_exempt(analysis)
        finding = None if demanded or exempt else self._worst_finding(call, record, history)
        decision = ladder.decide_call(finding, history, self._tuning) if finding else None
        disposition = self._disposition(analysis, ruling, decision)
        new_words = history.new_words(analysis)
        if not exempt or analysis.effect == Effect.EDIT:  # An exempt edit is still a reason to run a check again.
            note_poll(record, history, self._tuning)
            history.record(record, analysis, refused=disposition is not Disposition.RUNS)
        self._note_call(analysis, ruling, disposition)
        if disposition is Disposition.RUNS or not call.held:
            self._follow_course(analysis, new_words)
        findings = [finding] if finding else []
        if decision:
            return Judgement(call, now, [decision], findings=findings)
        if exempt or disposition is not Disposition.RUNS:
            return Judgement(call, now, findings=findings)
        anchors = self._kept([self._tracker.anchor_if_due(call.agent, history)])
        decisions = ladder.decide_without_call(anchors) or self._hint(call.agent, history)
        return Judgement(call, now, decisions, findings=findings + anchors)

    def _disposition(self, analysis: CallAnalysis, ruling: Ruling, detected: Decision | None) -> Disposition:
        if ruling.unapproved or (ruling.thwarts and analysis.effect == Effect.EDIT):
            return Disposition.THWARTED
        if ruling.refusal and self._is_enforced(ruling.refusal):
            return Disposition.BLOCKED
        if detected and detected.action is not Action.STEER and not self._observe:
            return Disposition.BLOCKED
        return Disposition.RUNS

    def _note_call(self, analysis: CallAnalysis, ruling: Ruling, disposition: Disposition) -> None:
        call = analysis.call
        self._evidence.note_call(
            analysis,
            unapproved=disposition is Disposition.THWARTED,
            blocked=disposition is Disposition.BLOCKED,
            scratch=ruling.scratch,
        )
        self._tracker.agent(call.agent).narration.act(len(analysis.identity.text))
        self._refused = [other for other in self._refused if other != call.id]  # Some agents use an id again.
        if disposition is not Disposition.RUNS:
            if call.held:  # Any other has run all the same, and its result is real.
                self._refused = [*self._refused[-_MAX_REFUSED:], call.id]
            return
        self._last_run = self.calls - 1
        if call.kind == Kind.SUBAGENT:
            self._tracker.subagents.ask(call)
        self._access.note_run(call, ruling.hits, self.calls)
        if call.agent == MAIN:
            self._coach.note(analysis)

    def _follow_course(self, analysis: CallAnalysis, new_words: list[int]) -> None:
        evidence = self._evidence
        workspace = Workspace(self._permissions.workspace, evidence.own_files, evidence.is_watched, self.task)
        intent = self._faults.guarded("purpose", intent_of, analysis, workspace)
        self._tracker.follow_course(analysis.call, intent or Intent(), new_words)

    def _hint(self, agent: str, history: History) -> list[Decision]:
        if not self._policy.coach or agent != MAIN:
            return []
        hint = self._coach.hint(history, self._access.mode, self._access.switch.changes, self.calls)
        return [messages.steer("coach", hint)] if hint else []

    def _worst_finding(self, call: ToolCall, record: CallRecord, history: History) -> Finding | None:
        findings = self._switched_on(self._tracker.find_in_call(call, record, history))
        if not findings:
            return None
        worst = ladder.worst(findings, history)
        self._tracker.keep(worst)
        return worst

    def _on_other(self, event: Event, now: float | None) -> Judgement:
        agent: str = getattr(event, "agent", MAIN)
        match event:
            case ToolResult():
                return self._on_result(event, now)
            case events.ModeSet():
                return Judgement(event, now, self._access.set_mode(event, self.calls))
            case events.Closing():
                return Judgement(event, now, self._on_closing(event.text))
            case events.StepStarted() if agent == MAIN:
                self._coach.calls_in_step = 0
            case events.WorkspaceSeen():
                self._on_workspace(event)
            case events.PathsResolved():
                self._resolved = dict(event.paths)
            case events.StakesSeen():
                self._stakes = dict(event.present)
            case events.ProtectedWrite():
                self._access.protected = list(event.paths)
            case events.Prompted() | events.HandedOver() | events.UserSaid():
                self._on_new_start(event)
        findings = self._kept(self._tracker.find_between_calls(event, agent, now))
        return Judgement(event, now, ladder.decide_without_call(findings), findings=findings)

    def _on_new_start(self, event: events.Prompted | events.HandedOver | events.UserSaid) -> None:
        if isinstance(event, events.UserSaid):
            self._tracker.take_addition(event.text)
            return
        self._gate = Gate({})
        if isinstance(event, events.Prompted):
            self._tracker.take_prompt(event.text, attended=self._permissions.attended)
            self._access.switch.detours = 0
        else:
            self._evidence.forget_obstacles()
            self._access.switch, self._refused = Switch(self._policy, {}), []

    def _on_result(self, result: ToolResult, now: float | None) -> Judgement:
        if result.id in self._refused:
            self._refused.remove(result.id)
            result = as_refusal(result)
        self._tracker.subagents.answer(result.id, started=not result.refused)
        is_green = self._evidence.note_result(result)
        agent, record = self._tracker.settle(result, self.calls)
        hits = self._faults.guarded("rules", self._access.note_result, result, self.calls) or []
        decisions = self._access.steers(hits, self.calls, alerts=self._tuning.steer_on_alerts, on_result=True)
        decisions += self._access.after_result(self.calls, failed=bool(record and record.error))
        if record is None:
            return Judgement(result, now, decisions, hits, is_green=is_green)
        hits = [hit._replace(call_index=record.index_in_run, tool=record.tool) for hit in hits]
        findings = self._wandering(agent, record, result)
        decisions += ladder.decide_without_call(findings)
        stretch = self._tracker.stretch_of(agent)
        return Judgement(result, now, decisions, hits, findings, settled=record, is_green=is_green, stretch=stretch)

    def _wandering(self, agent: str, call: CallRecord, result: ToolResult) -> list[Finding]:
        if self._access.is_read_only or self._permissions.approve == "none":  # Commands may be allowed, but no edit.
            return []
        find, checks = self._tracker.find_in_result, self._evidence.concluded
        return self._kept([self._faults.guarded("wandering", find, agent, call, result, checks, self.calls)])

    def _on_workspace(self, seen: events.WorkspaceSeen) -> None:
        current = None if seen.digest is None else digest(seen.digest)
        changed = None not in (current, self._workspace) and current != self._workspace
        self._workspace = current
        self._evidence.note_workspace(seen)
        new_state = current is not None and self._workspaces.learn([current]) > 0
        if changed:
            self._tracker.credit_change(self._last_run, self.calls, new_state=new_state)
        has_new_source = changed and new_state and (seen.source is None or seen.source != self._source)
        self._source = seen.source
        self._tracker.note_look(has_new_source=has_new_source)

    def _on_closing(self, message: str) -> list[Decision]:
        self._tracker.agent(MAIN).narration.act()
        decision = self._gate.close(message, self._evidence, self.task)
        return [decision] if decision and self._gated else []

    def _issued(self, decision: Decision, event: Event) -> Decision:
        """The decision with whom and what it is about, and whether it is carried out."""
        decision = decision._replace(
            agent=getattr(event, "agent", MAIN),
            call_index=self.calls - 1 if self.calls else None,
            enforced=self._is_enforced(decision),
        )
        if isinstance(event, ToolCall):
            return decision._replace(tool=event.tool).addressed(event.id)
        return decision

    def _is_enforced(self, decision: Decision) -> bool:
        return not self._observe or decision.source in _ENFORCED_WHEN_OBSERVING

    def _kept(self, found: Sequence[Finding | None]) -> list[Finding]:
        findings = self._switched_on(found)
        for finding in findings:
            self._tracker.keep(finding)
        return findings

    def _switched_on(self, found: Sequence[Finding | None]) -> list[Finding]:
        return [finding for finding in found if finding and self._is_on(finding.detector)]

    def _is_on(self, detector: str) -> bool:
        if detector in _POINTLESS_WHEN_READ_ONLY and self._access.is_read_only:
            return False
        return detector not in self._tuning.disabled_detectors
