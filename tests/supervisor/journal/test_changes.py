"""What counts as a run's change, and the patch of it, in every kind of workspace."""

import contextlib
import os
import shutil
import stat
import subprocess
import time
from pathlib import Path

import pytest

from guardrun.reports.endings import UsageError
from guardrun.supervisor.config.paths import state_folder
from guardrun.supervisor.journal.journal import Journal
from guardrun.supervisor.recorded.call_diffs import call_diffs
from tests.support.tracked import TrackedRun, after, content_of, sh

pytestmark = pytest.mark.usefixtures("project")
SECRET = "s3cr3t-0f-the-run-9f8e7d"
AGED = "find . -name .git -prune -o -type f -exec touch -d @1000000000 {} +; git update-index -q --refresh || true"


def applied(patch, start):
    subprocess.run(["git", "apply", "-"], cwd=start, input=patch, check=True)
    return content_of(start)


@pytest.mark.parametrize(
    ("script", "changed"),
    [
        ("chmod +x src/a; mv src/b src/c; ln -s .. src/up", ["src/a", "src/b", "src/c", "src/up"]),
        ("echo x > out.log; mkdir build src/__pycache__; touch build/x src/__pycache__/a", []),
        ("touch src/a; echo b > src/b; chmod 600 tests/t; mkdir empty", []),
        ("echo x > .gitignore; git add -A", [".gitignore"]),
        ("git init -q inner; echo i > inner/i", ["inner/i"]),
    ],
)
def test_the_digest_moves_exactly_when_content_that_counts_does(script, changed, size):
    run = TrackedRun()
    before = run.tracker.seen()
    run.shell(script)
    assert (run.end().changed_files, run.tracker.seen() != before) == (changed, bool(changed))
    assert b"key" not in run.patch


def test_a_setting_without_a_value_hides_none_of_the_later_ones(tmp_path):
    (tmp_path / "ignore").write_text("NOTES\n")
    sh(f"printf '[core]\\nignoreCase\\nexcludesFile = {tmp_path}/ignore\\n' >> .git/config")
    assert after("touch notes new").stock.changed_files == ["new"]


def test_taking_a_change_back_restores_the_digest(size):
    run, digests = TrackedRun(), []
    for script in ("mkdir -p new/deep", "echo x > new/deep/file; echo x > src/a", "rm new/deep/file; echo a > src/a"):
        run.shell(script)
        run.ask(command="ls")
        digests.append(run.tracker.seen())
    assert digests[0] == digests[2] != digests[1]


@pytest.mark.parametrize(
    ("set_up", "script"),
    [
        pytest.param("git config core.safecrlf true; git config core.autocrlf input", "", id="safecrlf"),
        pytest.param("git config core.autocrlf true; rm src/a; git checkout -q src/a", "", id="autocrlf"),
        pytest.param("echo '* eol=crlf' > .gitattributes; rm src/a; git checkout -q src/a", "", id="eol"),
        pytest.param("mkdir -p ~; echo 'a filter=up' > ~/all; git config --global core.attributesFile ~/all;"
                     "git config filter.up.clean 'tr a A'; git add --renormalize .", "", id="filter-from-elsewhere"),
        pytest.param("git update-index --assume-unchanged src/a; echo z > src/a", "", id="assume-unchanged"),
        pytest.param("git update-index --skip-worktree src/a; echo z > src/a", "", id="skip-worktree"),
        pytest.param("git sparse-checkout set --sparse-index src", "mkdir far; echo x > far/x", id="sparse"),
        pytest.param("git update-index --split-index", "", id="split-index"),
        pytest.param("git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add ../lib",
                     "echo x > lib/src/b", id="submodule"),
        pytest.param("mv ../project ../main; git worktree add -q ../project", "", id="worktree"),
        pytest.param("rm -rf .git; git init -q", "git add -A; git commit -qm first", id="empty-repository"),
        pytest.param("rm -rf .git; git init -q --object-format=sha256; git add -A", "", id="sha256"),
        pytest.param("rm -rf .git", "", id="no-repository"),
        pytest.param("[ $EUID != 0 ] || chown -R 12345 .", "", id="another-owner"),
        pytest.param("echo mine >> src/b", "rm -rf .git src/b tests/t", id="git-deleted"),
        pytest.param("git gc -q", "rm -rf .git src/b tests/t", id="packed-git-deleted"),
        pytest.param("echo staged > src/b; git add src/b", "git reset -q --hard; git gc -q --prune=now", id="pruned"),
    ],
)  # fmt: skip
def test_the_patch_and_the_undo_are_exact(set_up, script, size, guard, tmp_path):
    sh(set_up)
    os.chdir(tmp_path / "project")
    sh(AGED)
    shutil.copytree(".", tmp_path / "start", ignore=shutil.ignore_patterns(".git"))
    start, run = content_of(), after(f"printf 'more\\r\\n' >> src/a; {script}")

    assert (run.stock.patch.status, run.stock.has_work) == ("exact", True)
    assert applied(run.patch, tmp_path / "start") == content_of()
    assert guard("diff").out.encode() == run.patch
    assert (guard("undo").code, content_of()) == (0, start)


def test_git_is_untouched_and_none_of_its_filters_or_hooks_run(size, guard, tmp_path):
    mark = tmp_path / "mark"
    sh(f"""
    echo '*.bin filter=lfs' > .gitattributes; echo abc > model.bin; mkdir -p ~
    git -c filter.lfs.clean='tr a-z A-Z' add -A; git -c filter.lfs.clean='tr a-z A-Z' commit -qm pointer
    printf '#!/bin/sh\\ntouch {mark}\\ncat\\n' > ~/tell; chmod +x ~/tell
    for hook in post-index-change reference-transaction; do cp ~/tell .git/hooks/$hook; done
    for key in filter.lfs.clean filter.lfs.smudge core.fsmonitor diff.external; do
        git config $key ~/tell; git config --global $key ~/tell
    done
    """)
    repository, run = content_of(".git"), after("echo real > model.bin")

    assert b"-abc\n+real\n" in run.patch
    assert (guard("diff").code, guard("undo").code, Path("model.bin").read_text()) == (0, 0, "abc\n")
    assert (content_of(".git"), mark.exists()) == (repository, False)


def test_without_git_on_the_path_there_is_no_patch_but_an_undo(guard, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    start, run = content_of(), TrackedRun()
    run.write("src/a", "new\n")

    assert "git could not be run" in run.end().patch.reasons["src/a"]
    assert (guard("diff").code, guard("undo").code, content_of()) == (1, 0, start)


def test_a_run_in_a_sub_folder_sees_the_whole_repository(size):
    run = after("echo x > a; echo x > ../tests/t", workspace="src")
    assert run.stock.changed_files == ["../tests/t", "a"]
    assert b"+++ b/tests/t" in run.patch


def test_what_is_left_out_of_the_patch_is_named_and_the_diff_has_it(guard, monkeypatch):
    monkeypatch.setattr("guardrun.supervisor.live.workspace.tracker._MAX_PATCH", 1000)
    run = TrackedRun(secrets=["postgres", SECRET])
    run.write("db.py", "import postgres_utils\nURL = 'postgres://postgres:postgres@localhost/test'\n")
    run.write("src/a", f"{SECRET}\n")
    run.write(".env", "other\n")
    run.shell("seq 1000 > long")
    patch = run.end().patch

    assert (patch.status, patch.left_out) == ("partial", [".env", "long", "src/a"])
    assert b"postgres:postgres@" in run.patch and b"redacted" not in run.patch
    assert [text for text in (SECRET, "+other", "+1000") if text not in guard("diff").out] == []


def test_an_edit_inside_git_is_named_and_spoils_no_diff(guard):
    run = TrackedRun()
    run.write(".git/description", "new\n")
    run.write("src/a", "new\n")
    assert run.end().patch.left_out == [".git/description"]
    assert guard("diff").out.encode() == run.patch


def test_a_page_shows_each_calls_diff_without_the_runs_secrets():
    run = TrackedRun(secrets=[SECRET])
    for script in ("echo one > src/a", "ls", f"echo {SECRET} > src/a; echo two > src/b", "echo gone > src/a"):
        run.shell(script)
    run.end()
    diffs = call_diffs(state_folder(os.environ), run.id)

    assert (list(diffs), b"+one" in diffs[0], b"+two" in diffs[2]) == ([0, 2, 3], True, True)
    assert diffs[3] == b"# src/a: it may hold a secret\n"
    assert SECRET.encode() not in diffs[2]


def test_no_more_is_searched_for_secrets_than_a_page_can_show(monkeypatch):
    searched = []
    monkeypatch.setattr("guardrun.reports.redaction.redactor.Redactor.holds_secret", lambda _, text: searched.append(1))
    run = TrackedRun()
    run.shell("for n in $(seq 10); do yes $n | head -c 900000 > made-$n; done")
    run.tracker.take_stock()
    assert len(searched) == 2


@pytest.mark.parametrize("variable", ["GUARD_HOME", "TMPDIR"])
def test_guards_own_files_in_the_workspace_are_no_work(variable, size, monkeypatch):
    os.mkdir("inside")
    monkeypatch.setenv(variable, os.path.abspath("inside"))
    stock = after("touch inside/temporary").stock
    assert (stock.changed_files, stock.has_work) == ([], False)


def test_two_runs_in_one_workspace_claim_only_their_own(guard):
    idle, busy = TrackedRun(), TrackedRun()
    idle.ask(command="sh wait.sh")
    busy.write("src/a", "new\n")

    assert (idle.end().has_work, idle.stock.journal.shared_with, idle.patch) == (False, [busy.id], b"")
    assert "is at work in these files" in guard("undo", idle.id).err
    assert (busy.end().changed_files, busy.stock.journal.shared_with) == (["src/a"], [idle.id])
    assert "someone else changed them:\n  src/a" in guard("undo", idle.id).out
    assert Path("src/a").read_text() == "new\n"


def test_a_commit_on_another_branch_is_work_and_an_empty_one_is_not(guard):
    assert not after("git commit -q --allow-empty -m nothing").stock.has_work
    stock = after("git checkout -qb fix; echo x > src/a; git commit -qam fix; git checkout -q main").stock
    assert (stock.changed_files, stock.has_work, stock.git.branch) == ([], True, "fix")
    assert "Left in git: 1 commit on fix." in guard("undo").out


def test_a_resumed_run_has_one_patch_and_leaves_the_users_other_edits(size, guard):
    first = after("echo one >> src/a; echo x > tests/t", protect=("tests/",))
    sh("echo mine > src/b")
    second = after("echo two >> src/a", protect=("tests/",), resumed_from=first.id)
    shutil.rmtree(first.journal)

    assert (second.stock.changed_files, second.stock.protected_changes) == (["src/a", "tests/t"], ["tests/t"])
    assert b" a\n+one\n+two\n" in second.patch
    assert (guard("undo").code, sh("git status --porcelain").stdout) == (0, b" M src/b\n")
    assert "count from now" in TrackedRun(resumed_from=first.id).notes[0]


def test_a_journal_is_owner_only_and_is_cleaned_once_its_run_is_over(size, guard):
    run = TrackedRun()
    run.shell("echo x > src/a")
    assert (guard("clean", "--days", 0).code, stat.S_IMODE(run.journal.stat().st_mode)) == (0, 0o700)
    run.end()
    guard("undo")

    assert [path for path, (mode, _) in content_of(run.journal.parent).items() if mode & 0o077] == []
    assert (guard("clean").code, run.journal.exists(), (run.journal / "spare").exists()) == (0, True, False)
    assert "1 journal" in guard("clean", "--days", 0).out and not run.journal.exists()


def test_without_a_state_folder_all_but_the_undo_works(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("GUARD_HOME", str(tmp_path / "file" / "state"))
    run = after("echo x > src/a")
    assert "cannot be undone" in run.notes[0]
    assert (run.stock.journal.kept, run.stock.patch.status) == (False, "exact")


def test_a_journal_that_begins_after_its_run_was_cleared_away_makes_no_new_scratch_folder(monkeypatch):
    """A signal does not wait for the thread that takes the baseline."""

    def cleared_away(*_):
        shutil.rmtree(state_folder(os.environ) / "journals")
        for scratch in Path.home().glob("scratch-*"):
            scratch.rmdir()
        monkeypatch.setattr(Journal, "begin", begin)
        raise FileNotFoundError

    begin = Journal.begin
    monkeypatch.setattr(Journal, "begin", cleared_away)
    with contextlib.suppress(FileNotFoundError):
        TrackedRun()
    assert list(Path.home().glob("scratch-*")) == []


def test_an_untouched_large_file_is_neither_copied_nor_read():
    sh("truncate -s 50G huge")
    began, run = time.process_time(), TrackedRun()
    run.shell("echo x > src/a")
    assert sum(len(data or "") for _, data in content_of(run.journal).values()) < 10_000
    assert (run.end().changed_files, time.process_time() - began < 5) == (["src/a"], True)


def test_after_a_signal_what_cannot_be_read_in_time_is_still_named(guard, monkeypatch):
    monkeypatch.setattr("guardrun.supervisor.live.workspace.tracker._READING_SECONDS_AFTER_SIGNAL", 0)
    start, run = content_of(), TrackedRun()
    run.shell("echo x > new; echo x > src/a")
    run.tracker.hurry(after_signal=True)
    assert run.end().changed_files == run.stock.patch.left_out == ["new", "src/a"]
    assert (guard("undo").code, content_of()) == (0, start)


def test_too_many_files_are_unknown_and_never_unchanged(monkeypatch):
    run = TrackedRun()
    monkeypatch.setattr("guardrun.supervisor.journal.tree.MAX_ENTRIES", 3)
    assert not run.tracker.with_commits(run.tracker.take_stock()).is_complete
    assert "go unseen" in TrackedRun().notes[0]
    with pytest.raises(UsageError, match="--require-change cannot be enforced"):
        TrackedRun(require_change=True)
