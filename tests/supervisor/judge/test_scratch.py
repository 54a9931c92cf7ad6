"""Scratch files in a read-only run whose workspace, home and state are all in the temporary folder. Nothing is run."""

import pytest

from guardrun.drivers.events import Kind, ToolCall
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.judge.access.scratch import is_temporary
from guardrun.supervisor.judge.access.settings import AccessSettings
from guardrun.supervisor.judge.analysis.paths import TEMPORARY, Places
from guardrun.supervisor.resolving import resolved
from guardrun.supervisor.supervision import Supervision

READ_ONLY = {"approvals": Settings(), "mode": Settings(approve="all", policy=AccessSettings(mode="review"))}


@pytest.fixture(params=READ_ONLY)
def passes(request, tmp_path, monkeypatch):
    root = tmp_path.resolve()
    workspace = root / "repo" / "work"
    for folder in (workspace, root / "repo" / ".git", root / "home", root / "dir"):
        folder.mkdir(parents=True)
    (root / "repo" / ".git" / "HEAD").write_text("ref: refs/heads/main\n")
    (root / "link").symlink_to(workspace)
    (root / "dir" / "linked").symlink_to(root / "home" / ".bashrc")
    for name, value in {
        "TMPDIR": root,
        "HOME": root / "home",
        "GUARD_HOME": root / "state",
        "XDG_STATE_HOME": root / "state",
    }.items():
        monkeypatch.setenv(name, str(value))

    def judge(text, kind=Kind.SHELL):
        args = {"command" if kind == Kind.SHELL else "file_path": text.replace("@", str(root))}
        run = Supervision(READ_ONLY[request.param], str(workspace), facts=lambda call: [resolved(call, str(workspace))])
        judgement = run.feed(ToolCall("c", "tool", kind, args))
        assert not judgement.faults
        return not judgement.decisions

    return judge


@pytest.mark.parametrize(
    "command",
    [
        "git diff > @/out 2>> @/err",
        "ls | tee @/out",
        "mkdir -p @/new && cd @/new && cat a > b",
        "mkdir -p @/new; cd @/new; ls > b",
        'd=$(mktemp -d)\ncd "$d"\nls > a',
        "cd @/dir && ls | tee a && ls > b",
        "cd src; ls > @/out",
        "cp a.py @/ && cp -r src @/dir",
        "sed -i s/a/b/ @/out; rm -f @/out",
        "mktemp; mktemp -d; mktemp -t a.XXXX; mktemp @/a.XXXX",
        'log=$(mktemp); ls > "$log"; rm "$log"',
        'd="$(mktemp -d)" && ls > $d/a && rm -rf "$d"',
        'ls > $TMPDIR/a; ls > "${TMPDIR:-/tmp}/a"',
    ],
)
def test_scratch_files_may_be_written(passes, command):
    assert passes(command)


@pytest.mark.parametrize(
    "command",
    [
        "ls > @/repo/work/a",
        "ls > @/repo/beside",
        "ls > @/home/.bashrc",
        "ls > @/state/guard/state.db",
        "ls > @/guard-run-1/settings.json",
        "ls > @/link/a",
        "ls > ../../beside",
        "ls > @/dir/linked",
        "ls > @/other/.git/config",
        "cp linked @/dir",
        "cp -r repo @",
        "cp -l a @/a",
        "cp -a link @/new && ls > @/new/a",
        "mv @/dir @/new && ls > @/new/linked",
        "ln -s @/dir @/new",
        "mv a @/a",
        "mv @/repo @/old",
        "rm -rf @/dir",
        "rm @/*",
        "sed -i s/a/b/ @/dir/*",
        "find @ -delete",
        "mktemp a.XXXX",
        "mktemp -p .",
        "TMPDIR=. mktemp",
        "f=$(mktemp); f=a; ls > $f",
        "f=$(mktemp); read f; ls > $f",
        "false && d=$(mktemp -d); ls > $d/a",
        "f=$(mktemp); ls > '$f'",
        "d=$(mktemp -d); rm -rf $d/../dir",
        "cd @/absent; rm a.py",
        "cd @/absent || ls > a.py",
        "cd @/absent && ls\n{ ls; } > a.py",
        "false && cd /tmp; ls > a.py",
        "true || cd /tmp && ls > a.py",
        "cd /tmp | cat; ls > a.py",
        "cd /tmp & ls > a.py",
        'd=$(mktemp -d); cd "$d/absent"; rm -rf *',
        "TMPDIR=.; ls > $TMPDIR/a",
    ],
)
def test_the_rest_of_the_temporary_folder_may_not(passes, command):
    assert not passes(command)


def test_an_edit_tool_may_write_scratch(passes):
    assert passes("@/notes.md", Kind.EDIT)
    assert not passes("@/link/notes.md", Kind.EDIT)


def test_what_lies_beside_the_workspace_is_scratch_only_in_a_temporary_folder_of_its_own():
    places = Places("/tmp/job/work", {TEMPORARY: "/tmp/job/tmp"})
    assert [is_temporary(path, places) for path in ("/tmp/job/a", "/tmp/job/tmp/a", "/tmp/a")] == [False, True, True]
    assert is_temporary("/tmp/a", Places("/tmp/work", {}))


def test_it_is_the_environment_that_says_where_a_variable_leads(passes, monkeypatch):
    monkeypatch.setenv("TMPDIR", ".")
    assert not passes("mktemp")
    monkeypatch.delenv("TMPDIR")
    assert not passes("ls > $TMPDIR/a")


@pytest.mark.parametrize(
    ("text", "kind", "is_note"),
    [
        ("@/home/.claude/projects/p/memory/a.md", Kind.EDIT, True),
        ("@/home/.local/state/guard/guard-run-a/agent/link/plans/a.md", Kind.EDIT, True),
        ("@/moved/plans/a.md", Kind.EDIT, True),
        ("mkdir -p ~/.claude/plans && echo a >> ~/.claude/plans/a.md", Kind.SHELL, True),
        ("@/home/.claude/CLAUDE.md", Kind.EDIT, False),
        ("@/home/.claude/plans/a.sh", Kind.EDIT, False),
        ("@/home/.claude/plans/../CLAUDE.md", Kind.EDIT, False),
        ("@/home/.claude/plans/link.md", Kind.EDIT, False),
        ("rm ~/.claude/plans/a.md", Kind.SHELL, False),
        ("rm -r ~/.claude/plans", Kind.SHELL, False),
    ],
)
def test_the_agents_own_plans_and_notes_pass(passes, tmp_path, monkeypatch, text, kind, is_note):
    (tmp_path / "home/.claude/plans").mkdir(parents=True)
    (tmp_path / "home/.claude/plans/link.md").symlink_to(tmp_path / "repo/work/README.md")
    (overlay := tmp_path / "home/.local/state/guard/guard-run-a/agent").mkdir(parents=True)
    (overlay / "link").symlink_to(tmp_path / "home/.claude")
    (tmp_path / "moved").symlink_to(tmp_path / "home/dotfiles")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "moved"))
    assert passes(text, kind) == is_note


def test_an_empty_git_folder_that_a_sandbox_left_is_no_repository(passes, tmp_path):
    (tmp_path / ".git").mkdir()
    assert passes("echo a > $TMPDIR/out")
