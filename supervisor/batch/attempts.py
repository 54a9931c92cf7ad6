"""One run of one task, as far as a batch keeps it in mind."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from guardrun.drivers.common.shapes import Json, count, number, obj, objs, text
from guardrun.drivers.events import Usage
from guardrun.reports.endings import EndReason
from guardrun.reports.plain import one_line
from guardrun.reports.render import summary
from guardrun.supervisor.live.limits import prices
from guardrun.supervisor.live.limits.ledger import COST, TOKENS, Amounts, amounts_in

DIED = "died"
AGENT_IS_OUT = (EndReason.RATE_LIMITED, EndReason.AUTH_FAILED, EndReason.BUDGET)
_PASSING = (*AGENT_IS_OUT, EndReason.INTERRUPTED, EndReason.LOCKED)


class Attempt(NamedTuple):
    folder: Path
    digest: str  # Of the prompt that it was given.
    caps: Amounts  # That it was given, for each total of the batch.
    workspace: str
    run_id: str | None
    harness: str | None
    end_reason: str
    exit_code: int | None
    detail: str
    asked_for: str  # The branch, if it came as far as a checkout.
    branch: str | None  # The one that it left.
    has_worked: bool
    duration_s: float
    usage: Json  # Empty if the model served it nothing.
    agents_out: tuple[str, ...]  # Those of its launches that had no quota or login.
    launches: int
    is_partial: bool

    @property
    def has_finished(self) -> bool:
        return self.end_reason == EndReason.FINISHED

    @property
    def has_unknown_cost(self) -> bool:
        return bool(self.usage) and self.usage["cost_usd"] is None

    def can_retry(self, own_caps: Amounts) -> bool:
        return self.end_reason in _PASSING or self.was_cut_off(own_caps)

    def was_cut_off(self, own_caps: Amounts) -> bool:
        """Whether it was the batch's total that ended the run, and not a cap of the task's own."""
        spent = amounts_in(self.usage)
        for name, cap in self.caps.items():
            if self.end_reason == name and not (name == COST and self.has_unknown_cost):
                return name not in own_caps or spent[name] < own_caps[name]
            # No agent is told to wrap up in the first half of its cap.
            if self.is_partial and cap != own_caps.get(name) and spent[name] >= cap / 2:
                return True
        return False


def attempt_of(folder: Path, digest: str, caps: Amounts, report: Json, told: Json) -> Attempt:
    """`told` is the use that the run entered in the ledger. A killed run's report is older than that."""
    has_ended, launches = report.get("status") == "ended", objs(report.get("launches"))
    branch, tests = text(obj(report.get("git")).get("branch")), summary.changes_to_tests(report)
    detail = summary.detail(report) if has_ended else "guard was killed before it could record an ending."
    if len(agents := dict.fromkeys(text(launch.get("harness")) for launch in launches)) > 1:
        detail += f" Agents: {', then '.join(agents)}."
    if report.get("exit_code") == 0 and not branch:
        detail += " Nothing changed."
    return Attempt(
        folder=folder,
        digest=digest,
        caps=caps,
        workspace=text(report.get("workspace")),
        run_id=text(report.get("run_id")) or None,
        harness=text(obj(report.get("harness")).get("name")) or None,
        end_reason=summary.outcome(report) if has_ended else DIED,
        exit_code=count(report.get("exit_code")) if has_ended else None,
        detail=one_line(detail, 500) + (tests and f" Tests: {one_line(tests)}."),
        asked_for=text(obj(report.get("checkout")).get("branch")),
        branch=branch or None,
        has_worked=bool(branch or count(report.get("tool_calls"))),
        duration_s=number(report.get("duration_s")) or 0.0,
        usage=_usage(report, told),
        agents_out=tuple(text(each.get("harness")) for each in launches if each.get("end_reason") in AGENT_IS_OUT),
        launches=len(launches),
        is_partial=obj(report.get("outcome")).get("declared") == "partial",
    )


def _usage(report: Json, told: Json) -> Json:
    reported = obj(report.get("usage"))
    usage: Json = {"cost_estimated": bool(reported.get("cost_estimated"))}
    for name in (*summary.TOKEN_FIELDS, "cost_usd"):
        known = [source[name] for source in (reported, told) if number(source.get(name)) is not None]
        usage[name] = max(known, default=None)
    if not amounts_in(usage)[TOKENS] and not usage["cost_usd"]:
        # A request that failed, or that was cut off, is the only step that an agent does not account for.
        was_served = count(report.get("steps")) > max(len(objs(report.get("launches"))), 1)
        was_served = was_served or (report.get("exit_code") == 0 and count(report.get("steps")) > 0)
        is_out = report.get("end_reason") in AGENT_IS_OUT
        return dict.fromkeys(usage) | {"cost_estimated": False} if was_served and not is_out else {}
    usage |= {name: count(usage[name]) for name in summary.TOKEN_FIELDS}
    if reported.get("cost_usd") is None and report.get("status") == "ended" and usage["cost_usd"] is not None:
        return usage | {"cost_usd": None}  # It went on to a model that has no price.
    if usage["cost_usd"] is None:  # An agent that is killed does not say what its session cost.
        tokens = Usage(*(usage[name] for name in summary.TOKEN_FIELDS))
        estimate = prices.estimate(tokens, text(report.get("model")))
        usage |= {"cost_usd": estimate, "cost_estimated": estimate is not None}
    return usage
