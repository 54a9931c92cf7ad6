"""Every configuration key: what it means, which values it takes, and how far a project file may move it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from guardrun.drivers.events import Kind
from guardrun.drivers.registry import DEFAULT_HARNESS, HARNESSES, SPECS, WITH_USAGE_ENDPOINT
from guardrun.supervisor.config import price_table
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.health.weights import WEIGHTS
from guardrun.supervisor.judge.access.modes.catalogue import BUILT_IN
from guardrun.supervisor.judge.access.rules.rule import ALERT, BLOCK, STOP
from guardrun.supervisor.judge.access.settings import FREE
from guardrun.supervisor.judge.judge import DETECTORS
from guardrun.supervisor.judge.progress.tuning import ABOUT, MINIMUM, PROFILES


class Project(Enum):
    """What a project file may do with a key. It comes with the repository, and the agent can write to it."""

    NOTHING = auto()
    LOWER = auto()
    SWITCH_ON = auto()
    TUNE = auto()
    SET = auto()
    NARROW = auto()  # Rules, prices and the mode, each in its own way.


class Key(NamedTuple):
    about: str
    project: Project = Project.NOTHING
    choices: tuple[str, ...] = ()  # Of the value, or of each item of a list or table.
    minimum: float = 0
    accumulates: bool = False  # Each layer adds to the list.
    maximum: float = 10**12
    counts_by: tuple[str, ...] = ()  # The keys of a table whose values are whole numbers.
    secret: bool = False  # Never logged or listed, and its variable does not reach the agent.


_PLANS = [plan for spec in SPECS.values() for plan in spec.plans]
_ENDPOINT_OWNERS = " or ".join(f"{spec.title}'s" for spec in WITH_USAGE_ENDPOINT.values())
_RUN_KEYS = {
    "harness": Key("The agent to run; empty means the only one on PATH"),
    "agent_path": Key("The agent's executable, if it is not on PATH"),
    "agent_args": Key("Extra arguments for the agent"),
    "model": Key("The model, by the agent's name for it"),
    "approve": Key(
        "What may run besides reading: none, edits, workspace (everything, confined) or all",
        choices=("none", "edits", "workspace", "all"),
    ),
    "allow": Key("Globs of shell commands, and names of tools, that may run"),
    "confine": Key("Have the kernel confine the run, whatever is approved", Project.SWITCH_ON),
    "writable": Key(
        "More paths that edits and a confined run may write; the write floor lifts there", accumulates=True
    ),
    "hide": Key("More paths that a confined run cannot read", Project.SET, accumulates=True),
    "pass_env": Key("Variables that a confined run gets, although they look like secrets", accumulates=True),
    "branch": Key("Work in a checkout of its own, and leave the result on this new branch; auto names one"),
    "setup": Key("A shell command that prepares that checkout"),
    "fallback": Key("Agents, as HARNESS or HARNESS:MODEL, that take the task over in turn when one fails"),
    "wait_for_quota": Key("Minutes that a run may wait for a spent quota to return", Project.LOWER),
    "label": Key("Text to find the run by, in `guard runs`"),
    "max_steps": Key("Model requests in a run; 0 lifts the cap", Project.LOWER),
    "max_minutes": Key("Wall time of a run; 0 lifts the cap", Project.LOWER),
    "max_tokens": Key("Input, output and cache tokens together; 0 lifts the cap", Project.LOWER),
    "max_cost": Key("US dollars; 0 lifts the cap", Project.LOWER),
    "prices": Key(f"US dollars for a million tokens, by model: {price_table.EXAMPLE}", Project.NARROW),
    "max_memory": Key("Megabytes for the agent and everything that it starts; 0 lifts the cap", Project.LOWER),
    "stall_minutes": Key("Silence from the model before the run ends as stalled; 0 lifts it", Project.LOWER),
    "tool_minutes": Key("Time for one tool call before the run ends as stalled; 0 lifts it", Project.LOWER),
    "retry_minutes": Key("Time that the agent may spend retrying a model request; 0 lifts it", Project.LOWER),
    "startup_seconds": Key("Time for the agent to start; 0 lifts it", Project.LOWER),
    "background_seconds": Key("Time that background commands, other than checks at work, get after the last answer"),
    "verify": Key("A shell command that guard runs itself when the agent is done"),
    "protect": Key("Globs of paths that must not change", Project.SET, accumulates=True),
    "gate": Key("Compare the agent's closing claims with what happened", Project.SWITCH_ON),
    "fail_incomplete": Key("Fail a run that changed files and left its own last check failing", Project.SWITCH_ON),
    "require_change": Key("Fail a run that changed no file, as no_work", Project.SWITCH_ON),
    "baseline": Key("Run the verify command before the agent too, and tell the agent the result"),
    "if_failing": Key("As baseline, and finish at once if it passes"),
    "protect_tests": Key("The verify command must also pass with the original tests put back", Project.SWITCH_ON),
    "output_schema": Key("A file with the JSON Schema that the agent's answer must fit"),
    "briefing": Key("Tell the agent what it will be held to, before its first step", Project.SWITCH_ON),
    "veto_url": Key("Base URL of an OpenAI-compatible endpoint that may dismiss a false alarm of the gate"),
    "veto_model": Key("The model that casts that vote"),
    "veto_key_env": Key("The environment variable that holds that endpoint's key"),
    "second_opinion": Key("Ask that endpoint whether a run's alerts are real risks; only advice"),
    "webhook_url": Key("A Slack, Discord or other webhook that is told of blocks, stops and endings", secret=True),
    "desktop_notifications": Key("Show blocks, stops and endings on the desktop"),
    "auto_resume": Key("Times to resume after a loop or a stall", Project.LOWER),
    "hook_gate": Key("The completion gate, in sessions with installed hooks", Project.SWITCH_ON),
    "budget_plan": Key(f"A plan whose limits to enforce: none, {', '.join(_PLANS)}", choices=("none", *_PLANS)),
    "budget_five_hour": Key(f"Requests in any 5 hours, by agent: {{{DEFAULT_HARNESS} = 200}}", counts_by=HARNESSES),
    "budget_weekly": Key(f"Requests in any 7 days, by agent: {{{DEFAULT_HARNESS} = 2000}}", counts_by=HARNESSES),
    "budget_harnesses": Key("Agents to hold to the figures that their provider reports", choices=HARNESSES),
    "budget_warn_percent": Key("Warn when this much of a window is used", minimum=1, maximum=100),
    "budget_reserve_percent": Key("The part of each window that subagents and runs leave to you", maximum=99),
    "budget_subagent_requests": Key("What a subagent is taken to cost, where its requests are not seen"),
    "budget_usage_url": Key(
        f"{_ENDPOINT_OWNERS} usage endpoint, for exact figures; empty means that it is never asked"
    ),
    "budget_usage_key_env": Key("The environment variable that holds that endpoint's key"),
    "health_weights": Key("Other weights for the parts of health: {efficiency = 10}", counts_by=tuple(WEIGHTS)),
    "health_required_files": Key("Globs of files that a session which edits must edit", Project.SET, accumulates=True),
    "journal_mb": Key("Megabytes of file content that a run's journal may keep", minimum=1),
    "retention_days": Key("Age at which `guard clean` deletes a run"),
    "profile": Key("Detector thresholds: balanced, strict or chill", Project.SET, tuple(PROFILES)),
    "observe": Key("Record what the detectors and the gate would do, and do none of it"),
    "rules": Key("Your own rules on commands and results", Project.NARROW, accumulates=True),
    "rule_severities": Key("Other severities for guard's rules, by id: off, audit, alert, block or stop"),
    "mode": Key("Where the agent may write: free, implement, test, docs, explore, review or your own", Project.NARROW),
    "lock_mode": Key("Do not let the agent change the mode; --mode implies it", Project.SWITCH_ON),
    "modes": Key('Your own modes: {web = {writable = ["web"], strategy = "Keep to the front end."}}'),
    "auto_explore": Key("Go to the mode explore after 3 failures in a row, and back after 20 calls"),
    "write_floor": Key("More globs that no mode may write; one that starts with ! lifts the floor", accumulates=True),
    "confine_writes": Key("Refuse writes outside the workspace and the temporary folders", Project.SWITCH_ON),
    "coach": Key("Give the agent occasional hints on how to work", Project.SWITCH_ON),
    "interceptors": Key("Shell commands for which a tool is preferred", accumulates=True),
}
_TUNING_CHOICES = {"disabled_detectors": tuple(DETECTORS), "tool_kinds": tuple(kind.value for kind in Kind)}

DEFAULTS: dict[str, Any] = Settings().values()


def _tuning_key(name: str) -> Key:
    if name in MINIMUM:
        return Key(ABOUT[name], Project.TUNE, minimum=MINIMUM[name])
    project = Project.SWITCH_ON if isinstance(DEFAULTS[name], bool) else Project.NOTHING
    return Key(ABOUT[name], project, _TUNING_CHOICES.get(name, ()))


KEYS = _RUN_KEYS | {name: _tuning_key(name) for name in ABOUT}


def without_secrets(values: dict[str, Any], placeholder: str = "") -> dict[str, Any]:
    return {name: placeholder if value and KEYS[name].secret else value for name, value in values.items()}


def is_looser_profile(one: str, other: str) -> bool:
    return PROFILES[one].max_repeats > PROFILES[other].max_repeats


def project_objection(name: str, value: Any, current: Any, *, is_chosen: bool = False) -> str | None:
    """Why a project file may not change this key from `current` to `value`, or None if it may.

    `is_chosen`: the user has set it, or has named a profile.
    """
    if value == current:
        return None
    match KEYS[name].project:
        case Project.NOTHING:
            return "a project file cannot set it. If you trust the file, name it with --config"
        case Project.SET if name == "profile" and is_looser_profile(value, current):
            return f"a project file cannot loosen your profile, {current}"
        case Project.TUNE if is_chosen and current and value > current:
            return f"a project file cannot loosen what you have chosen, which is {current:g}"
        case Project.SWITCH_ON if not value:
            return "a project file cannot switch it off"
        case Project.LOWER if _strictness(name, value) > _strictness(name, current):
            return f"a project file can only lower it, and it is {current:g}"
        case Project.TUNE if not value:
            return "a project file cannot switch it off"
        case Project.TUNE if current and value > (limit := max(current, _loosest(name))):
            return f"a project file can raise it to {limit:g} at most"
    return None


def project_share(
    name: str, value: Any, values: Mapping[str, Any], *, is_chosen: bool = False
) -> tuple[Any, list[str]]:
    """As much of a value as a project file may set, or None, and a sentence on each part that it may not."""
    if name == "rules":
        return _project_rules(value)
    if name == "prices":
        return price_table.project_prices(value, values[name])
    if name == "protect":  # As in .gitignore, a later `!` would take back what the user protects.
        lifting = [glob for glob in value if glob.lstrip("./ \t").startswith("!")]
        remarks = [f"protect {glob!r} is ignored, because a project file cannot lift a protection" for glob in lifting]
        return tuple(glob for glob in value if glob not in lifting), remarks
    if name == "mode" and values["mode"] not in (value, FREE) and (values["lock_mode"] or not _is_read_only(value)):
        return None, [f"mode is ignored, because a project file cannot loosen or unlock {values['mode']}"]
    objection = project_objection(name, value, values[name], is_chosen=is_chosen)
    return (None, [f"{name} is ignored, because {objection}"]) if objection else (value, [])


def _project_rules(rules: Sequence[dict[str, str]]) -> tuple[tuple[dict[str, str], ...], list[str]]:
    kept, remarks = [], []
    for rule in rules:
        if "regex" in rule:
            remarks.append(f"rule {rule['id']} is ignored, because a project file cannot name a regular expression")
        elif rule["severity"] in (BLOCK, STOP):
            remarks.append(f"rule {rule['id']} only alerts, because a project file cannot block")
            kept.append(rule | {"severity": ALERT})
        else:
            kept.append(rule)
    return tuple(kept), remarks


def _is_read_only(mode: str) -> bool:
    return mode in BUILT_IN and BUILT_IN[mode].read_only


def _strictness(name: str, value: float) -> float:
    return float("inf") if value == 0 and name not in ("auto_resume", "wait_for_quota") else value


def _loosest(name: str) -> float:
    """The highest threshold that a project may set.

    Any looser, and tuning a detector would be a way to switch it off.
    """
    return 95 if name.endswith("_percent") else 2 * float(getattr(PROFILES["chill"], name))
