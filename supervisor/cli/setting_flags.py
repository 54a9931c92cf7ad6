"""The flags that set a run's settings, which `guard run` and `guard batch` both take."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import typer

from guardrun.drivers.registry import HARNESSES
from guardrun.reports.endings import UsageError
from guardrun.supervisor.cli.common import Profile
from guardrun.supervisor.config.keys import KEYS

_AGENT, _APPROVALS, _CAPS, _DONE, OUTPUT = "Agent", "Approvals", "Caps (0 lifts one)", "Done means done", "Output"
_CONFINEMENT, _BRANCH = "Confinement", "A branch of its own"

Flags = dict[str, object]  # By the name of the setting. None stands for a flag that was not given.


def option(panel: str, metavar: str | None, about: str, *names: str, offers: Sequence[str] = ()) -> Any:
    """A flag in one panel of the help. The shell completes its value from `offers`, or else as a file's name."""
    complete = (lambda: offers) if offers else None
    return typer.Option(
        *names, metavar=metavar, help=about, rich_help_panel=panel, show_default=False, autocompletion=complete
    )


def _settings(
    auto_resume: Annotated[int | None, typer.Option(metavar="N", help="Resume after a loop or stall, N times.")] = None,
    profile: Profile = None,
    observe: Annotated[
        bool, typer.Option("--observe", help="Only record what detectors and the gate would do.")
    ] = False,
    harness: Annotated[
        str | None, option(_AGENT, "|".join(HARNESSES), "The default is the only one on PATH.", offers=HARNESSES)
    ] = None,
    agent_path: Annotated[str | None, option(_AGENT, "PATH", "Its executable.")] = None,
    agent_arg: Annotated[list[str] | None, option(_AGENT, "ARG", "An argument to pass on. Repeatable.")] = None,
    model: Annotated[str | None, option(_AGENT, "NAME", "Its model.")] = None,
    fallback: Annotated[
        list[str] | None, option(_AGENT, "HARNESS[:MODEL]", "Takes the task over if the agent fails. Repeatable.")
    ] = None,
    wait_for_quota: Annotated[
        float | None, option(_AGENT, "MINUTES", "Wait this long at most for a spent quota to return.")
    ] = None,
    branch: Annotated[
        str | None, option(_BRANCH, "NAME|auto", "Work in a checkout of its own, and leave a new branch.")
    ] = None,
    setup: Annotated[str | None, option(_BRANCH, "CMD", "Prepares that checkout.")] = None,
    approve: Annotated[
        str | None,
        option(
            _APPROVALS,
            "LEVEL",
            "none (read-only, the default), edits, workspace (anything, confined) or all.",
            offers=KEYS["approve"].choices,
        ),
    ] = None,
    allow: Annotated[
        list[str] | None, option(_APPROVALS, "GLOB", "A shell command or a tool that may run. Repeatable.")
    ] = None,
    yolo: Annotated[bool, option(_APPROVALS, None, "The same as --approve all: not confined.", "--yolo")] = False,
    confine: Annotated[bool, option(_CONFINEMENT, None, "Confine it, whatever is approved.", "--confine")] = False,
    writable: Annotated[
        list[str] | None, option(_CONFINEMENT, "PATH", "Another path that it may write. Repeatable.")
    ] = None,
    hide: Annotated[list[str] | None, option(_CONFINEMENT, "PATH", "A path that it cannot read. Repeatable.")] = None,
    pass_env: Annotated[
        list[str] | None, option(_CONFINEMENT, "NAME", "A secret variable that it gets. Repeatable.")
    ] = None,
    mode: Annotated[
        str | None, option(_APPROVALS, "NAME", "Where it may write: free, implement, test, docs, explore or review.")
    ] = None,
    max_steps: Annotated[int | None, option(_CAPS, "N", "Model requests. The default is 200.")] = None,
    max_minutes: Annotated[float | None, option(_CAPS, "M", "Wall time. The default is 30.")] = None,
    max_tokens: Annotated[int | None, option(_CAPS, "N", "Input, output and cache tokens together.")] = None,
    max_cost: Annotated[float | None, option(_CAPS, "USD", "Reported by the agent, or else estimated.")] = None,
    max_memory: Annotated[int | None, option(_CAPS, "MB", "For the whole process tree.")] = None,
    stall_minutes: Annotated[float | None, option(_CAPS, "M", "Silence from the model. The default is 10.")] = None,
    tool_minutes: Annotated[float | None, option(_CAPS, "M", "One tool call. The default is 60.")] = None,
    verify: Annotated[str | None, option(_DONE, "CMD", "A check that guard runs when the agent is done.")] = None,
    baseline: Annotated[bool, option(_DONE, None, "Run --verify before the agent too.", "--baseline")] = False,
    if_failing: Annotated[
        bool, option(_DONE, None, "As --baseline, and finish at once if it passes.", "--if-failing")
    ] = False,
    protect_tests: Annotated[
        bool, option(_DONE, None, "--verify must also pass with the original tests.", "--protect-tests")
    ] = False,
    protect: Annotated[list[str] | None, option(_DONE, "GLOB", "Paths that must not change. Repeatable.")] = None,
    require_change: Annotated[bool, option(_DONE, None, "Fail if no file changed.", "--require-change")] = False,
    no_briefing: Annotated[
        bool, option(_AGENT, None, "Do not tell it what it will be held to.", "--no-briefing")
    ] = False,
    output_schema: Annotated[str | None, option(OUTPUT, "FILE", "A JSON Schema that the answer must fit.")] = None,
    label: Annotated[str | None, option(OUTPUT, "TEXT", "To find the run by, in `guard runs`.")] = None,
) -> Flags:
    if yolo and approve not in (None, "all"):
        raise UsageError(f"--yolo means --approve all, which contradicts --approve {approve}. Give one of them.")
    return {
        "harness": harness,
        "agent_path": agent_path,
        "agent_args": agent_arg or None,
        "model": model,
        "fallback": fallback or None,
        "wait_for_quota": wait_for_quota,
        "branch": branch,
        "setup": setup,
        "label": label,
        "approve": "all" if yolo else approve,
        "allow": allow or None,
        "confine": confine or None,
        "writable": writable or None,
        "hide": hide or None,
        "pass_env": pass_env or None,
        "mode": mode,
        "lock_mode": None if mode is None else True,
        "max_steps": max_steps,
        "max_minutes": max_minutes,
        "max_tokens": max_tokens,
        "max_cost": max_cost,
        "max_memory": max_memory,
        "stall_minutes": stall_minutes,
        "tool_minutes": tool_minutes,
        "verify": verify,
        "protect": protect or None,
        "require_change": require_change or None,
        "baseline": baseline or None,
        "if_failing": if_failing or None,
        "protect_tests": protect_tests or None,
        "output_schema": output_schema,
        "briefing": False if no_briefing else None,
        "auto_resume": auto_resume,
        "profile": profile,
        "observe": observe or None,
    }


def with_setting_flags(command: Callable[..., int]) -> Callable[..., int]:
    """Offer these flags in the place of the command's parameter `flags`, which gets what they set."""
    shared = inspect.signature(_settings, eval_str=True).parameters

    @functools.wraps(command)
    def with_flags(**given: Any) -> int:
        flags = _settings(**{name: given.pop(name) for name in shared})
        return command(flags=flags, **given)

    parameters = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for own in inspect.signature(command, eval_str=True).parameters.values()
        for parameter in (shared.values() if own.name == "flags" else [own])
    ]
    with_flags.__dict__["__signature__"] = inspect.Signature(parameters)
    with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_flags
