"""`guard check`."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from guardrun.drivers.common.shapes import Json
from guardrun.reports.endings import USAGE_ERROR, UsageError
from guardrun.reports.log.coverage import warning_of
from guardrun.reports.log.recording import latest_session
from guardrun.reports.log.stored import each_session_of, modified_at
from guardrun.reports.plain import counted, dollars, one_line, short_count
from guardrun.reports.render.summary import gist, total_tokens
from guardrun.reports.wandering import described, stretches_in
from guardrun.supervisor.cli.common import ConfigFile, Profile, load_config, print_json, run_index, warn
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.health.wording import finding_line
from guardrun.supervisor.recorded import rejudge

_SHOWN = 20
_WORTH_WORKERS = 4  # Files.


def check(
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE", help="Recordings, or runs by id. The default is this project's latest session."),
    ] = None,
    profile: Profile = None,
    config: ConfigFile = None,
    fail_under: Annotated[
        int | None,
        typer.Option(min=0, max=100, metavar="N", help="Exit 2 if a health score is under N, and not for blocks."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one line of JSON for each file.")] = False,
) -> int:
    """Judge recorded sessions, and score their health. Exits 2 if anything would have been blocked."""
    settings, code = load_config(config, {"profile": profile}).settings, 0
    named = map(recording_named, files or [latest_recording("check")])
    paths = [session for each in named for session in each_session_of(each)]
    for path, result in zip(paths, _assessed(paths, settings), strict=True):
        if isinstance(result, str):
            warn(result)
            code = USAGE_ERROR
            continue
        print_json(result, indent=None) if as_json else _show(result)
        if warning := warning_of(result["passed_over"]):
            warn(f"{path}: {warning}") if as_json else print(f"  {warning}")
        if result["passed_over"]["calls"] > result["calls"]:
            code = USAGE_ERROR
        score = result["health"]["score"] if result["health"] else None
        if fail_under is None:
            code = max(code, 2 if result["blocks"] else 0)
        elif (score or 0) < fail_under:
            warn(f"{path}: health is {'unknown' if score is None else score}, and --fail-under asks for {fail_under}.")
            code = max(code, 2)
    return code


def _assessed(paths: Sequence[Path], settings: Settings) -> Iterator[Json | str]:
    """A pipe, or anything else under /dev, can be read only by this process."""
    if len(paths) < _WORTH_WORKERS or any(path.is_fifo() or path.is_relative_to("/dev") for path in paths):
        return (_assessment(settings, path) for path in paths)
    from guardrun.supervisor.parallel import in_order

    return in_order(partial(_assessment_under, settings.values()), paths)


def _assessment_under(values: Json, path: Path) -> Json | str:
    return _assessment(Settings.of(values), path)


def _assessment(settings: Settings, path: Path) -> Json | str:
    """What `guard check` says of a file, or why it cannot be read."""
    try:
        return rejudge.assess(path, settings)
    except UsageError as error:
        return str(error)


def recording_named(name: Path) -> Path:
    """A path, or else a run by its id, as `guard replay` takes it."""
    with suppress(UsageError):
        return name if os.path.exists(name) else run_index().find(str(name))
    return name  # Opening it says what is wrong.


def latest_recording(command: str) -> Path:
    project = Path.cwd().resolve()
    own = next(
        (folder for folder, report in run_index().newest_first() if report.get("workspace") == str(project)), None
    )
    found = [path for path in (own, latest_session(project, os.environ)) if path]
    if not found:
        raise UsageError(f"no run or agent session was found for {project}. Name a recording: guard {command} FILE")
    return max(found, key=modified_at)


def _show(result: Json) -> None:
    interventions = result["interventions"]
    parts = [counted(result["calls"], "call")]
    if interventions:
        parts += [counted(result["steers"], "steer"), counted(result["blocks"], "block")]
    elif not result["passed_over"]["calls"]:
        parts.append("nothing to correct")
    if result["would_stop"]:
        parts.append("would have been stopped")
    if result["unreadable_lines"]:
        parts.append(f"{counted(result['unreadable_lines'], 'unreadable line')} skipped")
    print(f"{one_line(result['file'], 4096)} ({result['format']}): {', '.join(parts)}")
    for item in interventions[:_SHOWN]:
        where = "" if item["call_index"] is None else f"call {item['call_index']}"
        action = "stop" if item["stops"] else item["action"]
        start = f"  {where:<9} {action} ({item['detector']}) "
        room = max(shutil.get_terminal_size().columns - len(start), 40) if sys.stdout.isatty() else 300
        print(start + gist(item, room))
    if (more := result["steers"] + result["blocks"] - _SHOWN) > 0:
        print(f"  and {more:,} more. `guard replay` shows them all.")
    if wandered := described(stretches_in(result)):
        print(f"  wandered: {wandered}")
    if result["health"]:
        _show_health(result["health"], total_tokens(result), result["usage"]["cost_usd"])


def _show_health(health: Json, tokens: int | None, usd: float | None) -> None:
    used = (f"; {short_count(tokens)} tokens" if tokens else "") + (f", about {dollars(usd)}" if usd else "")
    print(f"  health {health['score']}, {health['status']}{used}")
    for finding in health["findings"]:
        print(f"    {finding_line(finding)}")
