"""A session that the user started, as one hook sees it: the judge, the kill switch, and advice that waits."""

from __future__ import annotations

import json
from collections.abc import Mapping

from guardrun.drivers.common.dialect import Dialect, Transcript
from guardrun.drivers.common.shapes import Json, obj, text
from guardrun.drivers.events import (
    Action,
    Closing,
    Decision,
    Event,
    Prompted,
    QuotaSeen,
    StepStarted,
    ToolCall,
    ToolResult,
    Waiting,
)
from guardrun.reports.plain import one_line, subject
from guardrun.reports.redaction.redactor import Redactor
from guardrun.supervisor.hooks.frozen import freeze, thaw
from guardrun.supervisor.hooks.warded import Warded
from guardrun.supervisor.judge.access.policy import INTERCEPTOR, RULE
from guardrun.supervisor.judge.access.rules.rule import ALERT
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.judgement import Judgement
from guardrun.supervisor.state.sessions import SessionRows
from guardrun.supervisor.state.subagent_weight import weighed
from guardrun.supervisor.supervision import Supervision

STATE_VERSION = 1
KILL_SWITCH = (
    "Every tool is refused until the user's next message. Call no more: sum up what you did, what failed and what"
    " is left, and then stop."
)
_HALT_AFTER = 3  # Calls refused by the kill switch, before the turn is ended where an agent allows that.
_TAKEOVER_SECONDS = 30
_ADVICE_KEPT = 6


class HookSession:
    def __init__(
        self, session: SessionRows, dialect: Dialect, original: Json, env: Mapping[str, str], redactor: Redactor
    ) -> None:
        """`original` is the payload in hand, unredacted because it names the folder whose settings apply."""
        self._session, self._dialect, self._now = session, dialect, session.now
        self._state = state = self._load()
        self.faults: list[str] = []
        self.checkpoint_due = False
        self.alarms: list[Decision] = []  # Blocks and stops, for notifications.
        self._notices: list[str] = []
        self._deny: str | None = None
        self._question: str | None = None  # For the user, who decides whether the call runs.
        self._warded = Warded(session, text(original.get("cwd")), env, redactor)
        # Only a person starts or resumes a session, so that is when their new settings take effect.
        starts = original.get("hook_event_name") == "SessionStart" and original.get("source") != "compact"
        if starts or state.get("settings") is None:
            state["settings"], faults = freeze(text(original.get("cwd")), env)
            self.faults = [redactor.redact(fault) for fault in faults]
            if faults and (starts or session.is_new):
                effect = "only observing" if state["settings"] is None else "ignoring the project's settings"
                self._notices.append(f"guard is {effect}: {self.faults[0]}")
        self.settings = settings = thaw(state["settings"])
        self._supervision = Supervision(
            settings._replace(approve="all", allow=(), gate=settings.hook_gate),
            self._warded.workspace,
            attended=True,
            state=state.get("judge"),
        )
        self._judge = self._supervision.judge
        if self._judge.faults:  # It has started afresh, so it must be told the mode again.
            state.pop("mode", None)

    def is_served_by(self, scope: str) -> bool:
        """Hooks in two places would report every call twice, so the first keeps the session until it falls silent."""
        if self._session.idle_seconds > _TAKEOVER_SECONDS or "scope" not in self._state:
            self._state["scope"] = scope
        return bool(self._state["scope"] == scope)

    def hear(self, payload: Json, transcript: Transcript) -> Json:
        name, dialect = payload["hook_event_name"], self._dialect
        self._session.count(requests=0, calls=0)
        for event in dialect.read(payload, self._state["notes"], transcript):
            self._take(event, held=name in (dialect.call_event, dialect.closing_event))
            if self._deny:
                break  # What would have followed from the call does not.
        if ending := dialect.endings.get(name):
            self._end(ending)
        advice = ""
        if name in dialect.advice_events and not self._deny:
            advice = self._take_advice(text(payload.get("agent_id")))
        halt = bool(self._deny) and self._state.get("defied", 0) >= _HALT_AFTER
        if self._question and not self._deny:
            return dialect.ask(self._question, advice)
        return dialect.answer(name, deny=self._deny, advice=advice, notice="\n".join(self._notices), halt=halt)

    def save(self) -> None:
        self.faults += self._judge.faults
        state = json.dumps(self._state | {"judge": self._judge.state()}, separators=(",", ":"))
        self._session.db.execute("REPLACE INTO hook_states VALUES (?, ?)", (self._session.id, state))

    def _load(self) -> Json:
        row = self._session.db.execute(
            "SELECT state FROM hook_states WHERE session = ?", (self._session.id,)
        ).fetchone()
        try:
            saved = obj(json.loads(row[0])) if row else {}
        except ValueError:
            saved = {}
        fresh = {"version": STATE_VERSION, "notes": {}, "advice": [], "warned": []}
        return fresh | saved if saved.get("version") == STATE_VERSION else fresh

    def _take(self, event: Event, *, held: bool) -> None:
        match event:
            case ToolCall():
                self._on_call(event, held=held)
            case Prompted():
                self._on_prompt(event)
            case Closing():
                self._on_closing(event)
            case QuotaSeen():
                from guardrun.supervisor.state.budget import save_reading

                save_reading(self._session.db, self._session.harness, event, self._now)
            case StepStarted():
                self._count(event)
                # Hooks do not show every poll or failed call, so a step without a call proves no idleness.
                self._decide(Waiting(event.agent))
                self._decide(event)
            case _:
                if isinstance(event, ToolResult):
                    self._session.add_result(event)
                self._decide(event)

    def _on_prompt(self, prompt: Prompted) -> None:
        state = self._state
        correction = state.pop("correction", None)
        if correction and correction in prompt.text:
            return  # Some agents send the gate's answer round as if the user had typed it.
        state.update(stopped=None, defied=0, advice=[])
        self._session.set_ending(None)
        self._decide(prompt)
        self._session.set_task(self._judge.task)

    def _on_call(self, call: ToolCall, *, held: bool) -> None:
        state = self._state
        if stopped := state.get("stopped"):
            state["defied"] = state.get("defied", 0) + 1
            self._deny = f"{stopped} {KILL_SWITCH}" if held else None
        else:
            self._tell_budget()
            analysis = self._judge.analysed(call._replace(held=held))
            for fact in self._warded.facts_for(analysis, self.settings.policy, state):
                self._decide(fact)
            self._decide(analysis, held=held)
        self._session.add_call(call, refused=bool(self._deny))
        if self._deny:
            self._dialect.refused(call.id, state["notes"])
        else:
            self._count(call)

    def _on_closing(self, closing: Closing) -> None:
        self._state["last_words"] = closing.text[-1500:]
        if self._state.get("stopped"):
            self.checkpoint_due = True  # Now it has the summary that the model was asked for.
            return
        for decision in self._supervision.feed(closing, self._now).decisions:
            corrects = decision.enforced and decision.action is Action.STEER
            self._session.add_intervention(decision, None, delivered=corrects)
            if corrects:
                self._deny = self._state["correction"] = decision.message
            elif decision.enforced:
                self._notices.append(f"guard: {decision.message}")

    def _decide(self, event: Event | CallAnalysis, *, held: bool = False) -> None:
        about = subject(event.call) if isinstance(event, CallAnalysis) else None
        judgement = self._supervision.decide(event, self._now)
        self._warded.note(judgement, self._judge)
        for decision in judgement.decisions:
            refuses = held and decision.enforced and decision.action is not Action.STEER
            asks = held and not refuses and decision.detector == RULE and self._dialect.can_ask
            number = self._session.add_intervention(decision, about, delivered=refuses or asks)
            if decision.enforced and not asks:
                self._enforce(decision, number, refuses=refuses)
            self._question = self._alerts(judgement) if asks else self._question
        if not self._deny and not self._question and (alerts := self._alerts(judgement)):
            self._notices.append(alerts)

    def _alerts(self, judgement: Judgement) -> str:
        hits = (hit for hit in judgement.hits if hit.severity == ALERT and hit.category != INTERCEPTOR)
        return "\n".join(f"guard alert ({hit.rule}): {hit.reason}" for hit in hits)

    def _enforce(self, decision: Decision, number: int, *, refuses: bool) -> None:
        message = decision.message
        if decision.action is not Action.STEER:
            self.alarms.append(decision)
        if decision.action is Action.STOP:
            self._state["stopped"], message = message, f"{message} {KILL_SWITCH}"
            self._end(decision.end_reason or "loop")
        if refuses:
            self._deny = self._deny or "\n\n".join(filter(None, [message, self._take_advice(decision.agent, decision)]))
            what = f"guard refused a call ({decision.detector})."
            if decision.action is Action.STOP:
                what = f"guard refuses all tools until your next message ({decision.detector})."
            self._notices.append(f"{what} If it was wrong: guard feedback fp {number}")
            return
        waiting = [number, decision.agent, decision.detector, message]
        self._state["advice"] = [*self._state["advice"], waiting][-_ADVICE_KEPT:]
        if decision.detector == "budget":
            self._notices.append(one_line(message.partition(". ")[0], 300) + ". See `guard budget`.")

    def _take_advice(self, agent: str, refusal: Decision | None = None) -> str:
        """A refusal carries the advice that found no other way to the model, bar what it says itself."""
        messages, kept = [], []
        for waiting in self._state["advice"]:
            number, addressee, detector, message = waiting
            if addressee != agent and self._dialect.names_subagents:
                kept.append(waiting)
            elif refusal is None or detector != refusal.detector:
                messages.append(message)
                self._session.mark_delivered(number)
        self._state["advice"] = kept
        return "\n\n".join(messages)

    def _tell_budget(self) -> None:
        if not self.settings.has_budget:
            return
        from guardrun.supervisor.state import budget

        if budget.is_configured(self.settings, self._session.harness):
            windows = budget.windows(self._session.db, self.settings, self._session.harness, self._now)
            self._decide(budget.standing(windows, self.settings, self._state["warned"]))

    def _count(self, event: Event) -> None:
        weight = 0 if self._dialect.sees_subagent_requests else self.settings.budget_subagent_requests
        requests, self._state["prepaid"] = weighed(event, self._state.get("prepaid", 0), weight)
        if requests:
            self._session.count(requests=requests, calls=0)

    def _end(self, ending: str) -> None:
        """The first reason stands until the next prompt: a session that looped and was closed ended by its loop."""
        if self._session.ending is None:
            self._session.set_ending(ending)
        self.checkpoint_due = self._session.calls > 0
