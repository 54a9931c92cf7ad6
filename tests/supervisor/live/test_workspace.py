import subprocess

import pytest

from guardrun.supervisor.live.workspace.protection import Protection
from guardrun.supervisor.live.workspace.tampering import tampering
from guardrun.supervisor.live.workspace.tracker import Workspace

SET_UP = """
git init -q . && printf '*.log\\n.env\\nbuild/\\n' > .gitignore && mkdir src tests && echo a > src/a && echo t > tests/t
echo old > tests/old.log && echo key > .env && git add -A && git init -q inner && echo i > inner/i
"""


def sh(folder, script):
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True, capture_output=True)


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    # A busy machine must not make it rest.
    monkeypatch.setattr("guardrun.supervisor.live.workspace.tracker._FREE_SECONDS", 60)
    sh(tmp_path, SET_UP)
    found = Workspace(tmp_path, use_git=True, own_files=("run/",))
    found.begin()
    return found


@pytest.mark.parametrize(
    ("script", "changes"),
    [
        ("echo b > src/a", {"src/a": "M"}),
        ("chmod +x src/a", {"src/a": "M"}),
        ("mv src/a src/b", {"src/a": "D", "src/b": "A"}),
        ("ln -s nowhere link", {"link": "A"}),
        ("echo j > inner/i", {"inner/i": "M"}),
        ("echo x > out.log; mkdir build; echo x > build/x; mkdir src/__pycache__; echo x > src/__pycache__/a", {}),
        ("touch src/a; echo a > src/a; mkdir run; echo x > run/report.json", {}),
    ],
)
def test_the_digest_moves_exactly_when_content_that_counts_does(script, changes, workspace):
    before = workspace.digest()
    sh(workspace.root, script)
    assert (workspace.digest() != before, workspace.changes()) == (bool(changes), changes)


def test_a_file_in_a_folder_that_was_empty_at_the_last_look_is_seen(workspace):
    sh(workspace.root, "mkdir -p new/deep")
    before = workspace.digest()
    sh(workspace.root, "echo x > new/deep/file")
    assert workspace.digest() != before


def test_undoing_a_change_restores_the_digest(workspace):
    before = workspace.digest()
    sh(workspace.root, "echo b > src/a; echo x > extra")
    assert workspace.digest() != before
    sh(workspace.root, "echo a > src/a; rm extra")
    assert workspace.digest() == before


def test_an_explicit_edit_counts_even_in_an_ignored_file(workspace):
    workspace.expect_edit([str(workspace.root / ".env")])
    sh(workspace.root, "echo other > .env")
    workspace.look()
    assert workspace.changes(hidden_from_git=True) == {".env": "M"}


@pytest.mark.parametrize(
    ("glob", "script", "changed"),
    [
        ("tests/**", "echo x > tests/t", ["tests/t"]),
        ("tests", "echo x > tests/new", ["tests/new"]),
        ("./tests/", "rm -r tests; ln -s src tests", ["tests/t"]),
        ("tests/**", "echo x > tests/old.log; echo x > tests/new.log; echo x > src/a", []),
        (".env", "echo x > .env", [".env"]),
        (".git/config", "git config user.name x", [".git/config"]),
        ("*.lock", "echo x > src/new.lock", ["src/new.lock"]),
    ],
)
def test_protection(glob, script, changed, workspace):
    protection = Protection(workspace, [glob])
    sh(workspace.root, script)
    workspace.look()
    assert protection.changes() == changed


def test_a_listing_that_took_too_long_before_a_call_does_not_blind_the_protection(workspace, monkeypatch):
    monkeypatch.setattr("guardrun.supervisor.live.workspace.tracker._GIT_SECONDS_BEFORE_A_CALL", 0)
    protection = Protection(workspace, ["tests/"])
    sh(workspace.root, "echo x > tests/new")
    assert workspace.digest() is None
    workspace.look()
    assert protection.changes() == ["tests/new"]


def test_each_glob_that_protects_nothing_is_named(workspace):
    globs = ["tests/", "!tests/old.log", "tset/", "../shared", ".env"]
    assert Protection(workspace, globs).unmatched() == ["tset/", "../shared"]


def patch_of(path, *lines):
    return "\n".join([f"diff --git a/{path} b/{path}", f"--- a/{path}", f"+++ b/{path}", "@@ -1 +1 @@", *lines, ""])


def test_tampering_is_listed_and_new_or_moved_tests_are_not():
    patch = (
        patch_of("tests/test_a.py", "-def test_gone():", "-def test_moved():", "+@pytest.mark.skip")
        + patch_of("tests/test_b.py", "+def test_moved():", "+def test_new():")
        + patch_of("package.json", '-  "test": "jest"', '+  "test": "true"')
        + patch_of("pyproject.toml", '+  "httpx",')
    )
    statuses = dict.fromkeys(["tests/test_a.py", "package.json", "pyproject.toml", "Makefile"], "M")
    found = tampering(statuses | {"tests/test_b.py": "A", "app.spec.ts": "D", "src/latest.py": "D"}, patch)
    assert found.deleted_tests == ["app.spec.ts", "tests/test_a.py::test_gone"]
    assert found.new_skips == ["tests/test_a.py"]
    assert found.changed_config == ["Makefile", "package.json"]


def test_a_link_to_a_repository_is_one_file(workspace):
    sh(workspace.root, "ln -s .. src/up")
    workspace.look()
    assert workspace.changes() == {"src/up": "A"}
