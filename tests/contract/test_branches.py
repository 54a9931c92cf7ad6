"""`--branch`: the work comes home as a branch, whatever the ending, and the user's tree is left alone."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from guardrun.drivers.scripting.script import Shell, Step, Write
from tests.support.agents import Agent
from tests.support.bench import wait_until
from tests.support.machines import Machine, on_every_level, on_machines
from tests.support.suite import COMMIT, FIX, PROJECT, RUN_TESTS, on, on_one_real_agent
from tests.support.tools import fake_program

WAIT = Shell("echo > $TMPDIR/waiting; sleep 100")


def make_dirty(bench):
    (bench.workspace / "status.sh").write_text("stashed\n")
    bench.git("-c", "user.name=u", "-c", "user.email=u@example.invalid", "stash")
    (bench.workspace / "answer.txt").write_text("staged\n")
    bench.git("add", "answer.txt")
    (bench.workspace / "answer.txt").write_text("edited\n")
    (bench.workspace / "untracked.txt").write_text("mine\n")


def users_own(bench):
    """All of the tree and of `.git`, but for objects and the branches that guard may add."""
    added = ("objects", "refs/heads/guard", "logs/refs/heads/guard", "refs/guard")
    files = [path for path in bench.workspace.rglob("*") if path.is_file()]
    return {path: path.read_bytes() for path in files if not any(f"/.git/{part}/" in str(path) for part in added)}


def checkouts(bench):
    return list(bench.rig.home.glob(".local/state/guard/checkouts/*"))


def subjects(bench, branch="guard/x"):
    return bench.git("log", "--format=%s", f"HEAD..{branch}").splitlines()


def started_and_waiting(bench, *flags):
    running = bench.start("--branch=guard/x", *flags)
    running.wait_for(lambda: os.path.exists(f"{bench.env['TMPDIR']}/waiting"), "the agent waited")
    return running


@on_one_real_agent
@on_machines(Machine("mounts"))
def test_confined_work_comes_home_with_the_agents_own_commits(new_bench, machine):
    script = [FIX, RUN_TESTS, Shell(f"{COMMIT} -qam Fix"), Write("notes.md", "Why\n"), Step(say="Fixed, @everyone.")]
    bench = new_bench(script, PROJECT)
    make_dirty(bench)
    before = users_own(bench)
    outcome = bench.run("--branch=guard/x", "--approve=workspace", "--verify=make test", via=machine.via())

    assert outcome.ending == (0, "finished")
    assert subjects(bench) == ["Do the task.", "Fix"]
    assert bench.git("diff", "--name-only", "HEAD", "guard/x").split() == ["answer.txt", "notes.md"]
    assert users_own(bench) == before and checkouts(bench) == []
    git = outcome.report["git"]
    assert [git["base"], git["head"]] == bench.git("rev-parse", "HEAD", git["branch"]).split()
    assert outcome.report["workspace"] == str(bench.workspace)
    body = (outcome.folder / "summary.md").read_text()
    assert "Do the task." in body and "```text\nFixed, @everyone.\n```" in body and "`make test` passed" in body


@on([Agent("codex")])
def test_codex_in_its_own_sandbox_leaves_a_branch(new_bench):
    bench = new_bench([FIX], PROJECT)
    outcome = bench.run("--branch=auto", "--approve=edits", "--verify=make test")
    assert outcome.ending == (0, "finished") and outcome.report["git"]["branch"].startswith("guard/do-the-task-")
    assert bench.git("diff", "--name-only", "HEAD", outcome.report["git"]["branch"]) == "answer.txt\n"


def test_no_change_leaves_no_branch_and_none_is_overwritten(new_bench):
    bench = new_bench([RUN_TESTS, Step(say="It fails, as you said.")], PROJECT)
    idle = bench.run(
        "--branch=guard/x", "--yolo", f"--setup=cd {bench.workspace}; touch by-setup", "--verify=touch by-check"
    )
    assert bench.git("status", "--porcelain") == ""
    assert idle.report["git"]["branch"] is None and bench.git("branch", "--list", "guard/*") == ""

    bench.git("branch", "guard/x")
    refused = bench.run("--branch=guard/x", "--yolo")
    assert (refused.exit_code, refused.requests) == (64, []) and "exists already" in refused.stderr
    failed = bench.run("--branch=guard/y", "--yolo", "--setup=echo the cause; echo no such package >&2; false")
    assert "--setup: the cause" in failed.stderr and "--setup: the cause" in str(failed.log)
    assert failed.ending == (64, "bad_usage") and "no such package" in failed.report["detail"]
    fake_program(bench.workspace / "bin", "check", "true")
    lacking = bench.run("--branch=guard/y", "--yolo", "--verify=bin/check -q")
    assert lacking.requests == [] and ".worktreeinclude" in lacking.report["detail"]
    assert checkouts(bench) == []


@pytest.mark.parametrize("victims", ["TERM", "guard", "everything"])
def test_an_unfinished_run_is_kept_and_marked_and_can_go_on(new_bench, victims):
    bench = new_bench([Write("half.txt", "half\n"), WAIT, Shell("cat half.txt > whole.txt"), FIX], PROJECT)
    running = started_and_waiting(bench, "--yolo")
    if victims == "everything":
        for process in (doomed := bench.survivors()):
            process.suspend()
        for process in doomed:
            process.kill()
        shutil.rmtree(next(Path(bench.env["TMPDIR"]).glob("guard-run-*")))  # Nobody is left to do that.
    running.process.send_signal(signal.SIGTERM if victims == "TERM" else signal.SIGKILL)
    first = running.finish()
    wait_until(lambda: not bench.survivors(), "the run's processes had ended")
    if victims != "everything":
        assert checkouts(bench) == [] and subjects(bench) == ["WIP (unfinished): Do the task."]
        assert first.report["git"]["branch"] == "guard/x"

    second = bench.run("--resume", str(first.folder), "--yolo", "--verify=make test", prompt=None)
    assert second.ending == (0, "finished") and checkouts(bench) == []
    assert subjects(bench) == ["Do the task.", "WIP (unfinished): Do the task."]
    assert bench.git("show", "guard/x:whole.txt") == "half\n"
    assert second.report["changed_files"] == ["answer.txt", "half.txt", "whole.txt"]


def test_a_second_run_on_the_branch_is_refused_and_the_first_outlives_its_custodian(new_bench):
    bench = new_bench([FIX, WAIT], PROJECT)
    running = started_and_waiting(bench, "--yolo", "--label=slow")
    assert "another run is working" in bench.start("--branch=guard/x", "--yolo").finish().stderr
    (custodian,) = (
        each for each in psutil.Process(running.process.pid).children() if "custodian" in str(each.cmdline())
    )
    custodian.kill()
    assert bench.guard("stop", "slow").returncode == 0

    assert running.finish().ending == (143, "interrupted")
    assert bench.git("show", "guard/x:answer.txt") == "42\n" and checkouts(bench) == []


def activate_an_editable_install(bench):
    venv = bench.workspace / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    next(venv.glob("lib/*/site-packages")).joinpath("app.pth").write_text(f"{bench.workspace}/src\n")
    bench.env.update(PATH=f"{venv}/bin:{bench.env['PATH']}", VIRTUAL_ENV=str(venv))


@pytest.mark.parametrize("included", [".venv/\r\n.env\r\n", ".env\n"], ids=["copied", "shared"])
def test_the_check_imports_the_checkouts_code_and_not_the_originals(new_bench, included):
    files = {
        ".gitignore": ".venv\n.env\n.claude\n",
        "src/app.py": "ANSWER = 42\n",
        ".worktreeinclude": "\ufeff" + included,
    }
    broken = Shell("echo 'ANSWER = 0' > src/app.py; : > .gitignore")
    bench = new_bench([broken], files | {".env": "KEY=local\n", ".claude/settings.local.json": "{}"})
    activate_an_editable_install(bench)
    has_local_files = "grep local .env && cat .claude/settings.local.json"
    check = f"--verify={has_local_files} && python -c 'import app; assert app.ANSWER == 42, app.ANSWER'"
    outcome = bench.run("--branch=guard/x", "--yolo", "--baseline", check)

    assert outcome.report["verification"]["baseline"] == "passed"
    assert outcome.ending == (2, "verify_failed") and "AssertionError: 0" in outcome.report["detail"]
    assert bench.git("diff", "--name-only", "HEAD", "guard/x").split() == [".gitignore", "src/app.py"]


def test_diff_and_undo_mean_the_latest_run_here_although_it_was_in_a_checkout(new_bench):
    bench = new_bench([FIX, Step(say="Done."), Write("other.txt", "other\n")], PROJECT)
    (task := bench.rig.root / "task.md").write_text("---\npriority: high\n---\n\n# Add a file\n\nAny will do.")
    bench.run("--yolo")
    bench.run("--yolo", "--branch=guard/x", "--prompt-file=-", prompt=None, stdin=task.open())
    assert subjects(bench) == ["Add a file"]
    assert "+other" in bench.guard("diff").stdout
    assert "delete its branch" in bench.guard("undo").stderr and bench.lines("answer.txt") == ["42"]


@on_every_level
def test_a_confined_check_cannot_pass_on_the_original_by_any_route(new_bench, machine):
    bench = new_bench(
        [Write("answer.txt", "broken\n")], {"answer.txt": "42\n", "check.sh": "grep 42 ~/link/answer.txt"}
    )
    (bench.rig.home / "link").symlink_to(bench.workspace)
    outcome = bench.run("--branch=guard/x", "--approve=workspace", "--verify=sh check.sh", via=machine.via())
    assert outcome.ending == (2, "verify_failed") and outcome.requests[-1].holds("Use your checkout of it")


@on_every_level
def test_a_confined_python_can_list_its_path_as_pip_does_but_reads_nothing_of_the_original(new_bench, machine):
    listing = "import os, sys; [os.listdir(folder) for folder in sys.path if os.path.isdir(folder)]"
    # Root can list anything, so the mode says what another user could.
    check = f"python -c '{listing}' && stat -c %a ~/link/src/ | grep 55 && ! cat ~/link/src/app.py"
    bench = new_bench([FIX], {".gitignore": ".venv\n", "src/app.py": "", "check.sh": check})
    activate_an_editable_install(bench)
    (bench.rig.home / "link").symlink_to(bench.workspace)
    outcome = bench.run("--branch=guard/x", "--approve=workspace", "--verify=sh check.sh", via=machine.via())
    assert outcome.ending == (0, "finished")


def test_a_resume_under_another_name_keeps_setup_and_protection_and_needs_the_earlier_work(new_bench):
    bench = new_bench([Shell("sh -c 'echo >> $0' Makefile"), Step(say="Done.")], PROJECT)
    first = bench.run("--branch=guard/x", "--yolo", "--protect=Makefile", "--setup=echo >> $TMPDIR/setups")
    resume = ["--resume", str(first.folder), "--yolo"]
    assert bench.run(*resume, "--branch=guard/y", prompt=None).ending == first.ending == (2, "protected_changed")
    assert Path(bench.env["TMPDIR"], "setups").read_text() == "\n\n"
    bench.git("branch", "-f", "guard/x", "HEAD")
    assert "no longer has" in bench.run(*resume, prompt=None).stderr
