"""`guard runs`: its filters, its JSON, and its table at any width."""

import json
import time

import pytest
from rich.cells import cell_len

from guardrun.reports.render.listing import run_table, table_row
from guardrun.reports.report import timestamp
from tests.support.hooks import state_folder

FINISHED = {"status": "ended", "end_reason": "finished", "exit_code": 0}
REPORTS = {
    "a": FINISHED
    | {
        "launches": [{"harness": "codex"}],
        "label": "night [1]",
        "git": {"branch": "guard/dates"},
        "usage": {"cost_usd": 1.5},
    },
    "b": {"status": "ended", "end_reason": "loop", "exit_code": 2, "label": "night 2", "workspace": "/src/shop/web"},
    "c": {"status": "running", "harness": {"name": "codex"}, "workspace": "/src/shop"},
    "d": FINISHED | {"started_at": "2020-01-01T00:00:00Z", "workspace": "/src/shopping", "git": 7, "label": []},
}


@pytest.fixture
def stored(guard):
    for name, report in REPORTS.items():
        (folder := state_folder() / "runs" / name).mkdir(parents=True)
        (folder / "report.json").write_text(json.dumps({"run_id": name, "started_at": timestamp(time.time())} | report))
    return guard


@pytest.mark.parametrize(
    ("flags", "listed"),
    [
        ((), "dcba"),
        (("--label", "night*"), "ba"),
        (("--label", "night [1]"), "a"),
        (("--label", "night"), ""),
        (("--label", "night*", "-n", "1"), "b"),
        (("--branch", "guard/*"), "a"),
        (("--workspace", "/src/shop/"), "cb"),
        (("--harness", "codex"), "ca"),
        (("--harness", "Codex"), "ca"),
        (("--status", "failed"), "cb"),
        (("--status", "Failed"), "cb"),
        (("--status", "loop", "--status", "finished"), "dba"),
        (("--status", "running"), ""),
        (("--status", "finished", "--days", "0.5"), "a"),
    ],
)
def test_filters(stored, flags, listed):
    assert "".join(run["run_id"] for run in json.loads(stored("runs", "--json", *flags).out)) == listed


def test_what_is_listed(stored):
    [run] = json.loads(stored("runs", "--json", "--branch", "guard/dates").out)
    assert (run["label"], run["branch"], run["cost_usd"]) == ("night [1]", "guard/dates", 1.5)
    assert all(words in stored("runs").out for words in ("night [1]", "guard/dates", "$1.50", "/src/shop/web"))
    assert stored("runs", "--label", "none").out.startswith("No run matches")
    assert stored("runs", "--status", "lop").code == 64


@pytest.mark.parametrize(("width", "lines"), [(80, 4), (120, 4), (250, 2)])
def test_the_table_fits_and_keeps_what_tells_runs_apart(width, lines):
    report = {
        "run_id": "20260101-000000-abcdef",
        "end_reason": "protected_changed",
        "harness": {"name": "claude"},
        "usage": {"input_tokens": 123456, "cost_usd": 0.0703},
        "label": "夜間\x1b[2J" * 10,
        "git": {"branch": "guard/a-rather-long-branch-17"},
        "workspace": "/home/someone/src/a/deep/folder/shop",
        "task": "Fix the dates. " * 30,
    }
    table = list(run_table([table_row(report, str)], width, coloured=False))
    assert len(table) == lines and max(map(cell_len, table)) <= width and "[2J" not in str(table)
    for words in (report["run_id"], "protected_changed", "$0.0703", "夜間", "branch-17", "/shop", "Fix the dates."):
        assert words in "".join(table)
