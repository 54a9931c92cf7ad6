"""Which commands are checks: test runners, builds and linters, however they are launched."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from enum import StrEnum


class Check(StrEnum):
    TEST = "test"
    BUILD = "build"
    LINT = "lint"


def names(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


_TESTS = (
    "pytest py.test unittest nose2 nosetests doctest tox nox trial behave jest vitest mocha ava tap karma jasmine "
    "cypress rspec minitest phpunit pest ctest bats prove gotestsum busted"
)
_LINTERS = (
    "ruff flake8 pylint pyflakes pycodestyle mypy pyright basedpyright ty pyre black isort bandit pre-commit eslint "
    "prettier biome oxlint stylelint standard golangci-lint staticcheck gofmt rustfmt rubocop shellcheck hadolint "
    "yamllint markdownlint actionlint phpstan psalm phpcs clang-tidy cppcheck ktlint swiftlint lint-imports"
)
_BUILDERS = "gcc g++ cc c++ clang clang++ rustc javac kotlinc swiftc webpack rollup esbuild py_compile compileall build"
_PROGRAMS: dict[str, set[Check]] = {
    **{name: {Check.TEST} for name in _TESTS.split()},
    **{name: {Check.LINT} for name in _LINTERS.split()},
    **{name: {Check.BUILD} for name in _BUILDERS.split()},
    "sphinx-build": {Check.BUILD},
    "tsc": {Check.BUILD, Check.LINT},
}
# Programs whose operands name what to do.
_TASK_RUNNERS = names(
    "npm pnpm yarn bun deno make gmake just task rake rails mix cargo go dotnet swift zig mvn mvnw gradle gradlew sbt "
    "bazel bazelisk buck2 composer stack cabal dune lein flutter dart meson ninja cmake xcodebuild nx turbo ng next "
    "vite playwright hatch uv poetry pdm manage.py setup.py django django-admin artisan mkdocs docker"
)
_BUILD_BY_DEFAULT = {"make", "gmake", "ninja", "xcodebuild"}
_CONTAINERS = {"docker", "docker-compose", "podman"}
_LAUNCHERS = {"npx", "bunx", "uvx", "xvfb-run"}
_LAUNCHING_VERBS = names("uv poetry pdm pipenv hatch rye pixi conda pipx bundle pnpm npm yarn coverage")
_OPTIONS_WITH_VALUE = names(
    "-C -f -j -n -p -W -X --with --python --project --directory --extra --group --package --prefix --filter --from "
    "--cwd --dir --workspace --name"
)
_INTERPRETERS = names("python pypy node tsx ts-node ruby php perl sh bash zsh dash")
_ONLY_ASKS = {"--version", "--help", "-h", "--collect-only", "--co", "--list", "--listTests", "--dry-run", "--no-run"}
_EVERYTHING = {Check.TEST, Check.BUILD, Check.LINT}
_TASKS = (
    (r"(run_?)?tests?|specs?|e2e|pytest|unittests?|nextest|coverage|t", {Check.TEST}),
    (r"build|compile|assemble|package|all|dist", {Check.BUILD}),
    (r"lint|clippy|vet|typecheck|types|analyze|checkstyle|mypy|ruff|eslint", {Check.LINT}),
    (r"ci|checks?|verify|validate", _EVERYTHING),
)
_COMPILED = names("cargo go dotnet swift zig mvn mvnw gradle gradlew sbt bazel stack cabal dune mix")


def unversioned(program: str) -> str:
    return program.rstrip("0123456789.")


def checks_run_by(argv: Sequence[str]) -> set[Check]:
    if not argv or not _ONLY_ASKS.isdisjoint(argv):
        return set()
    program = posixpath.basename(argv[0])
    rest = _from_first_operand(argv[1:])
    if program in _PROGRAMS:
        return set() if rewrites_files(argv) else set(_PROGRAMS[program])
    if program in _LAUNCHERS:
        return checks_run_by(rest)
    if unversioned(program) in _INTERPRETERS:
        if "--test" in argv:
            return {Check.TEST}
        inline = not {"-c", "-e", "-"}.isdisjoint(argv[: len(argv) - len(rest)])
        return set() if inline or not rest else checks_run_by(rest) or _checks_in_script_name(rest[0])
    if program in _LAUNCHING_VERBS and rest and rest[0] in ("run", "exec", "dlx"):
        inner = _from_first_operand(rest[1:])
        return checks_run_by(inner) or _checks_in_tasks(inner[:1])
    if program in _CONTAINERS and not {"run", "exec"}.isdisjoint(rest[:2]):
        # Where the image's name ends and its command begins is not worth a table of every option.
        return next(filter(None, (checks_run_by(rest[at:]) for at in range(2, min(len(rest), 20)))), set())
    if program in _TASK_RUNNERS:
        return _checks_of_task_runner(program, argv, rest)
    own_script = "/" in argv[0] and not argv[0].startswith(("/bin/", "/usr/bin/"))
    return _checks_in_script_name(argv[0]) if own_script else set()


def rewrites_files(argv: Sequence[str]) -> bool:
    """Whether this is a formatter at work, which checks nothing."""
    if not argv or not {"--check", "--diff", "--check-only"}.isdisjoint(argv):
        return False
    program = posixpath.basename(argv[0])
    if program in ("prettier", "gofmt"):
        return "--write" in argv or "-w" in argv
    formats = program in ("ruff", "biome", "cargo", "go") and not {"format", "fmt"}.isdisjoint(argv[1:2])
    return formats or program in ("black", "isort", "rustfmt")


def _from_first_operand(words: Sequence[str]) -> Sequence[str]:
    position = 0
    while position < len(words) and words[position].startswith(("-", "+")):
        position += 2 if words[position] in _OPTIONS_WITH_VALUE else 1
    return words[position:]


def _checks_of_task_runner(program: str, argv: Sequence[str], rest: Sequence[str]) -> set[Check]:
    tasks = [word for word in rest if not word.startswith("-") and "=" not in word]
    if program in _BUILD_BY_DEFAULT and not set(tasks) - {"clean"} and list(tasks) != ["clean"]:
        return {Check.BUILD}
    if program == "cmake":
        return {Check.BUILD} if "--build" in argv else set()
    if not tasks or (program, tasks[0]) == ("npm", "ci"):
        return set()
    if program == "cargo" and tasks[0] in ("check", "clippy"):
        return {Check.BUILD, Check.LINT}
    if program in ("mvn", "mvnw", "gradle", "gradlew") and not {"install", "package", "build"}.isdisjoint(tasks):
        skips = any(word == "-x" or "skip" in word for word in argv)
        return {Check.BUILD} if skips else {Check.BUILD, Check.TEST}
    if program in ("yarn", "pnpm", "bun") and (inner := checks_run_by(rest)):
        return inner
    several = program in _BUILD_BY_DEFAULT or program in ("mvn", "mvnw", "gradle", "gradlew", "sbt", "turbo", "rake")
    found = _checks_in_tasks(tasks if several else tasks[1:2] if (program, tasks[0]) == ("bun", "run") else tasks[:1])
    # These compile what they test.
    return found | {Check.BUILD} if Check.TEST in found and program in _COMPILED else found


def _checks_in_tasks(tasks: Sequence[str]) -> set[Check]:
    found: set[Check] = set()
    for task in tasks:
        parts = re.split(r"[-_:./]", re.sub(r"(?<=[a-z])(?=[A-Z])", "-", task).lower())
        found |= next((kinds for name, kinds in _TASKS if any(re.fullmatch(name, part) for part in parts)), set())
    return found


def _checks_in_script_name(path: str) -> set[Check]:
    name = posixpath.basename(path)
    if name == "run":  # As in `.ci/run` and `tests/run`.
        name = posixpath.basename(posixpath.dirname(path))
    found = _checks_in_tasks([name])
    # `check_users.py` is more often a probe than the project's whole suite.
    return set() if found == _EVERYTHING and not re.fullmatch(r"\.?[a-z]+(\.sh)?", name) else found
