"""What a run did to the workspace is told wherever its report is shown."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import jsonschema
import pytest

from guardrun.reports.checkpoint import Recap
from guardrun.reports.render import aftermath
from guardrun.reports.render.markdown import job_summary
from guardrun.reports.report import Report
from guardrun.supervisor import notify
from guardrun.supervisor.live.sinks.console import Console
from tests.support.bench import GUARD

CHECKOUT = Path(__file__).parents[2]
RELEASED = CHECKOUT / "tests/formats/1/run"
OLD = json.loads((RELEASED / "report.json").read_text())
UNDO = f"guard undo {OLD['run_id']}"
FULL = OLD | {
    "last_green_call": 0,
    "patch": {
        "status": "partial",
        "file": "changes.patch",
        "left_out": ["keys.py"],
        "reasons": {"keys.py": "a secret"},
    },
    "git": {"base": "a1", "head": "a1", "branch": "fix", "new_commits": {"fix": 2}},
    "journal": {
        "kept": True,
        "discarded": ["draft.md"],
        "lost": ["big.bin"],
        "shared_with": ["other-run"],
        "ignored_deleted": [".env"],
        "ignored_overwritten": ["app.db"],
        "unfollowed": ["samples"],
        "edited_between": ["both.py"],
    },
}
TOLD = ["#0", f"{UNDO} --to green", "draft.md", "big.bin", "keys.py (a secret)", "other-run", "2 new commits on fix"]
TOLD += ["deleted .env", "overwritten app.db", "samples", "both.py"]
HOSTILE = "\x1b[2J`\n# <img src=x> @everyone " + "&" * 5000


def labels(report):
    return [label for label, _ in aftermath.lines(report)]


def test_the_schema_describes_the_fields_and_does_not_demand_them():
    schema = json.loads((CHECKOUT / "docs/report.schema.json").read_text())
    fresh = {key: Report().as_json()[key] for key in FULL.keys() - OLD.keys()}
    assert all(key in schema["properties"] for key in fresh)
    for report in (OLD, FULL, OLD | fresh):
        jsonschema.validate(report, schema)


@pytest.mark.parametrize(
    "report", [OLD, Report().as_json(), OLD | {"journal": {"kept": True}}, {"journal": 1, "git": []}]
)
def test_nothing_is_said_where_there_is_nothing_to_say(report):
    assert aftermath.lines(report) == []
    assert "Workspace" not in job_summary(report) and "person" not in Recap().markdown(report)


def test_only_a_failed_or_died_run_with_a_journal_offers_the_way_back():
    assert "green" in labels(FULL | {"status": "died", "exit_code": None})
    assert "green" not in labels(FULL | {"status": "running", "exit_code": None})
    assert "green" not in labels(FULL | {"exit_code": 0})
    unkept = FULL | {"journal": FULL["journal"] | {"kept": False}}
    assert "discarded" in labels(unkept) and "guard undo" not in str(aftermath.lines(unkept))


def test_a_killed_run_points_to_its_diff_and_a_resumed_one_to_the_earlier_green():
    report = OLD | {"status": "died", "journal": {"kept": True, "inherits_green": True}}
    told = dict(aftermath.lines(report))
    assert f"`guard diff {OLD['run_id']}`" in told["changes"] and "before the run was resumed" in told["green"]


def test_every_form_tells_all_of_it(tmp_path):
    folder = shutil.copytree(RELEASED, tmp_path / "run")
    (folder / "report.json").write_text(json.dumps(FULL))

    def replay(*flags):
        return subprocess.check_output([GUARD, "replay", folder, *flags], env={"HOME": str(tmp_path)}, text=True)

    replay("--html", tmp_path / "page.html")
    forms = [
        replay(),
        replay("--markdown"),
        (tmp_path / "page.html").read_text(),
        Recap().markdown(FULL).partition("must not run these commands")[2],
        job_summary(FULL),
        notify.of_ending(FULL).text,
    ]
    assert [[words for words in TOLD if words not in form] for form in forms] == [[]] * len(forms)


@pytest.mark.parametrize("width", range(50, 120, 7))
def test_a_terminal_of_any_width_keeps_a_command_on_one_line(width, monkeypatch, capfd):
    monkeypatch.setattr(os, "isatty", lambda _: True)
    monkeypatch.setattr(os, "get_terminal_size", lambda _: os.terminal_size((width, 24)))
    Console({"NO_COLOR": "1"}, quiet=False).summary(FULL, None, 5)
    shown = capfd.readouterr().err
    assert f"`{UNDO} --to green`" in shown and f"`{UNDO}`" in shown
    assert all(words in " ".join(shown.split()) for words in TOLD)


def test_paths_stay_text_and_crowd_out_no_command():
    paths = [f"{index}{HOSTILE}" for index in range(100)]
    report = FULL | {
        "detail": "&" * 2000,
        "changed_files": paths,
        "patch": {"status": "none", "left_out": paths, "reasons": dict(zip(paths, paths, strict=True))},
        "git": {"new_commits": dict.fromkeys(paths, 1)},
        "journal": {"kept": True, "discarded": paths, "lost": paths, "shared_with": paths}
        | dict.fromkeys(("ignored_deleted", "ignored_overwritten", "unfollowed", "edited_between"), paths),
    }
    assert all(line.isprintable() and len(line) < 1000 for _, line in aftermath.lines(report))
    payload = notify.payload(notify.of_ending(report))
    for form in (payload["text"], payload["content"], job_summary(report), Recap().markdown(report)):
        assert f"`{UNDO} --to green`" in form and f"`{UNDO}`" in form
    for form in (job_summary(report | {"steps": 0}), Recap().markdown(report | {"changed_files": []})):
        assert " <img" not in form and " @everyone" not in form
