"""Giving a batch's result to all who wait for it: its folder, the terminal, a workflow and the notifications."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from pathlib import Path

from guardrun.drivers.common.shapes import Json
from guardrun.reports import batch, folders
from guardrun.reports.endings import GUARD_ERROR
from guardrun.reports.plain import one_line
from guardrun.reports.render import batch as render
from guardrun.reports.render import batch_page, workflow
from guardrun.supervisor import notify
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.live.limits.ledger import TOTAL_FLAGS, amounts_in, is_used_up
from guardrun.supervisor.live.sinks.console import Outlet

PATIENCE = 3.0  # For a reader of guard's output that has stopped reading.


def tell(result: Json, out: Path, settings: Settings, env: Mapping[str, str], *, as_json: bool, quiet: bool) -> int:
    """Returns the exit code, which is not 0 unless the result is on disk."""
    failures = []
    try:
        batch.store(result, out)
        folders.write_atomically(out / batch.PAGE, batch_page.html(result).encode(errors="replace"))
    except OSError as error:
        failures.append(f"The result could not be written to {out}: {error.strerror}.")
        result = result | {"exit_code": result["exit_code"] or GUARD_ERROR}
    commands = _publish(result, out, env)
    if as_json:
        _write(1, workflow.log_safe_json(json.dumps(result, indent=2)) + "\n")
    elif result["exit_code"] or not quiet:
        _write(1, _table(result, out, env))
    notice = notify.Notice("batch", render.outcome(result), render.notice(result))
    for name, send in notify.senders(settings.webhook_url, settings.desktop_notifications).items():
        if failure := send(notice):
            failures.append(f"The {name} failed: {failure}.")
    _write(2, "".join(f"guard: {one_line(failure, 1000)}\n" for failure in failures), commands)
    return int(result["exit_code"])


def _table(result: Json, out: Path, env: Mapping[str, str]) -> str:
    is_terminal = os.isatty(1) and env.get("TERM") != "dumb" and not workflow.is_active(env)
    width = os.get_terminal_size(1).columns if is_terminal else 0
    lines = render.table(result, width, coloured=is_terminal and not env.get("NO_COLOR"))
    lines += ["", render.headline(result), f"Page: {one_line(str(out / batch.PAGE), 4096)}"]
    if result["exit_code"] and result["shard"]:
        lines.append(f"To go on with what has not finished, run it again with --out {one_line(str(out), 4096)}")
        spent = amounts_in(result["usage"])
        flags = [TOTAL_FLAGS[name] for name, total in result["totals"].items() if is_used_up(total - spent[name])]
        lines += [f"That needs a higher {flag}, as earlier attempts count." for flag in flags]
    return "\n" * is_terminal + "\n".join(lines) + "\n"


def _publish(result: Json, out: Path, env: Mapping[str, str]) -> str:
    if not workflow.is_active(env):
        return ""
    outputs = {
        "conclusion": "failure" if result["exit_code"] else "success",
        "exit-code": str(result["exit_code"]),
        "batch-path": str(out / batch.RESULT),
        "branches": json.dumps([row["branch"] for row in result["tasks"] if row["exit_code"] == 0 and row["branch"]]),
    }
    failure = [workflow.command("error", "guard batch", render.headline(result))] if result["exit_code"] else []
    return workflow.write_step_files(outputs, render.job_summary(result), failure, env)


def _write(descriptor: int, content: str, commands: str = "") -> None:
    outlet = Outlet(descriptor)
    outlet.write(content)
    outlet.command(commands)
    outlet.close(PATIENCE)
