"""All that is known of a run. The report is a view of it, and nothing reads the report back."""

from __future__ import annotations

import os
import time

from guardrun.drivers.base import Enforcement
from guardrun.drivers.common.shapes import Json, remember
from guardrun.drivers.events import Action, HandedOver, Source, ToolCall, ToolResult
from guardrun.reports import folders
from guardrun.reports.endings import Ending, EndReason
from guardrun.reports.plain import one_line, subject
from guardrun.reports.report import (
    MAX_LISTED,
    CheckoutState,
    ConfinementState,
    DeclaredOutcome,
    GitState,
    Harness,
    Report,
    Verification,
    intervention,
    timestamp,
)
from guardrun.supervisor.health.monitor import HealthScorer
from guardrun.supervisor.judge.access import grants
from guardrun.supervisor.judge.access.modes.catalogue import mode_named
from guardrun.supervisor.judge.judgement import Judgement
from guardrun.supervisor.live.control.inbox import Inbox
from guardrun.supervisor.live.launches import Launches
from guardrun.supervisor.live.limits.budget import Totals
from guardrun.supervisor.live.process.locate import InstalledAgent
from guardrun.supervisor.live.spec import RunSpec
from guardrun.supervisor.live.workspace.stock import Stock
from guardrun.supervisor.stretches import Stretches

_CAPS = ("max_steps", "max_minutes", "max_tokens", "max_cost", "max_memory")


class Activity:
    """The sink that keeps what the judge saw and did, as far as a report lists it."""

    def __init__(self, mode: str, configured_allow: tuple[str, ...]) -> None:
        self.mode, self._configured_allow = mode, configured_allow
        self.calls = self.refusals = 0
        self.has_blocked = False
        self.could_write = False  # Some call was judged under approvals and a mode that let files change.
        self.interventions: list[Json] = []
        self.rule_hits: list[Json] = []
        self.refused_calls: list[Json] = []  # For what they are, and not for how the agent behaves.
        self._open: dict[str, tuple[int, ToolCall]] = {}

    def hear(self, judgement: Judgement) -> None:
        self.mode = judgement.mode
        if isinstance(judgement.event, ToolCall):
            remember(self._open, judgement.event.id, (self.calls, judgement.event))
            self.calls += 1
            self.could_write = self.could_write or not judgement.read_only
        elif isinstance(judgement.event, HandedOver):
            self.has_blocked = False
        self._note_refusal(judgement)
        for decision in judgement.decisions:
            if decision.action is Action.REFUSE:
                self.refusals += 1
            elif len(self.interventions) < MAX_LISTED or (decision.action is Action.STOP and decision.enforced):
                self.interventions.append(intervention(decision))
            if decision.action is Action.BLOCK and decision.enforced:
                self.has_blocked = True
        self.rule_hits += [hit.as_json() for hit in judgement.hits[: MAX_LISTED - len(self.rule_hits)]]

    def _note_refusal(self, judgement: Judgement) -> None:
        event = judgement.event
        if isinstance(event, ToolCall):
            why = [each.gist for each in judgement.decisions if each.refuses and each.source is not Source.DETECTOR]
            if not why or not event.held:  # Its result says who refused a call that guard was only told of.
                return
        elif isinstance(event, ToolResult):
            why = [event.output] if event.refused and not event.refused_by_guard else []
        else:
            return
        index, call = self._open.pop(event.id, (0, None))
        if why and call and len(self.refused_calls) < MAX_LISTED:
            entry = {"call_index": index, "tool": call.tool, "subject": subject(call), "message": one_line(why[0], 600)}
            flag = grants.keeping(self._configured_allow, judgement.flag)
            self.refused_calls.append(
                entry | {"by": "guard" if isinstance(event, ToolCall) else "agent", "flag": flag or None}
            )

    def add_opinion(self, hit: Json, opinion: str) -> None:
        for listed in self.rule_hits:
            if listed == hit:
                listed["opinion"] = opinion


class RunState:
    """Each part has one writer, named beside it."""

    def __init__(self, spec: RunSpec, task: str) -> None:
        """`task` is the redacted line that stands for it."""
        self.spec, self.task = spec, task
        self.run_id = folders.new_run_id()
        self.started_at = timestamp(time.time()) or ""
        # The budget.
        self.totals = Totals(model=spec.settings.model or None)
        # The judge, through these three sinks.
        self.activity = Activity(spec.settings.policy.mode, spec.configured_allow)
        self.health = HealthScorer(spec.settings, str(spec.workspace))
        self.stretches = Stretches(spec.settings.tuning)
        # The rounds.
        self.resumes = 0
        self.launches = Launches(self.totals)
        self.verification = Verification(command=spec.settings.verify or None)
        self.stock = Stock()
        # The hearing.
        self.final_message = ""
        self.outcome = DeclaredOutcome()
        self.structured_output: object = None
        # The workspace's tracker.
        self.last_green_call: int | None = None
        # The recorder.
        self.enforcement = Enforcement()
        self.unreadable_lines = 0
        self.notes: list[str] = []
        self.reaped: list[Json] = []
        self.ending: Ending | None = None
        # The checkout.
        self.branch: GitState | None = None
        self.on_branch: list[str] = []  # The paths that it changes, from the root.
        # The control server. A launch takes from the inbox.
        self.control_socket: str | None = None
        self.inbox = Inbox()
        # The confinement.
        self.confinement = ConfinementState()
        # The run, and from a hand-over on the lineup.
        self.agent: InstalledAgent | None = None
        self.peak_memory_mb: float | None = None

    def report(self, duration: float) -> Report:
        spec, totals, activity = self.spec, self.totals, self.activity
        report = Report(
            run_id=self.run_id,
            pid=os.getpid(),
            control_socket=self.control_socket,
            task=self.task,
            label=spec.settings.label or None,
            workspace=str(spec.origin.workspace if spec.origin else spec.workspace),
            harness=self.harness,
            model=totals.model,
            session_id=totals.session_id,
            started_at=self.started_at,
            duration_s=duration,
            steps=totals.steps,
            tool_calls=activity.calls,
            refusals=activity.refusals,
            retries=totals.retries,
            compactions=totals.compactions,
            resumes=self.resumes,
            resumed_from=spec.resumed_from,
            launches=self.launches.listed(self.ending),
            final_message=self.final_message,
            outcome=self.outcome,
            structured_output=self.structured_output,
            refused_calls=activity.refused_calls,
            changed_files=self.stock.changed_files,
            protected_changes=self.stock.protected_changes,
            test_changes=self.stock.test_changes,
            patch=self.stock.patch,
            last_green_call=self.last_green_call,
            git=self.branch or self.stock.git,
            checkout=spec.origin and CheckoutState(spec.settings.branch, spec.origin.base, spec.origin.id),
            journal=self.stock.journal,
            usage=totals.usage,
            caps={name: value for name in _CAPS if (value := getattr(spec.settings, name))},
            peak_memory_mb=self.peak_memory_mb,
            enforcement=self._enforcement(),
            confinement=self.confinement,
            interventions=activity.interventions,
            wandering=self.stretches.listed(),
            mode=activity.mode,
            read_only=self.is_read_only,
            rule_hits=activity.rule_hits,
            verification=self.verification,
            health=self.health.health(self.stock.changed_files) if self.agent else None,
            reaped=self.reaped,
            unreadable_lines=self.unreadable_lines,
            notes=self.notes,
        )
        return report.ended(self.ending) if self.ending else report

    @property
    def is_read_only(self) -> bool:
        """Whether no edit was approved at any time. A command that `--allow` names may still have made one."""
        settings = self.spec.settings
        in_mode = mode_named(settings.policy.mode, settings.policy).read_only and not self.activity.could_write
        return settings.approve == "none" or in_mode

    @property
    def harness(self) -> Harness:
        if self.agent is None:
            return Harness(self.spec.settings.harness or None)
        return Harness(self.agent.program.harness, self.agent.version, self.agent.program.mode)

    def _enforcement(self) -> Enforcement:
        """Hooks that answered at first prove nothing once the agent has been seen to work round them."""
        if self.ending and self.ending.reason is EndReason.UNGUARDED:
            return self.enforcement._replace(deny=False, steer=False)
        return self.enforcement
