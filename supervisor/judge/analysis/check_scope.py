"""What part of a project a check looks at, and whether one check looks at all that another did."""

import posixpath
import re
from collections.abc import Sequence
from typing import NamedTuple

from guardrun.supervisor.judge.analysis.checks import task_and_arguments
from guardrun.supervisor.judge.analysis.commands import AnalysedCommand
from guardrun.supervisor.judge.analysis.paths import within_workspace
from guardrun.supervisor.judge.analysis.programs import names

_FAMILIES = {
    "python": r"py.*|unittest|nose.*|doctest|tox|nox|uv|poetry|pdm|hatch|manage\.py|django.*",
    "node": r"npm|yarn|pnpm|bun|node|jest|vitest|mocha|ava|tap|nx|turbo|lerna",
    "go": r"go|gotestsum",
    "rust": r"cargo",
    "ruby": r"rspec|rake|rails|ruby",
    "php": r"php.*|pest|composer",
    "java": r"mvnw?|gradlew?|sbt",
}
_PICKING = names("-k -m -t -g -run --filter --grep --testNamePattern --tests --example --tag -Dtest -R")
_LEAVING_OUT = names("--deselect --ignore --ignore-glob -skip --skip --exclude --exclude-tag --testPathIgnorePatterns")
_NARROWING = names("--lib --doc --bins -short --onlyChanged --changed")
_PACKAGES = names("--package --workspace --project --prefix --test --bin -pl -C -F")
_OTHER_VALUED = names(
    "--tb -W -c -o -r --settings --config --rootdir --cov --cov-report --reporter --color --features --timeout "
    "-timeout -tags --import-mode --junitxml --configuration --format --top-level-directory --target"
)
_EVERYTHING = r"\.|tests?|specs?|__tests__|discover|run|build|lint|all|ci|check|verify|coverage|t"
_SUITE_SCRIPT = r"(run[-_]?)?(all[-_]?)?(unit[-_]?)?tests?(\.\w+)?|run|ci(\.sh)?|check(\.sh)?"
_MAX_PARTS, _LONGEST = 12, 160


class Scope(NamedTuple):
    family: str = ""  # Of its runner. A script or a Makefile may run any, and has none.
    targets: Sequence[str] = ()  # Files, folders, packages and tasks, as dotted words. With none it takes everything.
    filters: Sequence[str] = ()  # `OPTION=VALUE`.

    @property
    def is_whole(self) -> bool:
        return not self.targets and not self.filters

    def covers(self, other: "Scope") -> bool:
        if not self._is_akin(other) or not set(self.filters) <= set(other.filters):
            return False
        return not self.targets or (bool(other.targets) and all(map(self._takes, other.targets)))

    def selects(self, test: str, reported_by: "Scope") -> bool:
        """Whether it runs the test of this name."""
        places = [dotted(test), *(f"{target}.{dotted(test)}" for target in reported_by.targets)]
        is_targeted = not self.targets or any(map(self._takes, places))
        return self._is_akin(reported_by) and is_targeted and all(_picks(each, test) for each in self.filters)

    def _is_akin(self, other: "Scope") -> bool:
        return not self.family or not other.family or self.family == other.family

    def _takes(self, place: str) -> bool:
        return any(f".{target}." in f".{place}." for target in self.targets)


def scope_of(command: AnalysedCommand, workspace: str) -> Scope:
    runner, tasks, arguments = task_and_arguments(command.argv)
    name = posixpath.basename(runner)
    family = next((family for family, pattern in _FAMILIES.items() if re.fullmatch(pattern, name)), "")
    targets, filters = _selection(arguments, family)
    if not tasks and ("/" in runner or "." in name) and not family and not re.fullmatch(_SUITE_SCRIPT, name):
        targets = [runner]  # A file of tests that is run as a script.
    folder = command.path_of(".")
    places = [dotted(_from_root(target, folder, workspace)) for target in (*tasks, *targets)]
    places = [place for place in places if place and not re.fullmatch(_EVERYTHING, place)]
    if not places and (below := dotted(within_workspace(folder, workspace) or "")):
        places = [] if re.fullmatch(_EVERYTHING, below) else [below]
    return Scope(family, places[:_MAX_PARTS], [each[:_LONGEST] for each in filters[:_MAX_PARTS]])


def dotted(name: str) -> str:
    """One spelling for `tests/test_a.py::Case::test_b` and `tests.test_a.Case.test_b`."""
    bare = re.sub(r"\.(py|[cm]?[jt]sx?|rb|php|go|rs|sh)\b", "", name)
    return ".".join(re.findall(r"[\w-]+", bare))[-_LONGEST:]


def _selection(arguments: Sequence[str], family: str) -> tuple[list[str], list[str]]:
    targets, filters = [], []
    words = iter(arguments)
    for word in words:
        option, has_value, value = word.partition("=")
        is_package = option in _PACKAGES or (option, family) in (("-p", "rust"), ("-w", "node"))
        is_filter = option in _PICKING or option in _LEAVING_OUT
        if not has_value and (is_package or is_filter or option in _OTHER_VALUED or option == "-p"):
            value = next(words, "")
        if is_filter or option in _NARROWING or (option == "-p" and value.endswith(".py")):
            filters.append(f"{option}={value}")
        elif is_package:
            targets.append("" if value.startswith("-") else value)
        elif not word.startswith("-") and not has_value and not re.fullmatch(r"[\d.]+[smh]?|auto", word):
            if family == "rust":  # Cargo takes a part of a test's name, and no files.
                filters.append(f"--filter={word}")
            else:
                targets.append(word)
    return targets, filters


def _from_root(target: str, folder: str, workspace: str) -> str:
    if not target.startswith("/"):
        return target
    return within_workspace(target, workspace) or within_workspace(target, folder) or target


def _picks(chosen: str, test: str) -> bool:
    """Whether a filter is known to let a test through. Only a plain list of alternatives is understood."""
    option, _, value = chosen.partition("=")
    if option not in _PICKING or re.search(r"\b(not|and)\b", value):
        return False
    return any(word and word.strip("^$() ") in test for word in re.split(r" or |\|", value))
