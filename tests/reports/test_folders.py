"""In a folder given with `--out`, guard replaces its own files and none of the user's."""

import json
import os
import shutil
from pathlib import Path

import pytest

from guardrun.reports import folders
from guardrun.reports.endings import UsageError
from guardrun.reports.report import Patch, Report
from tests.support.suite import CHECK_STATUS, PROJECT

RELEASED = Path(__file__).parents[1] / "formats/1/run"
MINE = "diff --git a/mine.py b/mine.py\n"


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def store_report(folder, **fields):
    (folder / "report.json").write_text(json.dumps(Report(**fields).as_json()))


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(RELEASED, tmp_path / "out")


def test_the_files_of_a_released_run_are_replaced(released):
    assert folders.patch_in(released).name == "changes.patch"
    folders.prepare(released)
    assert contents(released) == {}


@pytest.mark.parametrize("name", ["checkpoint.md", "changes.patch"])
def test_a_file_that_the_user_put_in_place_of_guards_stays(released, name):
    (released / name).write_text(MINE)
    folders.prepare(released)
    assert contents(released) == {name: MINE}


@pytest.mark.parametrize("name", ["report.json", "events.jsonl"])
@pytest.mark.parametrize("content", ['{"schema_version": 1, "run_id": "mine"}\n', "[]", ""])
def test_a_report_or_log_of_the_users_is_a_usage_error_and_nothing_is_touched(released, name, content):
    (released / name).write_text(content)
    (released / name).chmod(0o644)
    before = contents(released)
    with pytest.raises(UsageError, match=f"{name} is not a file of guard's"):
        folders.prepare(released)
    assert contents(released) == before


def test_guard_takes_the_first_free_name_and_lists_only_those(tmp_path):
    (tmp_path / "checkpoint.md").symlink_to(RELEASED / "checkpoint.md")
    os.mkfifo(tmp_path / "guard-checkpoint.md")
    (tmp_path / "changes.patch").mkdir()
    folders.prepare(tmp_path)
    names = ["report.json", "guard-checkpoint-2.md", "guard-changes.patch"]
    expected = {"events.jsonl", *names, *(f".{name}.{os.getpid()}" for name in names)}
    assert set(folders.own_files(tmp_path)) == {tmp_path / name for name in expected}


@pytest.mark.parametrize(
    ("changed", "header"),
    [("a b.py", "a/svc/a b.py b/svc/a b.py"), ("../lib/é.py", r'"a/lib/\303\251.py" "b/lib/\303\251.py"')],
)
def test_a_patch_is_guards_only_under_the_name_that_the_report_gives(tmp_path, changed, header):
    patch = f"# .env: it holds a secret\ndiff --git {header}\n"
    for name in ("changes.patch", "guard-changes.patch"):
        (tmp_path / name).write_text(patch)
    store_report(tmp_path, changed_files=[changed])
    assert folders.patch_in(tmp_path).name == "guard-changes-2.patch"
    store_report(tmp_path, changed_files=[changed], patch=Patch("exact", "guard-changes.patch"))
    folders.prepare(tmp_path)
    assert contents(tmp_path) == {"changes.patch": patch}


def test_a_checkpoint_that_was_rewritten_after_the_run_is_still_the_one_to_go_on_from(released):
    (checkpoint := released / "checkpoint.md").write_text("Try the other way.")
    assert folders.stored_checkpoint(released) == checkpoint
    os.utime(checkpoint, (0, 0))
    assert folders.stored_checkpoint(released) is None


def test_every_command_finds_a_checkpoint_under_its_other_name(new_bench, tmp_path):
    bench, out = new_bench([CHECK_STATUS] * 60, PROJECT), tmp_path / "reports"
    out.mkdir()
    (out / "checkpoint.md").write_text("My own notes.")
    for _ in range(2):
        assert (
            bench.guard("run", *bench.rig.guard_args, "--yolo", "--max-steps=2", "--out", out, "Wait.").returncode == 2
        )
    assert {path.name for path in out.glob("*.md")} == {"checkpoint.md", "guard-checkpoint.md"}
    with open(out / "guard-checkpoint.md", "a") as file:
        file.write("An added hint.")
    assert "An added hint." in bench.guard("resume").stdout
    assert bench.guard("checkpoint").stdout.strip() == str(out.resolve() / "guard-checkpoint.md")
    assert (out / "checkpoint.md").read_text() == "My own notes."
