"""Whatever an agent does in its checkout, its files and commits come home."""

import os
import random
import re
import subprocess
from pathlib import Path

import pytest

from guardrun.reports.endings import UsageError
from guardrun.supervisor.branch import names, orphans
from guardrun.supervisor.branch.changes import note_prepared
from guardrun.supervisor.branch.including import copy_included, relocated
from guardrun.supervisor.branch.making import make
from guardrun.supervisor.branch.planning import claim_checkout
from guardrun.supervisor.branch.saving import CommitVerdict
from guardrun.supervisor.branch.settling import settle

FINISHED = CommitVerdict("finished", "It finished.")


def sh(folder, script):
    return subprocess.run(["bash", "-ec", script], cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def repo(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    (tmp_path / ".gitconfig").write_text(
        "[user]\nname = User\nemail = user@example.invalid\n[init]\ndefaultBranch = main\n[protocol]\nallow = always\n"
    )
    sh(tmp_path, "git init repo; cd repo; mkdir d; echo a > a; echo b > d/b; echo '*.log' > .gitignore")
    sh(tmp_path / "repo", "git add .; git commit -m Start; git tag v1")
    return tmp_path.resolve() / "repo"


def checked_out(repo, setup=""):
    record, lock = claim_checkout(repo, repo.parent / "state", "guard/x", "", {})
    os.close(lock)
    record.run_id, record.title = "run", "The task"
    make(record)
    sh(record.tree, setup)
    note_prepared(record)
    record.is_ready = True
    return record


def round_trip(repo, work, setup=""):
    record = checked_out(repo, setup)
    sh(record.tree, work)
    saved = settle(record, FINISHED)
    assert not Path(record.folder).exists()
    sh(repo, "git fsck --strict")
    return saved


def files_in(folder):
    paths = [path for path in folder.rglob("*") if ".git" not in path.parts and (path.is_symlink() or path.is_file())]
    return {
        str(path.relative_to(folder)): os.readlink(path)
        if path.is_symlink()
        else (path.read_bytes(), os.access(path, os.X_OK))
        for path in paths
    }


STEPS = [
    *(
        "echo $RANDOM >> a",
        "echo new > 'n e w'",
        "rm -rf a",
        "rm -rf d; echo file > d",
        "rm -rf a; mkdir a; echo in > a/in",
    ),
    *("mv d e", "chmod +x a", "rm -rf d; ln -s a d", "printf 'x\\r\\n' > $'odd\\n\\xff'", "echo 1 > a; echo 2 > a"),
    *("git add -A", "git commit -qam Step", "git add -A; git commit -qm All", "git commit -q --amend -am Amended"),
    *("git switch -qc other", "git switch -q --detach", "git stash -q", "git reset -q --hard", "git gc -q"),
    *("git update-index --assume-unchanged a", "touch .git/index.lock", "rm -rf .git", "git init -q"),
    "mkdir new; cd new; git init -q; echo made > by-generator",
]


@pytest.mark.parametrize("seed", range(30))
def test_the_branch_holds_exactly_the_files_that_the_agent_left(repo, seed):
    steps = [*random.Random(seed).choices(STEPS, k=7), "echo last > last"]
    record = checked_out(repo)
    for step in steps:
        subprocess.run(["bash", "-ec", step], cwd=record.tree, capture_output=True)
    left = files_in(record.tree)
    saved = settle(record, FINISHED)

    sh(repo, "git fsck; git clone -q --branch guard/x . ../fetched")
    assert (saved.failure, files_in(repo.parent / "fetched")) == ("", left), steps
    assert (
        sh(repo, "git status --porcelain; git stash list; git branch --format='%(refname:short)'") == "guard/x\nmain\n"
    )


def test_the_checkout_knows_the_users_history_settings_and_hooks(repo):
    sh(
        repo,
        """git config remote.origin.url '../"odd" one'; echo private > .git/info/exclude
        printf '#!/bin/sh\\necho ran >> hook.log' | tee .git/hooks/pre-commit > .git/hooks/post-checkout
        chmod +x .git/hooks/p*""",
    )
    record = checked_out(repo)
    assert not (record.tree / "hook.log").exists()
    said = sh(record.tree, "touch private; git status -s; git describe --tags main; git remote get-url origin")
    assert said == 'v1\n../"odd" one\n'
    assert sh(record.tree, "git commit -q --allow-empty -m Try; cat hook.log") == "ran\n"


def test_what_setup_and_tools_leave_is_not_committed_unless_the_agent_changed_it(repo):
    work = "echo more >> edited; mkdir __pycache__; touch __pycache__/a.pyc forced.log plain.log; git add -f forced.log"
    saved = round_trip(repo, work, setup="echo lock >> a; rm d/b; touch made edited")
    assert saved.paths == ["edited", "forced.log"]


@pytest.mark.parametrize("elsewhere", ["main", "older", "--detach HEAD~2"])
def test_commits_that_it_switched_away_from_come_home_as_unchecked(repo, elsewhere):
    sh(repo, "git branch older; echo newer > d/b; git commit -qam Newer")
    saved = round_trip(repo, f"echo 1 > a; git commit -qam Fix; echo 2 > a; git stash; git switch {elsewhere}")
    assert sh(repo, "git show guard/x:a refs/guard/run/stash-0:a") == "1\n2\n" and "stash-0" in saved.notes[0]
    assert "not checked" in saved.failure and sh(repo, "git log -1 --format=%s guard/x").startswith("WIP")


@pytest.mark.parametrize(
    "work", ["git switch -c try; echo 1 > a; git commit -qam Try; git switch guard/x", "git switch older"]
)
def test_an_experiment_or_a_look_at_another_branch_is_no_result(repo, work):
    sh(repo, "git branch older; echo newer > d/b; git commit -qam Newer")
    saved = round_trip(repo, work)
    assert (saved.branch, saved.failure) == (None, "")


def test_what_the_agent_staged_counts_and_only_real_caches_are_left_out(repo):
    work = """mkdir -p d/venv env node_modules; touch d/venv/new.py env/pyvenv.cfg package.json node_modules/x
        git rm -q --cached a; echo /a >> .gitignore"""
    assert round_trip(repo, work).paths == [".gitignore", "a", "d/venv/new.py", "package.json"]


def test_ignored_output_outlasts_the_checkout(repo):
    saved = round_trip(
        repo, "echo data > .git/info/exclude; echo data >> .gitignore; mkdir data; echo 1 > data/x; touch a.log"
    )
    assert files_in(repo.parent / "state/unsaved/run-ignored").keys() == {"data/x"} and "run-ignored" in saved.notes[0]


def test_a_clone_that_setup_made_is_not_the_agents_work(repo):
    assert round_trip(repo, "touch tool/cache; echo 1 > a", setup="git clone -q . tool").failure == ""


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can write to another user's repository")
def test_root_leaves_another_users_repository_theirs(repo):
    sh(repo, "chown -R 4321 .; git config --global safe.directory '*'")
    round_trip(repo, "echo 1 > a")
    assert sh(repo, "find . -not -uid 4321") == ""


@pytest.mark.parametrize(
    "command", ["grep x @/d/*", "cd @/d&&make", "cc -I@/d", "cat '@/my file'", "sh ~/repo/a|tee", 'cd "$HOME/repo"']
)
def test_a_command_that_names_the_original_leads_to_the_checkout(repo, command):
    tree = checked_out(repo).tree
    (repo / "only.log").touch()
    moved = relocated(f"{command} @/only.log @-two".replace("@", str(repo)), repo, tree)
    assert moved == re.sub(r"@|(~|\$HOME)/repo", str(tree), command) + f" {repo}/only.log {repo}-two"


def test_a_branch_that_appears_meanwhile_is_not_overwritten(repo):
    saved = round_trip(repo, f"echo 1 > a; git -C {repo} branch guard/x")
    assert saved.branch == "guard-x-2" and sh(repo, "git show guard/x:a guard-x-2:a") == "a\n1\n"


@pytest.mark.parametrize("harm", ["git clone -q . clone; echo mine > clone/a", "echo mine > a; rm -rf {repo}/.git"])
def test_work_that_cannot_go_on_the_branch_is_never_removed(repo, harm):
    record = checked_out(repo)
    sh(record.tree, harm.format(repo=repo))
    kept = Path(settle(record, FINISHED).failure.rpartition(" ")[2].rstrip("."))
    assert "mine\n" in [path.read_text() for path in kept.rglob("a")]


def test_a_shallow_sparse_detached_clone_with_no_identity(repo):
    sh(repo, "git commit --allow-empty -m Second; git clone -q --depth 1 file://$PWD ../shallow")
    sh(shallow := repo.parent / "shallow", "git switch --detach; git sparse-checkout set nothing; : > ~/.gitconfig")
    assert round_trip(shallow, "cat d/b > copy; git log").paths == ["copy"]
    assert sh(shallow, "git log -1 --format=%an guard/x") == "guard\n"


def test_submodules_are_there_and_their_changes_come_home(repo):
    sh(
        repo,
        "git clone -q . ../lib; git submodule add ../lib libs/one; git submodule add ../lib two; git commit -m Libs",
    )
    saved = round_trip(repo, 'test -z "$(git status -s)"; cat two/a > copy; echo changed > libs/one/a')
    assert saved.paths == ["copy", "libs/one"]
    assert sh(repo, "git -C libs/one show $(git rev-parse guard/x:libs/one):a; cat libs/one/a") == "changed\na\n"


def test_a_submodule_can_be_moved_or_added(repo):
    sh(repo, "git clone -q . ../lib; git submodule add ../lib one; git commit -m Lib")
    round_trip(repo, f"git mv one moved; git submodule add {repo}/../lib added")
    assert sh(repo, "git ls-tree -d --name-only guard/x").split() == ["added", "d", "moved"]


def test_large_files_are_there_and_come_home(repo, find_tool, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(find_tool('git-lfs')).parent}:{os.environ['PATH']}")
    sh(repo, "git lfs install; git lfs track '*.bin'; echo old > old.bin; git add .; git commit -m Large")
    work = "rm old.bin; git checkout old.bin; cat old.bin > a; echo 1 > one.bin; git add .; git commit -m One"
    round_trip(repo, f"{work}; echo 2 > one.bin")
    assert sh(repo, "git switch -q guard/x; cat a one.bin; git checkout -q HEAD~; cat one.bin") == "old\n2\n1\n"


@pytest.mark.parametrize(
    "name", ["ok", "a/b.c", "é", "a b", "a..b", "-a", "a/", "a/.b", "a.lock", "a@{1}", "HEAD", "a\\b", "a@b"]
)
def test_a_name_is_refused_if_git_would_refuse_it(repo, name):
    by_git = subprocess.run(["git", "check-ref-format", "--branch", name], cwd=repo, capture_output=True).returncode
    assert bool(names.objection(name)) is bool(by_git)


@pytest.mark.parametrize(
    ("prepare", "words"),
    [
        ("git branch guard", "exists"),
        ("git branch Guard/X/y", "exists"),
        ("rm -rf .git", "git init"),
        ("rm -rf .git; git init", "no commit"),
    ],
)
def test_a_run_that_could_leave_no_branch_does_not_start(repo, prepare, words):
    sh(repo, prepare)
    with pytest.raises(UsageError, match=words):
        checked_out(repo)


def test_a_checkout_gets_the_ignored_settings_of_its_workspace_and_the_folders_above(repo):
    wanted = [".codex/rules/a.rules", "p[1]/.claude/hooks/deny.sh", "p[1]/.claude/settings.local.json"]
    for name in (*wanted, "d/.claude/settings.local.json", "p[1]/.claude/other"):
        (repo / name).parent.mkdir(parents=True, exist_ok=True)
        (repo / name).touch()
    (repo / ".git/info/exclude").write_text(".claude\n.codex\n")
    assert sorted(copy_included(repo, repo.parent / "tree", repo / "p[1]")) == wanted


@pytest.mark.parametrize("damage", ["{", "{}", "[]", "5", '{"version": 1}', '{"version": 2}'])
def test_a_checkout_whose_record_cannot_be_read_is_left_and_stops_no_other_run(repo, damage):
    record = checked_out(repo)
    Path(record.folder, "record.json").write_text(damage)
    orphans.recover(repo.parent / "state")
    assert (record.tree / "a").exists()
