"""The GitHub Action's entry. It turns the inputs into flags, gets the agent ready, and becomes `guard run`."""

from __future__ import annotations

import os
import shlex
import shutil
import signal
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from guardrun.drivers.registry import DEFAULT_HARNESS, SPECS
from guardrun.drivers.spec import AgentSpec
from guardrun.reports.endings import Ending, EndReason, UsageError
from guardrun.reports.render import workflow
from guardrun.supervisor import provision
from guardrun.supervisor.cli.common import warn
from guardrun.supervisor.config import layers
from guardrun.supervisor.config.fallbacks import fallback_named
from guardrun.supervisor.config.values import checked, key_named, truth
from guardrun.supervisor.live.process import preflight
from guardrun.supervisor.live.unstarted import tell_workflow

_PREFIX = "INPUT_"
_SAME_AS_FLAGS = (
    *("prompt-file", "model", "approve", "config", "verify", "profile", "mode", "auto-resume", "output-schema"),
    *("max-steps", "max-minutes", "max-tokens", "max-cost", "branch", "setup", "wait-for-quota", "label"),
)
_LISTS = ("allow", "protect", "writable", "hide", "pass-env", "fallback")
_SWITCHES = ("yolo", "confine", "baseline", "if-failing", "protect-tests", "no-briefing")


class Unready(Exception):
    """The agent cannot work on this runner."""


def main() -> int:
    workflow.protect_log()
    inputs = {
        name.removeprefix(_PREFIX).lower().replace("_", "-"): os.environ.pop(name).strip()
        for name in list(os.environ)
        if name.startswith(_PREFIX)
    }
    try:
        _become_guard({name: value for name, value in inputs.items() if value})
    except UsageError as error:
        ending = Ending(EndReason.BAD_USAGE, str(error))
    except (provision.InstallFailed, Unready) as error:
        ending = Ending(EndReason.AGENT_UNAVAILABLE, str(error))
    except KeyboardInterrupt:
        ending = Ending(EndReason.INTERRUPTED, "guard received SIGINT.", signal=signal.SIGINT)
    warn(ending.detail)
    tell_workflow(ending)
    return ending.exit_code


def _become_guard(inputs: Mapping[str, str]) -> None:
    if ("prompt" in inputs) == ("prompt-file" in inputs):
        raise UsageError("give the task once: as the input `prompt`, or as `prompt-file`.")
    try:
        agent_args = shlex.split(inputs.get("agent-args", ""))
    except ValueError as error:
        raise UsageError(f"agent-args: {error}. Quote it as for a shell.") from None
    switches = {
        name: truth(inputs.get(name, "false"), name) for name in (*_SWITCHES, "fix-sandbox", "upload-artifacts")
    }
    flags = [
        *(f"--{name}={inputs[name]}" for name in _SAME_AS_FLAGS if name in inputs),
        *(f"--{name}={item}" for name in _LISTS for item in checked(key_named(name, name), inputs.get(name, ""), name)),
        *(f"--agent-arg={argument}" for argument in agent_args),
        *(f"--{name}" for name in _SWITCHES if switches[name]),
    ]
    scratch = Path(tempfile.mkdtemp(prefix="guard-", dir=os.environ.get("RUNNER_TEMP")))
    flags += [*_agent_flags(inputs, agent_args, scratch, switches), f"--out={scratch / 'run'}"]
    if "prompt" in inputs:  # On stdin, so that it is in no process's arguments or environment.
        with tempfile.TemporaryFile(dir=scratch) as file:
            file.write(os.fsencode(inputs["prompt"]))
            file.seek(0)
            os.dup2(file.fileno(), 0)
        flags.append("--prompt-file=-")
    guard = [sys.executable, "-I", "-m", "guardrun.supervisor.cli.main"]
    os.execv(sys.executable, [*guard, "run", f"--cwd={inputs.get('working-directory', '.')}", *flags])


def _agent_flags(
    inputs: Mapping[str, str], agent_args: list[str], scratch: Path, switches: Mapping[str, bool]
) -> list[str]:
    if "agent-path" in inputs and "agent-version" in inputs:
        raise UsageError("agent-path names an agent that is installed already. Leave out it or agent-version.")
    workspace, config = Path(inputs.get("working-directory", ".")).absolute(), inputs.get("config")
    if not workspace.is_dir():
        raise UsageError(f"working-directory: {workspace} is not a folder. Check the repository out first.")
    chosen = {
        "harness": inputs.get("harness"),
        "agent_path": inputs.get("agent-path"),
        "agent_args": agent_args or None,
        "approve": "all" if switches["yolo"] else inputs.get("approve"),
        "confine": switches["confine"] or None,
        "fallback": inputs.get("fallback"),
    }
    settings = layers.load(workspace, os.environ, Path(config) if config else None, chosen).settings
    harness, path = settings.harness.lower(), settings.agent_path
    fallbacks = dict.fromkeys(fallback_named(name).harness for name in settings.fallback)
    if not path:
        harness = harness or DEFAULT_HARNESS
        path = str(provision.install(harness, inputs.get("agent-version", ""), scratch / "agent"))
    if (spec := SPECS.get(harness or Path(path).name)) and shutil.which(path) and not settings.is_confined:
        _check_sandbox(spec, path, settings.agent_args, switches["fix-sandbox"])
    for other in (name for name in fallbacks if name != (harness or Path(path).name)):
        # Whoever brings their own first agent may have brought the others too.
        found = (settings.agent_path and shutil.which(other)) or _installed_on_path(other, scratch)
        if not settings.is_confined:
            _check_sandbox(SPECS[other], found, (), switches["fix-sandbox"])
    return [f"--harness={harness}", f"--agent-path={path}"]


def _installed_on_path(harness: str, scratch: Path) -> str:
    executable = provision.install(harness, "", scratch / harness)
    os.environ["PATH"] = os.pathsep.join([str(executable.parent), os.environ.get("PATH", os.defpath)])
    return str(executable)


def _check_sandbox(spec: AgentSpec, executable: str, agent_args: tuple[str, ...], may_repair: bool) -> None:
    if (trial := spec.preflight()) is None:
        return
    env, fix = workflow.agent_environment(os.environ), shlex.join(trial.repair)
    cause = f"On {trial.seen_on} the cause is {trial.cause}."
    remedy = f"{cause} Set `fix-sandbox: true`, or run `{fix}` in an earlier step."
    fault = preflight.fault(trial, executable, agent_args, env)
    if fault and may_repair:
        warn(f"{spec.title}'s sandbox cannot start, so fix-sandbox runs `{fix}`.")
        failure = preflight.repair(trial, env) or f"{trial.cause} is not the cause"
        remedy = f"fix-sandbox did not help ({failure})."
        fault = preflight.fault(trial, executable, agent_args, env)
    if fault:
        raise Unready(
            f"{spec.title}'s sandbox cannot start on this runner. {remedy} Where the job is isolated already,"
            f" `agent-args: {trial.way_round}` runs without it. {spec.title} said: {fault}"
        )


if __name__ == "__main__":
    sys.exit(main())
