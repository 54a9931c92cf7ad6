"""The settings of a run, frozen at its start."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from guardrun.drivers.registry import WITH_USAGE_ENDPOINT
from guardrun.reports.redaction.shapes import PLACEHOLDER
from guardrun.supervisor.judge.access.approvals import Permissions
from guardrun.supervisor.judge.access.modes.catalogue import unknown_mode
from guardrun.supervisor.judge.access.settings import AccessSettings
from guardrun.supervisor.judge.progress.tuning import Tuning

Rates = Mapping[str, float]  # US dollars for a million tokens, by each of `price_table.RATES`.
PriceTable = Mapping[str, Rates | str]  # By model, in lower case. A string names the model that it is priced as.


class Settings(NamedTuple):
    harness: str = ""
    agent_path: str = ""
    agent_args: tuple[str, ...] = ()
    model: str = ""
    approve: str = "none"
    allow: tuple[str, ...] = ()
    confine: bool = False
    hide: tuple[str, ...] = ()
    pass_env: tuple[str, ...] = ()
    branch: str = ""
    setup: str = ""
    fallback: tuple[str, ...] = ()
    wait_for_quota: float = 0.0
    label: str = ""
    max_steps: int = 200
    max_minutes: float = 30.0
    max_tokens: int = 0
    max_cost: float = 0.0
    prices: PriceTable = MappingProxyType({})
    max_memory: int = 0
    stall_minutes: float = 10.0
    tool_minutes: float = 60.0
    retry_minutes: float = 5.0
    startup_seconds: float = 60.0
    background_seconds: float = 30.0
    verify: str = ""
    protect: tuple[str, ...] = ()
    gate: bool = True
    fail_incomplete: bool = True
    require_change: bool = False
    baseline: bool = False
    if_failing: bool = False
    protect_tests: bool = False
    output_schema: str = ""
    briefing: bool = True
    veto_url: str = ""
    veto_model: str = ""
    veto_key_env: str = ""
    second_opinion: bool = False
    webhook_url: str = ""
    desktop_notifications: bool = False
    auto_resume: int = 0
    hook_gate: bool = False
    budget_plan: str = "none"
    budget_five_hour: Mapping[str, int] = MappingProxyType({})
    budget_weekly: Mapping[str, int] = MappingProxyType({})
    budget_harnesses: tuple[str, ...] = ()
    budget_warn_percent: int = 80
    budget_reserve_percent: int = 10
    budget_subagent_requests: int = 5
    budget_usage_url: str = ""
    budget_usage_key_env: str = next(iter(WITH_USAGE_ENDPOINT.values())).usage_key_variable
    health_weights: Mapping[str, int] = MappingProxyType({})
    health_required_files: tuple[str, ...] = ()
    journal_mb: int = 512
    retention_days: float = 30.0
    profile: str = "balanced"
    observe: bool = False
    tuning: Tuning = Tuning()
    policy: AccessSettings = AccessSettings()

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> "Settings":
        """Settings from checked values, by the flat keys that files use."""
        tuning = Tuning(**{key: values[key] for key in Tuning._fields if key in values})
        policy = AccessSettings(**{key: values[key] for key in AccessSettings._fields if key in values})
        return cls(**{key: values[key] for key in cls._fields if key in values}, tuning=tuning, policy=policy)

    def values(self) -> dict[str, Any]:
        flat = {**self._asdict(), **self.policy._asdict(), **self.tuning._asdict()}
        del flat["tuning"], flat["policy"]
        return {key: dict(value) if isinstance(value, Mapping) else value for key, value in flat.items()}

    @property
    def has_budget(self) -> bool:
        """Whether any agent has a request budget."""
        limits = self.budget_five_hour or self.budget_weekly or self.budget_plan != "none"
        return bool(limits or self.budget_harnesses or self.budget_usage_url)

    @property
    def is_confined(self) -> bool:
        return self.confine or self.approve == "workspace"

    @property
    def approves_all(self) -> bool:
        return self.approve in ("workspace", "all")

    def with_known_mode(self) -> "Settings":
        """These settings, or a UsageError if their mode is unknown.

        For where the user can be told at once. Elsewhere the judge lets an unknown mode write nothing.
        """
        if problem := unknown_mode(self.policy.mode, self.policy):
            from guardrun.reports.endings import UsageError

            raise UsageError(problem)
        return self

    def permissions(self, workspace: str = "") -> Permissions:
        # The judge sees globs redacted, like commands, and a placeholder must not read as a set of characters.
        allow = tuple(glob.replace(PLACEHOLDER, f"[[]{PLACEHOLDER[1:]}") for glob in self.allow)
        return Permissions("all" if self.approves_all else self.approve, allow, workspace)

    def as_in_a_run(self) -> "Settings":
        """The settings by which a live run judges.

        With a `verify` command guard has evidence of its own, so the agent's claims need no gate.
        """
        return self._replace(gate=self.gate and not self.verify)
