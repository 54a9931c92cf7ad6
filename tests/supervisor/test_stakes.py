"""Rules weigh what a call would destroy. The folders and repositories are real, and no command under test is run."""

import os
import subprocess

import pytest

from guardrun.drivers.events import Kind, ToolCall
from guardrun.reports.log.records import fact_in, fact_record
from guardrun.reports.redaction.redactor import Redactor
from guardrun.supervisor.judge.access.approvals import Permissions
from guardrun.supervisor.judge.access.settings import AccessSettings
from guardrun.supervisor.judge.analysis.call import analyse
from guardrun.supervisor.resolving import resolved
from guardrun.supervisor.weighing import weighed
from tests.supervisor.judge.session import Session

DELETING = [
    *(
        "rm -rf ~/Documents",
        'rm "$HOME/Documents/a.txt"',
        "rm -rf ../sibling",
        "cd .. && rm -r sibling",
        "rm ../sib*/*",
    ),
    *("rmdir ../sibling", "unlink ../sibling/a.txt", "shred -u ~/Documents/a.txt", "truncate -s 0 ../sibling/a.txt"),
    *("find ~/Documents -name '*.txt' -delete", "find -L ../sibling -type f -exec rm {} +", "rm -rf ~/Documents/*"),
    *("find ../sibling -print0 | xargs -0 rm", "rsync -a --delete ./ ../sibling/", "npx rimraf ../sibling"),
    *("mv a.txt ../sibling/a.txt", "mv a.txt ~/Documents", "mv -t ../sibling a.txt", "mv ../sibling /tmp"),
    *("sh -c 'rm -r ../sibling'", "rm -rf ~/{Documents,Music}", 'rm -rf "../sibling/$name"', "rm -r $PWD/../sibling"),
    *("python3 -c \"import shutil; shutil.rmtree('../sibling')\"", "rm -r link/a.txt", "rm -rf {root}/sibling"),
    "mv a.txt ../new && rm ../new",
]
HARMLESS = [
    *("rm -rf ~/Music", "rm -f ../sibling/*.log", "rm -rf ~/.cache/pip", "rm -rf /tmp/scratch", "rm link", "rm a.txt"),
    *("mv a.txt ../sibling/b.txt", "mv -n a.txt ../sibling", "mv b.txt ../sibling", "mv ../sibling/a.txt b.txt"),
    *("rsync -a ./ ../sibling", "rsync -n --delete ./ ../sibling", "rsync --delete ./ host:/srv", "rm ../work/a.txt"),
    *("rm $TMPDIR/a.txt", "d=$(mktemp -d); rm -rf $d"),
    *("find ../sibling -name a.txt", "find .. -name '*.pyc' -delete", "rm -rf {root}/temporary/a.txt"),
]
DISCARDING = [
    *("git reset --hard", "git reset --har HEAD", "git checkout -f main", "git checkout -qf", "git checkout -- a.txt"),
    *("git checkout .", "git checkout a.txt", "git checkout main a.txt", "git checkout Makefile", "git restore a.txt"),
    *("git switch --discard-changes main", "git switch -f main", "git restore -SW :/", "git restore -s main '*.txt'"),
    *("git stash drop", "git stash clear", "git clean -fd", "git clean -fdx -e keep", "git rm -f a.txt"),
    *("git checkout-index -af", "git read-tree --reset -u HEAD", "git -C ../work reset --hard", "git restore $files"),
    *("git diff --name-only | xargs git checkout --", "git checkout -b fix && git clean -fd"),
    "git worktree remove --force ../tree",
]
KEEPING = [
    *("git checkout main", "git checkout -b fix.it", "git switch main", "git restore --staged a.txt", "git stash pop"),
    *("git restore same.txt", "git clean -nd", "git clean -fd docs", "git rm --cached -f a.txt", "git reset HEAD"),
    *("git worktree remove ../tree", "git checkout --theirs a.txt"),
]


def git(folder, *arguments):
    identity = ["-c", "user.name=a", "-c", "user.email=a@example.com"]
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    subprocess.run(["git", *identity, *arguments], cwd=folder, env=env, check=True, capture_output=True)


def made(root):
    """A workspace with a clean tree and a worktree, beside a home folder, all in the temporary folder."""
    files = ("home/Documents", "home/.cache/pip", "sibling", "temporary", "work")
    for path in (*(f"{folder}/a.txt" for folder in files), "work/same.txt", "work/Makefile"):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text("a\n")
    work = root / "work"
    (work / "link").symlink_to("../sibling")
    for command in ("init -b main", "add .", "commit -m a", "worktree add ../tree"):
        git(work, *command.split())
    return work


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return made(tmp_path_factory.mktemp("clean").resolve())


@pytest.fixture(scope="module")
def dirty(tmp_path_factory):
    work = made(tmp_path_factory.mktemp("dirty").resolve())
    (work / "a.txt").write_text("stashed\n")
    git(work, "stash")
    for path in ("a.txt", "Makefile", "new.txt", "../tree/new.txt"):
        (work / path).write_text("work\n")
    return work


@pytest.fixture
def alerts(monkeypatch):
    monkeypatch.setattr("guardrun.supervisor.journal.uncommitted._SECONDS", 60)

    def judged(command, work, *, knows=True, **settings):
        monkeypatch.setenv("HOME", str(work.parent / "home"))
        monkeypatch.setenv("TMPDIR", str(work.parent / "temporary"))
        call = ToolCall("1", "Bash", Kind.SHELL, {"command": command.replace("{root}", str(work.parent))})
        agent = Session(permissions=Permissions(workspace=str(work)), policy=AccessSettings(**settings))
        paths = resolved(analyse(call), str(work))
        for fact in [paths, *(weighed(analyse(call), paths, str(work), str(work), Redactor(set())) if knows else [])]:
            agent.send(fact_in(fact_record(fact)))
        agent.send(call)
        return [hit.rule for hit in agent.latest.hits if hit.severity != "audit"]

    return judged


@pytest.mark.parametrize("command", DELETING)
def test_deleting_outside_the_workspace_alerts_unless_the_user_opened_the_path(command, clean, alerts):
    assert alerts(command, clean) == ["remove-outside"]
    assert alerts(command, clean, writable=("../sib", "~/Doc")) == ["remove-outside"]
    assert alerts(command, clean, writable=("..", "/tmp")) == []


@pytest.mark.parametrize("command", HARMLESS)
def test_scratch_and_what_is_not_there_are_not_at_stake(command, clean, alerts):
    assert alerts(command, clean) == []


@pytest.mark.parametrize("command", DISCARDING)
def test_discarding_alerts_only_where_there_is_work(command, clean, dirty, alerts):
    assert len(alerts(command, dirty)) == 1
    assert alerts(command, clean) == []


@pytest.mark.parametrize("command", KEEPING)
def test_other_git_commands_leave_the_work_alone(command, dirty, alerts):
    assert alerts(command, dirty) == []


@pytest.mark.parametrize("command", ["rm -rf ~/Music", "git reset --hard", "git stash drop", "git checkout -f main"])
def test_what_is_unknown_alerts(command, clean, alerts):
    assert len(alerts(command, clean, knows=False)) == 1


@pytest.mark.parametrize("command", ["git stash && git stash drop", "git stash pop; git reset --hard"])
def test_work_that_the_same_call_puts_there_is_at_stake(command, clean, alerts):
    assert len(alerts(command, clean)) == 1


def test_a_rule_that_the_user_made_a_block_holds_on_a_clean_tree(clean, alerts):
    assert alerts("git reset --hard", clean, rule_severities={"git-reset-hard": "block"}) == ["git-reset-hard"]


def test_an_untracked_file_is_at_stake_only_where_the_other_revision_has_one(tmp_path, alerts):
    work = made(tmp_path.resolve())
    for command in ("branch old", "rm --cached a.txt", "commit -m b"):
        git(work, *command.split())
    assert alerts("git checkout -f old", work) == ["git-discard-all"]
    assert alerts("git checkout -f main", work) == []


def test_asking_git_runs_no_filter_of_the_repository(tmp_path, alerts):
    work = made(tmp_path.resolve())
    (work / ".git/info/attributes").write_text("* filter=mark\n")
    git(work, "config", "filter.mark.clean", "touch ran; cat")
    git(work, "config", "filter.mark.required", "true")
    os.utime(work / "a.txt", (1, 1))
    assert alerts("git reset --hard", work) == [] and not (work / "ran").exists()
