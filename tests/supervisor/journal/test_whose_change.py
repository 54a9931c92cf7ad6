"""Where a change may be the user's, as after a kill or between two runs, and what a run did to their ignored files."""

import os
from pathlib import Path

import pytest

from guardrun.supervisor.journal.baseline import Baseline
from guardrun.supervisor.journal.history import line_of, records_in
from tests.support.tracked import TrackedRun, after, content_of, killed_after, sh

pytestmark = pytest.mark.usefixtures("project")
FIX, BREAK, TICK = "echo fixed > src/a", "echo broken > src/a", "sleep 0.02"


@pytest.mark.parametrize("later", ["git rm -q src/b", "git mv src/b src/c", "rm -r tests", "rm src/a", "rm .env"])
def test_after_a_kill_a_later_deletion_is_a_conflict(later, size, guard):
    start, run_id = content_of(), killed_after("echo x > src/a")
    sh(later)
    mine, refused = content_of(), guard("undo")

    assert (refused.code, run_id in refused.err, content_of()) == (1, True, mine)
    assert (guard("undo", "--force").code, content_of()) == (0, mine | start)
    assert (guard("undo", "--to", "before-undo-1").code, guard("undo").code, content_of()) == (0, 1, mine)


@pytest.mark.parametrize("path", ["src/b", "new", ".env"])
def test_what_a_killed_script_wrote_is_not_hidden_by_a_later_chmod(path, guard):
    sh(f"echo 'echo junk > {path}' > script; {TICK}")
    start = content_of()
    killed_after("sh script")
    sh(f"chmod +x {path} Makefile")
    mine = {"Makefile": content_of()["Makefile"]}
    assert (guard("undo").code, Path(path).read_text()) == (1, "junk\n")
    assert (guard("undo", "--force").code, content_of()) == (0, start | mine)


def test_a_later_edit_to_what_a_killed_script_may_have_written_goes_only_on_request(guard):
    sh("echo 'echo junk > src/b' > script")
    start = content_of()
    killed_after("sh script")
    sh("echo mine >> src/b; echo mine > later")
    mine = content_of()

    assert ("--force --all restores them):\n  src/b\n" in guard("undo", "--force").out, content_of()) == (True, mine)
    assert (guard("undo", "--all").code, content_of()) == (1, mine)
    assert (guard("undo", "--force", "--all").code, content_of()) == (0, start | {"later": mine["later"]})
    assert "src/b" not in guard("undo").out
    assert (guard("undo", "--to", "before-undo-1").code, content_of()) == (0, mine)


def test_a_diff_says_when_a_later_edit_is_why_it_lacks_a_file(guard):
    killed_after("echo x > src/a")
    sh("echo mine >> src/a")
    assert "edited after the run was killed" in guard("diff").err


@pytest.mark.parametrize("edit", ["echo mine >> src/a", "rm src/a", "echo mine >> new"])
@pytest.mark.parametrize("resumes", [1, 2])
def test_an_edit_between_two_runs_is_a_conflict(edit, resumes, size, guard):
    start, run = content_of(), after("echo one >> src/a; echo one > new")
    sh(edit)
    for _ in range(resumes):
        run = after("echo two >> src/a; echo two >> new", resumed_from=run.id)
    end = content_of()

    assert (guard("undo").code, guard("undo", "--to", 0).code, content_of()) == (1, 0, end)
    assert (guard("undo", "--force").code, content_of()) == (0, start)


def test_a_resumed_run_names_the_edits_that_its_patch_depends_on(guard):
    sh(TICK)
    first = after("echo one >> src/a; echo one >> tests/t")
    sh(f"{TICK}; echo mine | tee -a src/a src/b .gitignore")
    second = after("echo two | tee -a src/b tests/t Makefile", resumed_from=first.id)
    assert second.stock.journal.edited_between == ["src/a", "src/b"]


@pytest.mark.parametrize("between", [[], ["undo", "--to", "green"], ["undo"]])
def test_a_resumed_run_inherits_the_green_state(between, size, guard):
    start, run = content_of(), TrackedRun()
    for script in (FIX, "make test"):
        run.shell(script)
    green = content_of()
    run.shell(f"{BREAK}; touch one")
    run.end()
    if between:
        guard(*between)
    for _ in range(2):
        run = after("echo two >> src/a; touch two", resumed_from=run.id)

    assert (run.stock.journal.inherits_green, run.state.last_green_call) == (True, None)
    assert (guard("undo", "--to", "green").code, content_of()) == (0, green)
    assert (guard("undo").code, content_of()) == (0, start)


def verify(run, *, passes):
    run.tracker.take_stock()
    run.tracker.before_verify()
    sh("echo x > left-behind")
    if not passes:
        run.tracker.verify_failed()
    run.tracker.take_stock()
    if passes:
        run.tracker.verify_passed()


def test_a_state_on_which_verify_failed_is_not_green(guard):
    run = TrackedRun()
    for script in (FIX, "make test", "echo broken > src/b", "make test"):
        run.shell(script)
    verify(run, passes=False)
    assert run.state.last_green_call == 1
    run.shell("make test")
    run.tracker.take_stock()
    assert (run.state.last_green_call, guard("diff", "--to", "green")) == (1, guard("diff", "--to", 1))
    verify(run, passes=True)
    assert run.state.last_green_call == 4


def test_no_state_is_green_if_verify_failed_on_the_only_one(guard):
    run = TrackedRun()
    run.shell(f"{FIX}; make test")
    verify(run, passes=False)
    run.end()
    assert (run.state.last_green_call, guard("undo", "--to", "green").code) == (None, 64)


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_change_in_a_folder_that_is_not_followed_is_named(is_killed, size, guard):
    sh("printf 'data/\\nstill/\\n.venv/\\n' >> .gitignore; mkdir data still .venv; touch {data,still}/{0..1000}")
    sh(TICK)
    script = "rm data/1?; touch .venv/new"
    if is_killed:
        killed_after(script)
    else:
        assert after(script).stock.journal.unfollowed == ["data"]
    assert "does not follow:\n  .venv/\n  data/\n" in guard("undo").out


def test_the_users_ignored_files_are_named_and_the_output_of_tools_is_not():
    names = "local.ini .coverage app run.log build/x"
    sh(f"mkdir build; touch {names} build/y a.o; chmod +x app; printf '%s\\n' {names} a.o >> .gitignore")
    journal = after(f"rm .env build/y a.o; echo x | tee {names} new.log").stock.journal
    assert (journal.ignored_deleted, journal.ignored_overwritten) == ([".env"], ["local.ini"])


def test_a_bare_undo_keeps_out_of_another_project(guard, tmp_path, monkeypatch):
    run = after("echo x > src/a")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(elsewhere)
    refused = guard("undo")
    assert (refused.code, f"guard undo {run.id}" in refused.err, str(run.workspace) in refused.err) == (64, True, True)
    assert ((run.workspace / "src/a").read_text(), guard("undo", run.id).code) == ("x\n", 0)


@pytest.mark.parametrize(("name", "hint"), [("2", "--to 2"), ("#2", "--to 2"), ("", "empty")])
def test_a_slip_names_no_run(name, hint, guard):
    after("echo x > src/a")
    refused = guard("undo", name)
    assert (refused.code, hint in refused.err, Path("src/a").read_text()) == (64, True, "x\n")


def test_the_listing_lines_up_and_has_ignored_files_last(guard):
    after("touch a.log z; echo x > src/a; git init -q sub")
    shown = guard("undo").out
    assert "  restore src/a\n  remove  z\n  remove  a.log\nLeft, as they hold a .git" in shown


@pytest.mark.parametrize("modified", [-1, 2**70])
def test_any_name_and_time_survives_in_the_saved_baseline(modified, tmp_path):
    saved, loaded = Baseline(tmp_path, tmp_path, 0), Baseline(tmp_path, tmp_path, 0)
    saved.stamps = {os.fsdecode(b"caf\xe9\n"): (0o100644, 1, modified, 2**64 - 1, 3)}
    loaded.load(*records_in(line_of(saved.dump())))
    assert loaded.stamps == saved.stamps
