import pytest

from guardrun.drivers.events import Kind, ToolCall
from guardrun.supervisor.judge.analysis.bash import parse
from guardrun.supervisor.judge.analysis.call import analyse

EFFECTS = {
    "read": ["cat a", "sed -n '1,20p' a", "nl -ba a | sed -n 1,9p", "git -C x log -3", "cd a && head b 2>/dev/null"],
    "search": ["rg foo", "find . -name '*.py' | xargs grep foo", "ls -la", "bash -lc 'grep -r a .'"],
    "edit": [
        "sed -i s/a/b/ f",
        "cat <<EOF > f\nx\nEOF",
        "git apply p",
        "python -c \"open('f', 'w').write('')\"",
        "rm f",
    ],
    "check": ["pytest > log", "timeout 60 python -m pytest | tail", "cd web && npm test"],
    "wait": ["sleep 5", "sleep 30 && gh run view", "while ! curl -s x; do sleep 5; done", "gh run watch 7"],
    "no_op": ["true", ":", "echo 'rm -rf /'", "cd src", "# a thought"],
    "unknown": ["./deploy", "python a.py", "curl example.test", "git push"],
}
CHECKS = {
    "test": [
        "python3 -m unittest discover",
        "uv run --with x pytest -q",
        ".venv/bin/pytest",
        "FOO=1 npx vitest run",
        "npm run test:unit",
        "yarn jest",
        "bundle exec rspec",
        "python manage.py test",
        "./tests/runtests.py forms",
        "python test_a.py",
        "node --test",
        "make -j 4 test",
        "bash -lc 'cd a; pytest'",
        "docker compose run --rm app pytest",
        "./scripts/run_tests.sh",
    ],
    "build": ["make", "make -j4", "npm run build", "cargo build", "go build ./...", "cmake --build .", "gcc a.c"],
    "lint": ["ruff check .", "ruff format --check", "python -m mypy .", "pnpm lint", "go vet ./..."],
    "build test": ["cargo test", "go test ./...", "./gradlew :app:test", "mvn -q package"],
    "lint test": ["ruff check && pytest", "make lint test"],
    "build lint test": ["make check", ".ci/run"],
    "": [
        "echo pytest",
        "cat tests/test_a.py",
        "test -f a",
        "pip install pytest",
        "npm ci",
        "npm install jest",
        "pytest --collect-only",
        "pytest --version",
        "git commit -m 'make test'",
        "ruff format .",
        "make clean",
        "python check_users.py",
        "python -c 'import pytest'",
    ],
}


@pytest.mark.parametrize(("effect", "command"), [(key, each) for key, commands in EFFECTS.items() for each in commands])
def test_effect(effect: str, command: str) -> None:
    assert analyse(ToolCall("c", "sh", Kind.SHELL, {"command": command})).effect == effect


@pytest.mark.parametrize(("kinds", "command"), [(key, each) for key, commands in CHECKS.items() for each in commands])
def test_check_kinds(kinds: str, command: str) -> None:
    assert sorted(analyse(ToolCall("c", "sh", Kind.SHELL, {"command": command})).checks) == kinds.split()


@pytest.mark.parametrize(
    ("source", "decisive"),
    [
        ("t", True),
        ("cd a && t > log 2>&1 && echo ok", True),
        ("a; t # done", True),
        ("set -o pipefail; t 2>&1 | tail", True),
        ("set -e\nt\necho ok", True),
        ("t || exit 1", True),
        ("(cd a && t)", True),
        ("cat > f <<EOF && t\nx\nEOF", True),
        ("t | tail", False),
        ("cd a && t 2>&1 | tail", False),
        ("t || true", False),
        ("t; echo ok", False),
        ("t &", False),
        ("! t", False),
        ("echo $(t)", False),
        ("if t; then echo ok; fi", False),
        ("bash -c 't | cat'", False),
    ],
)
def test_whose_status_a_script_returns(source: str, decisive: bool) -> None:
    assert [command.decisive for command in parse(source).commands if command.argv == ("t",)] == [decisive]


def test_a_script_too_deep_or_too_long_to_follow_is_broken() -> None:
    assert parse("$(" * 2000 + "ls" + ")" * 2000).broken
    assert parse("ls; " * 40_000).broken
