"""`report.json`: the verdict on one run."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime

from guardrun.drivers.common.shapes import Json
from guardrun.drivers.events import Action, Decision
from guardrun.reports.endings import Ending
from guardrun.reports.plain import one_line

SCHEMA_VERSION = 1
MAX_LISTED = 1000  # Of interventions. The event log has them all.


@dataclass
class Harness:
    name: str | None = None
    version: str | None = None
    mode: str | None = None


@dataclass
class TokenUsage:
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    cost_usd: float | None = None
    cost_estimated: bool = False


@dataclass
class Enforcement:
    deny: bool = False
    steer: bool = False
    metering: bool = False


@dataclass
class Verification:
    status: str = "not_claimed"
    detail: str = ""
    command: str | None = None
    rounds: int = 0  # Corrective and repair rounds.


@dataclass
class TestChanges:
    deleted_tests: list[str] = field(default_factory=list)
    new_skips: list[str] = field(default_factory=list)
    changed_config: list[str] = field(default_factory=list)


@dataclass
class Report:
    schema_version: int = SCHEMA_VERSION
    run_id: str = ""
    status: str = "running"
    pid: int | None = None
    end_reason: str | None = None
    exit_code: int | None = None
    detail: str = ""
    task: str = ""
    workspace: str = ""
    harness: Harness = field(default_factory=Harness)
    model: str | None = None
    session_id: str | None = None
    started_at: str = ""
    duration_s: float = 0.0
    steps: int = 0
    tool_calls: int = 0
    refusals: int = 0
    retries: int = 0
    compactions: int = 0
    resumes: int = 0
    resumed_from: str | None = None
    final_message: str = ""
    changed_files: list[str] = field(default_factory=list)
    protected_changes: list[str] = field(default_factory=list)
    test_changes: TestChanges = field(default_factory=TestChanges)
    usage: TokenUsage = field(default_factory=TokenUsage)
    caps: dict[str, float] = field(default_factory=dict)
    peak_memory_mb: float | None = None
    enforcement: Enforcement = field(default_factory=Enforcement)
    interventions: list[Json] = field(default_factory=list)
    mode: str = "free"
    rule_hits: list[Json] = field(default_factory=list)
    verification: Verification = field(default_factory=Verification)
    health: Json | None = None
    resets_at: str | None = None
    reaped: list[Json] = field(default_factory=list)
    unreadable_lines: int = 0
    notes: list[str] = field(default_factory=list)

    @property
    def has_blocked(self) -> bool:
        return any(item["action"] == Action.BLOCK and item["enforced"] for item in self.interventions)

    def record(self, decision: Decision) -> None:
        if decision.action is Action.REFUSE:
            self.refusals += 1
        elif len(self.interventions) < MAX_LISTED or (decision.action is Action.STOP and decision.enforced):
            self.interventions.append(intervention(decision))

    def end(self, ending: Ending) -> None:
        self.status, self.end_reason, self.exit_code = "ended", ending.reason, ending.exit_code
        self.detail = one_line(ending.detail, 2000)
        self.resets_at = timestamp(ending.resets_at)

    def as_json(self) -> Json:
        return asdict(self)


def intervention(decision: Decision) -> Json:
    entry: Json = {
        "action": decision.action.value,
        "detector": decision.detector,
        "call_index": decision.call_index,
        "tool": decision.tool,
        "message": decision.message,
        "agent": decision.agent or None,
        "enforced": decision.enforced,
    }
    if decision.evidence:
        entry |= {"evidence": decision.evidence, "advice": decision.advice}
    return entry


def timestamp(unix_time: float | None) -> str | None:
    if unix_time is None or unix_time > 2**35:
        return None
    return datetime.fromtimestamp(unix_time, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
