"""`guard undo` loses nothing of the user's: at the journal's limits, after later edits, and after a kill."""

import itertools
import json
import os
import shutil
from pathlib import Path

import pytest

from guardrun.supervisor.config.paths import state_folder
from guardrun.supervisor.journal.entries import id_of
from tests.support.tracked import TrackedRun, after, content_of, killed_after, sh

pytestmark = pytest.mark.usefixtures("project")
# With `journal_mb=1`, the first is too large to hold and small enough to read. The second is too large for both.
MEDIUM, LARGE = "yes m | head -c 600000 > data", "yes l | head -c 2000000 > data"
FILL = "for n in $(seq 110); do yes $n | head -c 10000 > made-$n; done"
UNFOLLOWED = "mkdir build; touch build/{0..1000}"


def test_discarded_work_is_named_and_comes_back(size, guard):
    sh("echo mine >> src/a; echo mine > notes; echo mine >> src/b")
    start, run = content_of(), after("echo more >> src/b; git checkout -- src/a; git clean -qfdx; rm tests/t")
    assert run.stock.journal.discarded == ["notes", "src/a"]
    assert (guard("undo").code, content_of()) == (0, start)
    assert "Nothing to restore" in guard("undo").out


def test_a_committed_file_of_a_submodule_or_of_lfs_is_no_discarded_work():
    sh("""
    git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add ../lib
    echo '*.bin filter=lfs' > .gitattributes; echo abc > model.bin; git config filter.lfs.clean 'tr a-z A-Z'
    git add -A; git commit -qm more; echo mine > notes
    """)
    assert after("rm -r lib model.bin notes").stock.journal.discarded == ["notes"]


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_workspace_that_was_deleted_whole_comes_back(is_killed, size, guard):
    start, workspace = content_of(), Path.cwd()
    run_id = killed_after("rm -rf $PWD") if is_killed else after("rm -rf $PWD").id
    os.chdir(workspace.parent)
    assert "Make that folder" in guard("undo", run_id).err
    workspace.mkdir()
    assert (guard("undo", run_id).code, content_of(workspace)) == (0, start)


def test_a_folder_that_became_a_link_to_itself_comes_back(guard):
    start = content_of()
    after("rm -r src; ln -s src src")
    assert (guard("undo").code, content_of()) == (0, start)


def test_what_cannot_come_back_is_named_and_the_rest_does(guard):
    sh(f"{LARGE}; {UNFOLLOWED}")
    run = after("git clean -qfdx", journal_mb=1)
    undone = guard("undo")

    assert (run.stock.journal.lost, run.stock.patch.left_out) == (["build", "data"], ["data"])
    assert (undone.code, Path(".env").read_text()) == (1, "key\n")
    assert "does not have what was there:\n  build\n  data\n" in undone.out


def test_what_the_agent_makes_does_not_crowd_out_the_users_work(size, guard):
    sh("yes mine | head -c 50000 > notes")
    start, run = content_of(), TrackedRun(journal_mb=1)
    run.shell(FILL)
    run.shell("rm notes")

    assert (run.end().journal.lost, run.stock.patch.status) == ([], "partial")
    assert sum(path.stat().st_size for path in (run.journal / "contents").iterdir()) <= 2**20
    assert (guard("undo").code, content_of()) == (0, start)


@pytest.mark.parametrize("make", [MEDIUM, LARGE])
@pytest.mark.parametrize("script", ["mv data moved", "chmod +x data", "mv data src/a"])
@pytest.mark.parametrize("is_killed", [False, True])
def test_a_file_that_is_too_large_to_keep_is_moved_back(make, script, is_killed, guard):
    sh(make)
    start = content_of()
    if is_killed:
        killed_after(script, "ls", journal_mb=1)
    else:
        assert after(script, journal_mb=1).stock.journal.lost == []
    end = content_of()

    assert (guard("undo").code, content_of() == start) == (0, True)
    assert (guard("undo", "--to", "before-undo-1").code, content_of() == end) == (0, True)


def test_a_large_file_comes_back_from_where_it_replaced_another(guard):
    sh(f"{LARGE}; cp data other; echo more >> other")
    start, run = content_of(), after("mv data other", journal_mb=1)
    assert (run.stock.journal.lost, guard("undo").code, content_of()["data"] == start["data"]) == (["other"], 1, True)


def test_a_diff_survives_a_change_that_turns_out_to_be_none(guard, monkeypatch):
    monkeypatch.setattr("guardrun.supervisor.live.workspace.tracker._READING_SECONDS_AFTER_SIGNAL", 0)
    run = TrackedRun()
    run.shell("chmod 600 src/a")
    run.tracker.hurry(after_signal=True)
    run.end()
    assert (guard("undo").code, guard("diff")) == (0, (0, "", ""))


def test_what_may_be_a_lost_folder_under_another_name_stays(guard):
    sh("mkdir -p build/.venv; echo mine > build/.venv/patched; sleep 0.02")
    after("mv build/.venv aside; echo x > new")
    undone = guard("undo")
    assert (undone.code, Path("aside/patched").exists(), Path("new").exists()) == (1, True, False)
    assert "aside/patched" in undone.out


@pytest.mark.parametrize("is_killed", [False, True])
@pytest.mark.parametrize(
    ("set_up", "script", "mine"),
    [
        (UNFOLLOWED, "git add -f build/1", "build/2"),
        (UNFOLLOWED, "rm build/1?", "build/2"),
        (UNFOLLOWED, "rm .gitignore; git add -A", "build/2"),
        ("mkdir tmp; touch tmp/mine", "git add -A", "tmp/mine"),
    ],
)
def test_what_was_not_followed_is_never_taken_for_new(set_up, script, mine, is_killed, guard, monkeypatch):
    monkeypatch.setenv("TMPDIR", os.path.abspath("tmp"))
    sh(set_up)
    (killed_after if is_killed else after)(script)
    assert mine not in guard("diff").out
    assert (guard("undo").code, Path(mine).exists()) == (0, True)


def test_what_was_in_an_unreadable_folder_is_never_taken_for_new(guard, monkeypatch):
    def refusing(path, *arguments, real=os.open, **more):  # Permissions would not stop root.
        if str(path).endswith("/src"):
            raise PermissionError
        return real(path, *arguments, **more)

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", refusing)
        run = TrackedRun()
    assert run.end().changed_files == []


@pytest.mark.parametrize(
    ("script", "edit"),
    [
        ("echo x > src/a", "echo mine > src/a"),
        ("echo x > src/a", "rm src/a"),
        ("echo x > new", "echo mine >> new"),
        ("rm src/a", "mkdir src/a; echo mine > src/a/inside"),
        ("echo x > src/a", "mv src elsewhere; ln -s elsewhere src"),
    ],
)
def test_a_later_edit_stops_the_undo_unless_it_is_forced(script, edit, guard):
    start = content_of()
    after(f"{script}; echo x > tests/t")
    sh(edit)
    edited, refused = content_of(), guard("undo")

    assert (refused.code, "Edited after the run" in refused.err) == (1, True)
    assert (guard("undo", "--force", "--dry-run").out.startswith("Would put"), content_of()) == (True, edited)
    assert guard("undo", "--force").code == 0
    assert [content_of().get(path) for path in ("src/a", "new")] == [start["src/a"], None]
    assert (guard("undo", "--to", "before-undo-1").code, content_of()) == (0, edited)
    assert edit == "rm src/a" or (guard("undo").code, content_of()) == (1, edited)


def test_later_files_and_ignored_edits_are_left_and_named(guard):
    after("mkdir new; echo x > new/x; echo x > tests/old.log; mkdir -p build/.venv")
    sh("echo mine > new/mine; echo later >> tests/old.log")
    undone = guard("undo")

    assert (undone.code, os.listdir("new"), Path("tests/old.log").read_text()) == (0, ["mine"], "x\nlater\n")
    assert [name for name in ("  new/\n", "  tests/old.log\n", "  build/.venv/\n") if name not in undone.out] == []


class Killed(BaseException):
    pass


def undo_killed_at(step, guard, monkeypatch):
    """Whether it got that far. From that step on nothing more reaches the disk, clean-up included."""
    steps = itertools.count()

    def dying(real):
        def call(*arguments, **more):
            if next(steps) >= step:
                raise Killed
            return real(*arguments, **more)

        return call

    with monkeypatch.context() as patch:
        for name in ("replace", "unlink", "rmdir", "mkdir", "chmod", "symlink", "fsync"):
            patch.setattr(os, name, dying(getattr(os, name)))
        try:
            guard("undo")
        except Killed:
            return True
    return False


@pytest.mark.parametrize("then", ["start", "end"])
def test_an_undo_that_is_killed_at_any_step_loses_nothing(then, guard, monkeypatch):
    start = content_of()
    after("rm -r tests src/a; echo x > tests; mkdir src/a; touch src/a/x; ln -sf a src/b; chmod 555 src")
    states = {"start": start, "end": content_of()}
    (journal,) = state_folder(os.environ).glob("journals/*/journal.jsonl")
    as_sealed = journal.read_bytes()
    for step in itertools.count():
        if not undo_killed_at(step, guard, monkeypatch):
            break
        assert (step, guard("undo", "--to", then).code, content_of()) == (step, 0, states[then])
        guard("undo", "--to", "end")
        journal.write_bytes(as_sealed)
    assert step > 10


@pytest.mark.parametrize("last", ["ls", "echo x > src/b; echo x > new; rm -rf .git tests"])
def test_a_killed_run_is_undone_and_later_work_is_left(last, size, guard):
    start = content_of()
    killed_after("echo x > src/a", last)
    sh("echo mine > src/later; echo '# mine' >> Makefile")
    mine = {path: content_of()[path] for path in ("src/later", "Makefile")}
    assert "mine" not in guard("diff").out
    assert (guard("undo").code, content_of()) == (0, start | mine)


@pytest.mark.parametrize("edited", ["src/a", "src/b"])
def test_after_a_kill_an_edit_to_one_of_the_runs_files_is_a_conflict(edited, guard):
    start = content_of()
    killed_after("echo x > src/a", "echo x > src/b")
    sh(f"echo mine >> {edited}")
    assert (guard("undo").code, Path(edited).read_text()) == (1, "x\nmine\n")
    assert (guard("undo", "--force").code, content_of()) == (0, start)


def test_a_record_that_a_kill_cut_short_is_made_up_for(guard):
    start, run_id = content_of(), killed_after("echo x > src/a")
    with (state_folder(os.environ) / "journals" / run_id / "journal.jsonl").open("a") as file:
        file.write('\n{"type":"point","call":0,"by_ver')
    assert (guard("undo").code, content_of()) == (0, start)


@pytest.mark.parametrize("command", ["diff", "undo"])
def test_a_bad_target_is_refused(command, guard):
    after("echo x > src/a")
    for target in ("", " ", "1", "-1", "0.5", "٠", "9" * 5000, "green", "blue", "before-undo-1", "before-undo-0"):  # noqa: RUF001
        refused = guard(command, f"--to={target}")
        assert (refused.code, "internal error" in refused.err, Path("src/a").read_text()) == (64, False, "x\n")
    assert guard(command, "--to", "start").code == 0


def test_a_run_that_is_going_can_be_shown_but_not_undone(guard):
    run = TrackedRun()
    run.shell("echo x > src/a")
    run.shell("ls")
    assert ("+x" in guard("diff").out, "still going" in guard("undo", "--force").err) == (True, True)


def test_a_run_of_the_first_release_has_no_journal(guard, tmp_path):
    shutil.copytree(Path(__file__).parents[2] / "formats/1/run", tmp_path / "old")
    after("echo x > src/a")
    assert ("has no journal" in guard("undo", tmp_path / "old").err, Path("src/a").read_text()) == (True, "x\n")


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda text: "", "damaged"),
        (lambda text: "5\n[]\n", "damaged"),
        (lambda text: text.replace('"version":1', '"version":2'), "Upgrade guard"),
        (lambda text: text.replace('{"type":"point"', "\0\0\0", 1), "damaged"),
        (lambda text: text.replace('"changes":{', '"changes":[],"was":{'), "damaged"),
    ],
)
def test_a_damaged_journal_changes_nothing(damage, complaint, guard):
    run = TrackedRun()
    run.shell("echo x > src/a")
    run.shell("echo y > src/a")
    run.end()
    (path := run.journal / "journal.jsonl").write_text(damage(path.read_text()))
    assert (complaint in guard("undo").err, Path("src/a").read_text()) == (True, "y\n")


def test_damaged_content_is_never_put_back(guard):
    run = after("echo x > src/a; echo y > src/b")
    for content in (b"a\n", b"y\n"):
        (run.journal / "contents" / id_of(content)).write_bytes(b"")
    assert (guard("diff").code, guard("undo").code, sh("cat src/*").stdout) == (1, 1, b"x\nb\n")
    assert (guard("undo", "--to", "before-undo-1").code, sh("cat src/*").stdout) == (0, b"x\ny\n")


VERSION_1 = """
{"format":"guard-journal","version":1,"run_id":"20260101-000000-abcdef","root":ROOT,"workspace":ROOT}
{"type":"call","call":0,"id":"c0","at":1,"writes":[],"acts":true}
{"type":"result","id":"c0","at":2}
{"type":"point","call":0,"by_verify":false,"changes":{"src/a":[[33188,"OLD"],[33188,"NEW"],false,false,false]}}
{"type":"cleared","contents":["OLD","NEW"]}
{"type":"green","call":0}
{"type":"end","at":3,"points":1,"new_commits":{"main":2}}
"""


def test_a_journal_of_version_1_is_read(guard):
    folder = state_folder(os.environ) / "journals/20260101-000000-abcdef"
    (folder / "contents").mkdir(parents=True)
    old, new = "3367afdbbf91e638efe983616377c60477cc6612", "78981922613b2afb6025042ff6bd878ac1994e85"
    (folder / "contents" / old).write_text("old\n")
    (folder / "contents" / new).write_text("a\n")
    text = VERSION_1.replace("OLD", old).replace("NEW", new).replace("ROOT", json.dumps(os.getcwd()))
    (folder / "journal.jsonl").write_text(text)
    os.chmod("src/a", 0o644)

    assert "-old\n+a\n" in guard("diff", "abcdef", "--to", "green").out
    assert ("2 commits on main" in guard("undo").out, Path("src/a").read_text()) == (True, "old\n")
