"""The rows of the overhead benchmark: measuring them, and showing the result."""

from __future__ import annotations

import contextlib
import os
import platform
import re
import subprocess
import tempfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from guardrun.drivers.common.shapes import Json
from guardrun.reports.plain import one_line
from guardrun.supervisor.bench.columns import aligned
from guardrun.supervisor.bench.overhead import batches, checking, deciding, footprint, hooks, runs, streams, workspaces
from guardrun.supervisor.bench.overhead.figures import Figure, Setup, Skipped

SCHEMA_VERSION = 1
ROWS: dict[str, Callable[[Setup], list[Figure]]] = {
    "calls": runs.tool_calls,
    "many-files": workspaces.many_files,
    "huge-file": workspaces.huge_file,
    "term": workspaces.terminated,
    "start-up": runs.start_up,
    "confinement": runs.confinement,
    "relay": hooks.relay,
    "hook": hooks.installed_hook,
    "decide": deciding.on_corpus,
    "decide-late": deciding.late_in_a_session,
    "stream": streams.framing,
    "check": checking.long_transcript,
    "check-many": checking.many_files,
    "replay": checking.long_replay,
    "memory": footprint.live_run,
    "batch": batches.many_tasks,
}


def measure(name: str, peers: Path | None, corpus: Path | None, *, quick: bool) -> Json:
    """Measure one row. A failure goes into the row, so that the others are still measured."""
    row: Json = {"name": name, "figures": [], "skipped": None, "error": None}
    with tempfile.TemporaryDirectory(prefix="guard-bench-") as scratch:
        try:
            figures = ROWS[name](Setup(Path(scratch), peers, corpus, quick))
        except Skipped as reason:
            return row | {"skipped": str(reason)}
        except subprocess.CalledProcessError as error:
            said = one_line(os.fsdecode(error.stderr or b"")[-400:], 400)
            return row | {"error": f"a program that it measures exited with status {error.returncode}. {said}".strip()}
        except (RuntimeError, OSError) as error:
            return row | {"error": str(error)}
    judged = [figure._asdict() | {"ratio": figure.ratio, "met": None if quick else figure.is_met} for figure in figures]
    return row | {"figures": judged}


def conditions() -> Json:
    """The machine and guard's version. Ask before measuring, while the load is still that of other work."""
    machine = {
        "processor": _processor(),
        "cores": os.cpu_count(),
        "system": platform.system(),
        "python": platform.python_version(),
        "load": round(os.getloadavg()[0], 1),
    }
    return {"schema_version": SCHEMA_VERSION, "guard_version": version("guardrun"), "machine": machine}


def falls_short(result: Json) -> bool:
    return any(row["error"] or any(figure["met"] is False for figure in row["figures"]) for row in result["rows"])


def table(result: Json) -> str:
    cells = [_cells(figure) for row in result["rows"] for figure in row["figures"]]
    lines = [aligned([["Work", "guard", "Beside", "Ratio", "Target", ""], *cells]), ""] if cells else []
    for row in result["rows"]:
        if row["skipped"]:
            lines.append(f"Skipped {row['name']}: {one_line(row['skipped'], 1000)}")
        if row["error"]:
            lines.append(f"Could not measure {row['name']}: {one_line(row['error'], 1000)}")
    machine = "{processor}, {cores} cores, {system}, Python {python}, load {load} at the start"
    return "\n".join([*lines, machine.format(**result["machine"])])


def _cells(figure: Json) -> list[str]:
    unit, is_ratio = figure["unit"], figure["ratio"] is not None
    return [
        figure["work"],
        _amount(figure["guard"], unit),
        f"{_amount(figure['other'], unit)}, {figure['beside']}" if is_ratio else "",
        f"{figure['ratio']:.2f}x" if is_ratio else "",
        f"{figure['bound']} {figure['target']:g}{'x' if is_ratio else f' {unit}'}",
        {True: "met", False: "MISSED", None: "not judged"}[figure["met"]],
    ]


def _amount(value: float, unit: str) -> str:
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:#.3g} {unit}"


def _processor() -> str:
    with contextlib.suppress(OSError):
        if found := re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE):
            return found[1]
    return platform.machine()
