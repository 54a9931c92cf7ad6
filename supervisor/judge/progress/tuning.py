"""The detectors' thresholds. For every number, larger is more lenient."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple


class Tuning(NamedTuple):
    max_repeats: int = 3
    max_near_duplicates: int = 4
    max_noisy_repeats: int = 10
    max_no_ops: int = 7
    max_no_gain_calls: int = 6
    max_rereads: int = 5
    max_same_errors: int = 4
    max_failures: int = 8
    max_churn_rounds: int = 4
    max_reverts: int = 2
    max_busy_polls: int = 12
    max_polls_per_minute: float = 6.0
    max_wait_minutes: float = 60.0
    max_calls_per_minute: int = 0
    max_calls_without_progress: int = 20
    max_exploring_calls: int = 60
    block_stalls: bool = False
    max_text_repeats: int = 20
    max_step_characters: int = 1_000_000
    max_steps_without_call: int = 12
    max_thinking_characters: int = 20_000
    max_idle_compactions: int = 3
    context_fill_percent: int = 85
    anchor_every_calls: int = 100
    max_subagent_depth: int = 2
    max_concurrent_subagents: int = 12
    max_subagents: int = 40
    steer_gap_calls: int = 10
    max_refusals: int = 5
    steer_on_alerts: bool = False
    exempt_tools: tuple[str, ...] = ()
    exempt_patterns: tuple[str, ...] = ()
    disabled_detectors: tuple[str, ...] = ()
    tool_kinds: Mapping[str, str] = MappingProxyType({})
    max_plan_rewrites: int = 10
    max_probes: int = 10
    max_history_calls: int = 7
    max_failed_installs: int = 6
    max_empty_searches: int = 8
    max_guesses: int = 5
    max_relapses: int = 3
    max_failing_rounds: int = 5
    max_rehearsals: int = 8
    max_fruitless_calls: int = 16
    max_wandering_steers: int = 3
    stop_wandering: bool = False


PROFILES: dict[str, Tuning] = {
    "balanced": Tuning(),
    "strict": Tuning(
        max_repeats=2,
        max_near_duplicates=3,
        max_noisy_repeats=6,
        max_no_ops=4,
        max_no_gain_calls=5,
        max_rereads=4,
        max_same_errors=3,
        max_failures=6,
        max_churn_rounds=3,
        max_busy_polls=6,
        max_wait_minutes=30.0,
        max_calls_without_progress=12,
        max_exploring_calls=40,
        block_stalls=True,
        steer_on_alerts=True,
        max_steps_without_call=10,
        anchor_every_calls=50,
        max_subagent_depth=1,
        max_concurrent_subagents=6,
        max_subagents=20,
        max_plan_rewrites=8,
        stop_wandering=True,
    ),
    "chill": Tuning(
        max_repeats=5,
        max_near_duplicates=7,
        max_noisy_repeats=20,
        max_no_ops=12,
        max_no_gain_calls=12,
        max_rereads=10,
        max_same_errors=7,
        max_failures=14,
        max_churn_rounds=7,
        max_reverts=4,
        max_busy_polls=30,
        max_polls_per_minute=12.0,
        max_wait_minutes=240.0,
        max_calls_without_progress=40,
        max_exploring_calls=150,
        max_text_repeats=50,
        max_steps_without_call=24,
        max_thinking_characters=60_000,
        max_idle_compactions=5,
        anchor_every_calls=200,
        max_subagent_depth=3,
        max_concurrent_subagents=24,
        max_subagents=100,
        steer_gap_calls=20,
        max_plan_rewrites=20,
        max_probes=20,
        max_history_calls=14,
        max_failed_installs=12,
        max_empty_searches=16,
        max_guesses=10,
        max_relapses=6,
        max_failing_rounds=10,
        max_rehearsals=16,
        max_fruitless_calls=32,
    ),
}

ABOUT: dict[str, str] = {
    "max_repeats": "Runs of one call, or rounds of a cycle, with the same result; the next is blocked",
    "max_near_duplicates": "The same, for calls that differ only in case, spacing, punctuation or order",
    "max_noisy_repeats": "Unbroken runs of one call whose output changes only in its numbers",
    "max_no_ops": "Commands in a row that do nothing, such as `true` or a literal `echo`",
    "max_no_gain_calls": "Calls in a row that bring nothing new before a steer; a call tried before is then blocked",
    "max_rereads": "Reads in a row of lines already seen before a steer; at twice as many they are blocked",
    "max_same_errors": "Attempts that end in one error; the next like them is blocked",
    "max_failures": "Failed calls in a row, or stale ones among failures, after which a call tried before is blocked",
    "max_churn_rounds": "Rounds of edit and run that end in one error before a steer; a like edit is then blocked",
    "max_reverts": "Edits that take a file back to an earlier state; the next is blocked",
    "max_busy_polls": "Unpaced polls that find nothing new; the next is blocked",
    "max_polls_per_minute": "Polling at this rate or slower is paced",
    "max_wait_minutes": "Minutes of polling that finds nothing new; further polls are blocked",
    "max_calls_per_minute": "Calls in one minute before a steer; 0 means off",
    "max_calls_without_progress": "Calls with no change and no new information before a steer",
    "max_exploring_calls": "Reads and searches with nothing else between before a steer",
    "block_stalls": "Block as well as steer, at twice max_calls_without_progress or max_exploring_calls",
    "max_text_repeats": "Times that one passage may repeat back to back within a step; then the run stops",
    "max_step_characters": "Characters of text and reasoning in one step; then the run stops",
    "max_steps_without_call": "Model steps in a row with no tool call; then the run stops",
    "max_thinking_characters": "Characters of reasoning, with under a tenth as much output, before a steer",
    "max_idle_compactions": "Compactions in a row with nothing new read or changed; the last stops the run",
    "context_fill_percent": "Steer a wrap-up at this share of the point where the agent compacts",
    "anchor_every_calls": "Repeat the task after this many calls; 0 means off, except after a compaction",
    "max_subagent_depth": "Levels of subagents below the main agent",
    "max_concurrent_subagents": "Subagents at work at once",
    "max_subagents": "Subagents in one run",
    "steer_gap_calls": "Calls between two steers from one detector",
    "max_refusals": "The loop refusal, counted since the last progress, that stops the run",
    "steer_on_alerts": "Tell the agent when an alert rule matches, or ask the user where the agent can",
    "exempt_tools": "Tool names, or globs, that detectors leave alone",
    "exempt_patterns": "Regular expressions; detectors leave alone a call whose command or arguments match",
    "disabled_detectors": "Names of detectors to switch off",
    "tool_kinds": "Tool name to kind: shell, read, search, edit, web, wait, subagent, plan, question or other",
    "max_plan_rewrites": "Updates in a row of a plan or to-do list that finish no item; the next is blocked",
    "max_probes": "Throwaway probes, with no change to the source, before a steer",
    "max_history_calls": "Looks into git's history, among twice as many calls, before a steer",
    "max_failed_installs": "Installs that fail or do not help before a steer",
    "max_empty_searches": "Searches that find nothing, among twice as many calls, before a steer",
    "max_guesses": "Errors that differ only in the name that was tried before a steer",
    "max_relapses": "Mended failures that come back before a steer",
    "max_failing_rounds": "Rounds of changes to the source, or to tests alone, that mend no failure before a steer",
    "max_rehearsals": "Reruns and probes of a change that has passed its checks before a steer",
    "max_fruitless_calls": "Probes, reruns, failures and the like, with no change to the source, before a steer",
    "max_wandering_steers": "Steers in one stretch of wandering after which it counts as unheeded",
    "stop_wandering": "End the run as `loop` when it wanders on after max_wandering_steers",
}

MINIMUM: dict[str, float] = {
    **{name: 2 for name, default in Tuning._field_defaults.items() if type(default) in (int, float)},
    "max_reverts": 1,
    "max_polls_per_minute": 0.1,
    "max_wait_minutes": 0.01,
    "max_calls_per_minute": 0,
    "max_text_repeats": 5,
    "max_step_characters": 1000,
    "max_thinking_characters": 100,
    "context_fill_percent": 10,
    "anchor_every_calls": 0,
    "max_subagent_depth": 1,
    "max_concurrent_subagents": 1,
    "max_subagents": 1,
    "steer_gap_calls": 1,
    "max_refusals": 1,
    "max_wandering_steers": 1,
}
