"""Which commands are checks and which rewrite source files, however they are launched."""

import posixpath
import re
from collections.abc import Sequence
from enum import StrEnum

from guardrun.supervisor.judge.analysis.bash import UNKNOWN_PATH
from guardrun.supervisor.judge.analysis.launchers import launched_by
from guardrun.supervisor.judge.analysis.options import any_matches, from_first_operand, split
from guardrun.supervisor.judge.analysis.programs import (
    ALWAYS,
    CODE,
    CONTAINER,
    NONE,
    SHELL,
    names,
    program_named,
)


class Check(StrEnum):
    TEST = "test"
    BUILD = "build"
    LINT = "lint"


_ONLY_ASKS = names("--version --help -h --collect-only --co --list --listTests --dry-run --no-run")
_EVERYTHING = {Check.TEST, Check.BUILD, Check.LINT}
_TASKS = (
    (r"(run_?)?tests?|specs?|e2e|pytest|unittests?|nextest|coverage|t", {Check.TEST}),
    (r"build|compile|assemble|package|all|dist", {Check.BUILD}),
    (r"lint|clippy|vet|typecheck|types|analyze|checkstyle|mypy|ruff|eslint", {Check.LINT}),
    (r"ci|checks?|verify|validate", _EVERYTHING),
)
_REWRITING_TASKS = names("fix autofix format fmt")
_REPORTING_TASKS = names("check test tests verify ci")
_LINTERS_VERBS = names("format fmt check lint run")
_VERBS_BEFORE_A_TASK = names("run run-script task workspaces foreach recursive affected run-many")


def checks_run_by(argv: Sequence[str]) -> set[Check]:
    if not argv or not _ONLY_ASKS.isdisjoint(argv):
        return set()
    program = program_named(argv[0])
    if program.runs in (CODE, SHELL) and "--test" in argv:
        return {Check.TEST}
    for inner in launched_by(argv):
        if found := checks_run_by(inner):
            return found
    if program.checks and program.tasks == NONE:
        return set() if is_formatting(argv) else set(map(Check, program.checks.split()))
    if program.tasks != NONE or program.launches:
        return _checks_of_task_runner(argv)
    return _checks_in_script_name(_own_script(argv))


def task_and_arguments(argv: Sequence[str]) -> tuple[str, list[str], list[str]]:
    """Of a check: the runner or script behind its launchers, the tasks that it is given, and its other arguments."""
    for inner in launched_by(argv):
        if checks_run_by(inner) or inner[0] == _own_script(argv):
            return task_and_arguments(inner)
    tasks = [task for task in _tasks_of(argv) if _checks_in_task(task)]
    verbs = {*tasks, *_VERBS_BEFORE_A_TASK, *program_named(argv[0]).launches.split()}
    return argv[0], tasks, [word for word in argv[1:] if word not in verbs]


def is_formatting(argv: Sequence[str]) -> bool:
    """Whether this is a formatter at work, which checks nothing."""
    return bool(argv) and _is_told_to(program_named(argv[0]).formats, argv)


def rewritten_by(argv: Sequence[str]) -> list[str]:
    """The files that a formatter, or a check that is told to fix things, rewrites."""
    if not argv or not _ONLY_ASKS.isdisjoint(argv):
        return []
    program = program_named(argv[0])
    for inner in launched_by(argv):
        if found := rewritten_by(inner):
            return [UNKNOWN_PATH] if program.runs == CONTAINER else found
        if checks_run_by(inner) and program_named(inner[0]).checks:
            return []
    if is_formatting(argv) or (program.tasks == NONE and _is_told_to(program.fixes, argv)):
        return _files_given_to(argv) or [UNKNOWN_PATH]
    updates_snapshots = bool(program.checks) and any_matches(program.unnamed, argv)
    return [UNKNOWN_PATH] if updates_snapshots or _runs_rewriting_task(argv) else []


def _is_told_to(listed: str, argv: Sequence[str]) -> bool:
    """Whether a command has one of these verbs or options, and none that makes it a dry run."""
    if not listed or not names(program_named(argv[0]).dry).isdisjoint(argv):
        return False
    given = [ALWAYS, *from_first_operand(argv)[:1], *(word for word in argv if word.startswith("-"))]
    return not names(listed).isdisjoint(given)


def _files_given_to(argv: Sequence[str]) -> list[str]:
    operands = [word for word in split(argv).operands if word != "-"]
    return operands[1:] if operands and operands[0] in _LINTERS_VERBS else operands


def _runs_rewriting_task(argv: Sequence[str]) -> bool:
    """Whether this is `make fmt`, `npm run lint:fix`, `npm run lint -- --fix` or the like."""
    program = program_named(argv[0])
    if program.tasks == NONE or not names(program.dry).isdisjoint(argv):
        return False
    tasks = map(_words_in_name, _tasks_of(argv))
    by_name = any(_REWRITING_TASKS.intersection(words) and _REPORTING_TASKS.isdisjoint(words) for words in tasks)
    return by_name or _is_told_to(program.fixes, argv)


def _tasks_of(argv: Sequence[str]) -> list[str]:
    """The tasks that a task runner or a launcher is asked for."""
    program, rest = program_named(argv[0]), from_first_operand(argv)
    if targets := split(argv).values_of(program.task_options):
        return [task for listed in targets for task in listed.split(",")]
    if program.launches and rest[:1] == ["workspace"]:
        return _tasks_of([argv[0], *rest[2:]])
    if rest and rest[0] in _VERBS_BEFORE_A_TASK and not program.compiles and program.runs != CONTAINER:
        return _tasks_of([argv[0], *rest[1:]]) if program.launches or program.tasks != NONE else []
    if rest and rest[0] in program.launches.split():
        return from_first_operand([argv[0], *rest[1:]])[:1]
    return [word for word in rest if not word.startswith(("-", "+")) and "=" not in word][program.tasks]


def _checks_of_task_runner(argv: Sequence[str]) -> set[Check]:
    name, program, tasks = posixpath.basename(argv[0]), program_named(argv[0]), _tasks_of(argv)
    if program.checks and not tasks:
        return set(map(Check, program.checks.split()))
    if name == "cmake":
        return {Check.BUILD} if "--build" in argv else set()
    if name == "npm" and from_first_operand(argv)[:1] == ["ci"]:
        return set()
    if name == "cargo" and tasks in (["check"], ["clippy"]):
        return {Check.BUILD, Check.LINT}
    if name.startswith(("mvn", "gradle")) and not {"install", "package", "build"}.isdisjoint(tasks):
        skips = any(word == "-x" or "skip" in word for word in argv)
        return {Check.BUILD} if skips else {Check.BUILD, Check.TEST}
    found = {kind for task in tasks for kind in _checks_in_task(task)}
    return found | {Check.BUILD} if Check.TEST in found and program.compiles else found


def _own_script(argv: Sequence[str]) -> str:
    """The project's script that a command runs, by itself or through an interpreter; "" if it runs none."""
    if program_named(argv[0]).runs in (CODE, SHELL):
        return next((inner[0] for inner in launched_by(argv)), "")
    return argv[0] if "/" in argv[0] and not argv[0].startswith(("/bin/", "/usr/bin/")) else ""


def _words_in_name(task: str) -> list[str]:
    return re.split(r"[-_:./]", re.sub(r"(?<=[a-z])(?=[A-Z])", "-", task).lower())


def _checks_in_task(task: str) -> set[Check]:
    words = _words_in_name(task)
    named = [set(kinds) for pattern, kinds in _TASKS if any_matches(pattern, words)]
    if "and" in words:
        return set[Check]().union(*named)
    # `test:lint` and `lint:tests` both only lint.
    return (
        {Check.LINT}
        if {Check.LINT} in named and {Check.TEST} in named and "." not in task
        else next(iter(named), set())
    )


def _checks_in_script_name(path: str) -> set[Check]:
    if not path:
        return set()
    name = posixpath.basename(path)
    if name == "run":  # As in `.ci/run` and `tests/run`.
        name = posixpath.basename(posixpath.dirname(path))
    found = _checks_in_task(name)
    # `check_users.py` is more often a probe than the project's whole suite.
    return set() if found == _EVERYTHING and not re.fullmatch(r"\.?[a-z]+(\.sh)?", name) else found
