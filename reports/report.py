"""`report.json`: the verdict on one run."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime

from guardrun.drivers.base import Enforcement
from guardrun.drivers.common.shapes import Json
from guardrun.drivers.events import Decision
from guardrun.reports.endings import Ending
from guardrun.reports.folders import REPORT_VERSION
from guardrun.reports.plain import one_line
from guardrun.reports.wandering import Wandering

MAX_LISTED = 1000  # Of interventions. The event log has them all.


@dataclass(frozen=True)
class Harness:
    name: str | None = None
    version: str | None = None
    mode: str | None = None


@dataclass(frozen=True)
class TokenUsage:
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    cost_usd: float | None = None
    cost_estimated: bool = False


@dataclass(frozen=True)
class Verification:
    status: str = "not_claimed"
    detail: str = ""
    command: str | None = None
    rounds: int = 0  # Corrective and repair rounds.
    baseline: str | None = None  # passed or failed, if the command also ran before the agent.
    preexisting_failures: list[str] = field(default_factory=list)  # Shown to fail without the agent's work too.


@dataclass(frozen=True)
class DeclaredOutcome:
    declared: str | None = None  # done, partial or blocked.
    reason: str = ""


@dataclass(frozen=True)
class TestChanges:
    deleted_tests: list[str] = field(default_factory=list)
    new_skips: list[str] = field(default_factory=list)
    changed_config: list[str] = field(default_factory=list)
    changed_tests: list[str] = field(default_factory=list)  # Existing files, with more done to them than adding.
    changed_verify_files: list[str] = field(default_factory=list)  # Existing files that --verify names.


@dataclass(frozen=True)
class Patch:
    status: str = "none"  # exact, partial, or none if no file was written.
    file: str | None = None  # Its name in the run's folder.
    left_out: list[str] = field(default_factory=list)  # Paths as in `changed_files`.
    reasons: dict[str, str] = field(default_factory=dict)  # Why, by path.


@dataclass(frozen=True)
class GitState:
    base: str | None = None  # The commit that was checked out at the start.
    head: str | None = None  # The same, at the end.
    branch: str | None = None  # The one with the run's commits, or else the one that is checked out.
    new_commits: dict[str, int] = field(default_factory=dict)  # How many the run made, by branch.
    left_stash: bool = False  # The newest stash is one of the run's.
    detached_from: str | None = None  # The branch that the run began on, if it has left HEAD detached.


@dataclass(frozen=True)
class CheckoutState:
    branch: str  # The one that was asked for. `GitState` has the one that was left.
    base: str  # The commit that the first run began on.
    id: str  # The name of its folder, which a resumed run uses again.


@dataclass(frozen=True)
class JournalState:
    kept: bool = False  # `guard diff` and `guard undo` work on this run.
    discarded: list[str] = field(default_factory=list)  # The user's uncommitted work that the run deleted or reset.
    lost: list[str] = field(default_factory=list)  # What the run replaced or deleted, and cannot be brought back.
    shared_with: list[str] = field(default_factory=list)  # Other runs that worked in the same files meanwhile.
    ignored_deleted: list[str] = field(default_factory=list)  # Files that git ignores, other than builds and caches.
    ignored_overwritten: list[str] = field(default_factory=list)  # The same, and no logs either.
    unfollowed: list[str] = field(default_factory=list)  # Folders that changed, and whose content is not followed.
    edited_between: list[str] = field(default_factory=list)  # Changed files that the user edited before a resume.
    inherits_green: bool = False  # The last green state is that of the run which this one resumed.


@dataclass(frozen=True)
class DeniedPath:
    call_index: int | None  # None for --verify.
    path: str
    access: str  # read or write.
    flag: str | None  # What would allow it, quoted for a shell.
    is_risky: bool = False  # That flag opens credentials, or the whole home.


@dataclass(frozen=True)
class ConfinementState:
    level: str = "none"  # Or landlock, mounts or seatbelt.
    withheld: list[str] = field(default_factory=list)  # The names of variables.
    denied: list[DeniedPath] = field(default_factory=list)


@dataclass(frozen=True)
class LaunchEntry:
    harness: str
    model: str | None
    session_id: str | None
    steps: int
    end_reason: str | None = None
    detail: str = ""


@dataclass(frozen=True)
class Report:
    schema_version: int = REPORT_VERSION
    run_id: str = ""
    status: str = "running"
    pid: int | None = None
    control_socket: str | None = None
    end_reason: str | None = None
    exit_code: int | None = None
    detail: str = ""
    task: str = ""
    label: str | None = None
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
    launches: list[LaunchEntry] = field(default_factory=list)
    final_message: str = ""
    outcome: DeclaredOutcome = field(default_factory=DeclaredOutcome)
    structured_output: object = None
    read_only: bool = False
    refused_calls: list[Json] = field(default_factory=list)
    changed_files: list[str] = field(default_factory=list)
    protected_changes: list[str] = field(default_factory=list)
    test_changes: TestChanges = field(default_factory=TestChanges)
    patch: Patch = field(default_factory=Patch)
    last_green_call: int | None = None
    git: GitState = field(default_factory=GitState)
    checkout: CheckoutState | None = None
    journal: JournalState = field(default_factory=JournalState)
    usage: TokenUsage = field(default_factory=TokenUsage)
    caps: dict[str, float] = field(default_factory=dict)
    peak_memory_mb: float | None = None
    enforcement: Enforcement = Enforcement()  # noqa: RUF009 - immutable
    confinement: ConfinementState = field(default_factory=ConfinementState)
    interventions: list[Json] = field(default_factory=list)
    wandering: list[Wandering] = field(default_factory=list)
    mode: str = "free"
    rule_hits: list[Json] = field(default_factory=list)
    verification: Verification = field(default_factory=Verification)
    health: Json | None = None
    resets_at: str | None = None
    reaped: list[Json] = field(default_factory=list)
    unreadable_lines: int = 0
    notes: list[str] = field(default_factory=list)

    def ended(self, ending: Ending) -> Report:
        return replace(
            self,
            status="ended",
            end_reason=ending.reason.value,
            exit_code=ending.exit_code,
            detail=one_line(ending.detail, 2000),
            resets_at=timestamp(ending.resets_at),
        )

    def as_json(self) -> Json:
        return asdict(self) | {"enforcement": self.enforcement._asdict()}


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
