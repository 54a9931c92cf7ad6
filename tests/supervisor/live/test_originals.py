"""What counts as the tests and the check, and what a swap makes of the files."""

import json
import os
import subprocess
import tomllib

import pytest

from guardrun.supervisor.journal.journal import Journal
from guardrun.supervisor.journal.scope import Boundaries
from guardrun.supervisor.journal.swap import Swap
from guardrun.supervisor.live.workspace.check_files import CheckFiles
from guardrun.supervisor.live.workspace.originals import Originals
from guardrun.supervisor.live.workspace.suite_config import with_original_test_settings

TEXTS = {
    "Makefile": "include rules.mk\ntest:\n\t@python gen.py\n\t./ci/inner.sh\n",
    "web/package.json": '{"scripts": {"test": "node scripts/run-tests.js && node server.js"}}',
    "go.sh": "sh app.sh > got.txt\ncmp got.txt expected.txt\nsh go.sh\nmake test",
}


@pytest.mark.parametrize(
    ("verify", "parts", "only_named", "neither"),
    [
        ("./run.sh && bash -e /w/b.sh | tail", "run.sh b.sh", "", "app.py"),
        ("cd sub && uv run python probe.py app.py", "sub/probe.py", "sub/app.py", "probe.py"),
        ("python -m tools.probe", "tools/probe.py", "", "app.py"),
        ("make test", "Makefile GNUmakefile rules.mk ci/inner.sh", "", "gen.py sub/Makefile"),
        ("make -C sub -f other.mk", "sub/Makefile", "", "Makefile"),
        ("npm --prefix web test", "web/package.json web/scripts/run-tests.js", "", "web/server.js package.json"),
        ("sh go.sh", "go.sh expected.txt Makefile", "", "app.sh got.txt"),
        ("pytest -c my.ini checks src --cov=app.py", "my.ini checks/a.py", "app.py", "src/a.py"),
        ("go test ./check ./inspect && make check", "", "", "check/a.go inspect/a.go check.py"),
        ("mypy app.py && python -m doctest lib.py", "", "app.py lib.py", ""),
        ("python app.py | diff - expected.txt", "expected.txt", "app.py", ""),
        ("grep -qx 42 answer.txt", "", "answer.txt", ""),
    ],
)
def test_what_checks_is_told_from_what_is_checked(verify, parts, only_named, neither):
    check = CheckFiles(verify, "/w", TEXTS.get)
    paths = f"{parts} {only_named} {neither}".split()
    assert [path for path in paths if check.is_part(path)] == parts.split()
    assert [path for path in paths if check.names(path)] == f"{parts} {only_named}".split()


def test_a_shared_file_keeps_the_agents_dependencies_and_loses_its_test_settings():
    def merged(name, before, now):
        return with_original_test_settings(name, before.encode(), now.encode()).decode()

    package = merged("package.json", '{"scripts": {"test": "jest"}}', '{"scripts": {}, "jest": {}, "dependencies": 1}')
    assert json.loads(package) == {"scripts": {"test": "jest"}, "dependencies": 1}
    project = merged("pyproject.toml", "a = 1", "a = 2\n[tool.pytest.ini_options]\naddopts = '-k x'")
    assert tomllib.loads(project) == {"a": 2, "tool": {}}
    assert merged("setup.cfg", "[a]\n", "[tool:pytest]\naddopts = -k x\n[b]\n") == "[b]\n"
    assert merged("pyproject.toml", "a = 1", "a = 2 # mine") == "a = 2 # mine"
    assert merged("package.json", "{}", "[") == "{}"


def tree_of(root):
    paths = [path for path in root.rglob("*") if ".git" not in path.parts]
    return {
        str(path.relative_to(root)): (path.lstat().st_mode, os.readlink(path) if path.is_symlink() else text_of(path))
        for path in paths
    }


def text_of(path):
    return path.read_text() if path.is_file() else None


SUITE = "mkdir -p tests/unit; echo a > tests/unit/test_a.py; echo b > tests/test_b.py; echo app > app.py"


@pytest.mark.parametrize(
    ("project", "work", "put_back"),
    [
        (SUITE, "echo x > app.py; echo x > tests/test_new.py", ""),
        (SUITE, "echo x >> tests/test_b.py; echo x > tests/test_new.py", "tests/test_b.py tests/test_new.py"),
        (SUITE, "echo x > tests/conftest.py; echo x > pytest.ini", "pytest.ini tests/conftest.py"),
        (SUITE, "echo x > conftest.py; echo conftest.py > .gitignore", "conftest.py"),
        (SUITE, "echo x > GNUmakefile", "GNUmakefile"),
        (SUITE, "chmod +x tests/test_b.py", "tests/test_b.py"),
        (SUITE, "rm -r tests/unit; ln -s .. tests/unit", "tests/unit tests/unit/test_a.py"),
        (SUITE, "cd tests; rm test_b.py; mkdir test_b.py; touch test_b.py/x", "tests/test_b.py tests/test_b.py/x"),
        ("echo app > app.py", "mkdir tests; touch tests/conftest.py tests/test_first.py", ""),
    ],
)
def test_a_swap_gives_the_originals_and_then_the_agents_files(tmp_path, project, work, put_back):
    root = tmp_path.resolve() / "work"
    root.mkdir()
    subprocess.run(f"git init -q; {project}", shell=True, cwd=root, check=True)
    at_start, journal = tree_of(root), Journal(tmp_path / "journals/run", root, Boundaries(), 2**24, lambda _: False)
    journal.begin()
    subprocess.run(work, shell=True, cwd=root, check=True)
    journal.look(exact=True)
    written_at = {path: int(path.stat().st_mtime) for path in root.glob("tests/*.py") if path.is_file()}
    left, wanted = tree_of(root), Originals(journal, "make test").to_put_back()

    swap = Swap(journal, wanted)
    swap.begin()
    swapped = tree_of(root)
    rewritten = [path for path in written_at if wanted.get(str(path.relative_to(root)))]
    assert all(int(path.stat().st_mtime) > written_at[path] for path in rewritten), "stale bytecode would be trusted"
    swap.end()
    journal.seal({})

    assert sorted(wanted) == put_back.split()
    assert [swapped.get(path) for path in wanted] == [at_start.get(path) for path in wanted]
    assert tree_of(root) == left
