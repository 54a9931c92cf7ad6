"""Inside a GitHub workflow: outputs, the job summary and annotations, and a log that obeys no agent."""

from __future__ import annotations

import io
import json
import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from guardrun.drivers.common.shapes import Json, count, number, obj, objs, text
from guardrun.reports import folders
from guardrun.reports.plain import printable
from guardrun.reports.render import summary

_RUNNER_FILES = ("GITHUB_OUTPUT", "GITHUB_ENV", "GITHUB_PATH", "GITHUB_STATE", "GITHUB_STEP_SUMMARY")
_MAX_OUTPUT = 100_000  # Bytes. A later step must be able to take it as a variable, which Linux ends at 128 KiB.
_MAX_ANNOTATIONS = 10  # Of one level. A step shows no more.


def is_active(env: Mapping[str, str]) -> bool:
    return bool(env.get("GITHUB_ACTIONS"))


def agent_environment(env: Mapping[str, str]) -> dict[str, str]:
    """Without an action's inputs, or the names of the files through which a step changes later steps."""
    hidden = {name for name in env if name in _RUNNER_FILES or name.startswith("INPUT_")} if is_active(env) else ()
    return {name: value for name, value in env.items() if name not in hidden}


def log_safe(content: str) -> str:
    """The runner obeys `::name` at a line's start and `##[name]` anywhere, so in a workflow both get a space."""
    if not is_active(os.environ):
        return content
    return re.sub(r"(?m)^((?:[^\S\n]|[^ -~\w\s])*):(?=:)", r"\1: ", content).replace("##[", "## [")


def log_safe_json(document: str) -> str:
    """The same value, spelled so that `log_safe` has nothing to change."""
    return document.replace("##[", "##\\u005b") if is_active(os.environ) else document


class _SafeStream(io.TextIOWrapper):
    def write(self, content: str) -> int:
        super().write(log_safe(content))
        return len(content)


def protect_log() -> None:
    """From now on, nothing that is printed can be a workflow command."""
    for name in ("stdout", "stderr"):
        if is_active(os.environ) and type(stream := getattr(sys, name)) is io.TextIOWrapper:
            stream.flush()
            buffer = open(stream.fileno(), "wb", closefd=False)  # noqa: SIM115
            setattr(sys, name, _SafeStream(buffer, stream.encoding, "replace", line_buffering=True))


def publish(report: Json, folder: Path | None, env: Mapping[str, str]) -> str:
    """Set the step's outputs and summary, and return the commands to print. `folder` is None if the run has none."""
    if not is_active(env):
        return ""
    from guardrun.reports.render.markdown import job_summary

    return write_step_files(outputs(report, folder), job_summary(report), _annotations(report), env)


def write_step_files(values: Mapping[str, str], markdown: str, commands: list[str], env: Mapping[str, str]) -> str:
    """Returns the commands to print, after a warning for each file that cannot be written."""
    files = {"GITHUB_OUTPUT": _assignments(values), "GITHUB_STEP_SUMMARY": markdown + "\n"}
    for variable, content in files.items():
        try:
            if env.get(variable):
                with open(env[variable], "a", encoding="utf-8", errors="replace") as file:
                    file.write(content)
        except OSError as error:
            commands.insert(0, command("warning", "guard", f"{variable} cannot be written: {error.strerror}."))
    return "".join(commands)


def outputs(report: Json, folder: Path | None) -> dict[str, str]:
    usage, interventions = obj(report.get("usage")), objs(report.get("interventions"))
    cost, answer = number(usage.get("cost_usd")), printable(text(report.get("final_message")))
    structured = report.get("structured_output")
    paths = {"report-path": folders.REPORT, "log-path": folders.EVENTS}
    paths["summary-path"] = folders.summary_in(folder).name if folder else folders.SUMMARY
    values = {
        "conclusion": "success" if report.get("exit_code") == 0 else "failure",
        "end-reason": report.get("end_reason"),
        "exit-code": report.get("exit_code"),
        "blocks": sum(item.get("action") == "block" and item.get("enforced", True) for item in interventions),
        "steps": count(report.get("steps")),
        **{name.replace("_", "-"): usage.get(name) for name in summary.TOKEN_FIELDS},
        "total-tokens": summary.total_tokens(report),
        "cost-usd": None if cost is None else f"{cost:.6f}",
        "final-message": answer.encode()[:_MAX_OUTPUT].decode(errors="ignore"),
        "structured-output": None if structured is None else json.dumps(structured, separators=(",", ":")),
        "branch": obj(report.get("git")).get("branch") if report.get("checkout") else None,
        "session-id": report.get("session_id"),
        **{key: folder / name if folder and (folder / name).exists() else None for key, name in paths.items()},
    }
    return {name: "" if value is None else str(value) for name, value in values.items()}


def _assignments(values: Mapping[str, str]) -> str:
    delimiter = f"guard-{os.urandom(16).hex()}"  # Made after the agent has gone, so no text of its can hold it.
    return "".join(f"{name}<<{delimiter}\n{value}\n{delimiter}\n" for name, value in values.items())


def _annotations(report: Json) -> list[str]:
    failure = command("error", f"guard: {summary.outcome(report)}", summary.detail(report))
    return [failure] * (report.get("exit_code") != 0) + [
        command("warning" if group.refused else "notice", f"guard: {group.detector} ({group.counts})", group.message)
        for group in summary.by_detector(report)[:_MAX_ANNOTATIONS]
    ]


def command(level: str, title: str, message: str) -> str:
    def escaped(content: str, marks: str) -> str:
        return re.sub(f"[{marks}]", lambda found: f"%{ord(found[0]):02X}", content.replace("##[", "## ["))

    in_message = "%\r\n"
    return f"::{level} title={escaped(title, in_message + ':,')}::{escaped(message, in_message)}\n"
