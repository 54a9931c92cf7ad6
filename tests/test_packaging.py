"""What ships: the wheel and a git install, each in an environment that holds the declared dependencies and no more."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tomllib
import venv
import zipfile
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.support.agents import CHECKOUT, SCRIPTED_AGENT, Agent, require
from tests.support.suite import on
from tests.support.tools import TOOLS, FindTool

PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
FOLDERS = ("drivers", "reports", "supervisor")


def run(*command: str | Path, cwd: Path) -> str:
    env = {"PATH": os.environ["PATH"], "HOME": str(cwd), "LANG": "C.UTF-8"}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The work tree as a repository of its own: uncommitted work is tested, and no build litters the checkout."""
    copy = tmp_path_factory.mktemp("repository")
    for folder in FOLDERS:
        shutil.copytree(CHECKOUT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, copy)
    for arguments in (["init"], ["add", "--all"], ["commit", "--message", "Snapshot"]):
        run("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *arguments, cwd=copy)
    return copy


@pytest.fixture(scope="module")
def wheel(repository: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Built from the sdist, so a file that either of them misses is missed here."""
    dist = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", dist, repository, cwd=dist)
    return next(dist.glob("*.whl"))


def closure(requirements: Iterable[str]) -> dict[str, metadata.Distribution]:
    found, followed = {}, set()
    waiting = [(Requirement(text), {""}) for text in requirements]
    while waiting:
        requirement, extras = waiting.pop()
        if not requirement.marker or any(requirement.marker.evaluate({"extra": extra}) for extra in extras):
            distribution = metadata.distribution(requirement.name)
            if (wanted := (distribution.name, frozenset(requirement.extras))) not in followed:
                followed.add(wanted)
                found[distribution.name] = distribution
                waiting += [(Requirement(text), {"", *requirement.extras}) for text in distribution.requires or []]
    return found


def install(source: str | Path, folder: Path) -> Path:
    """Install into a new environment. Dependencies are linked from this one, so that no network is needed."""
    venv.create(folder, symlinks=True)
    (site_packages,) = folder.glob("lib/python*/site-packages")
    needed = closure([*PROJECT["project"]["dependencies"], *PROJECT["build-system"]["requires"]])
    for distribution in needed.values():
        for name in {file.parts[0] for file in distribution.files or []} - {"..", "__pycache__"}:
            if not (site_packages / name).exists():
                (site_packages / name).symlink_to(str(distribution.locate_file(name)))
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin" / "python"]
    run(*pip, "install", "--no-index", "--no-build-isolation", source, cwd=folder)
    return folder / "bin" / "guard"


def test_the_wheel_holds_every_source_file_under_one_namespace(repository: Path, wheel: Path) -> None:
    sources = run("git", "ls-files", *FOLDERS, cwd=repository).splitlines()
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert shipped == {f"guardrun/{name}" for name in sources if not name.endswith(".md")}


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_demo_works_when_installed(origin: str, repository: Path, wheel: Path, tmp_path: Path) -> None:
    guard = install(wheel if origin == "wheel" else f"git+{repository.as_uri()}", tmp_path / "environment")
    run(guard, "demo", "--out", "run", cwd=tmp_path)
    assert json.loads((tmp_path / "run" / "report.json").read_text())["end_reason"] == "loop"


@pytest.fixture(scope="module")
def guard_on_conda(find_tool: FindTool, wheel: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The wheel on conda-forge's Python, which is built without some calls that most others have."""
    folder = tmp_path_factory.mktemp("conda")
    run(find_tool(TOOLS / "conda-python" / "bin" / "python"), "-m", "venv", folder, cwd=folder)
    pip = [folder / "bin" / "python", "-m", "pip"]
    run(*pip, "install", "--no-index", "--no-compile", "--find-links", TOOLS / "wheels", wheel, cwd=folder)
    return folder / "bin" / "guard"


@on([SCRIPTED_AGENT, Agent("claude")])
def test_a_loop_is_stopped_on_a_differently_built_python(agent: Agent, guard_on_conda: Path, tmp_path: Path) -> None:
    command = [guard_on_conda, "demo", "--out", "run"]
    if path := require(agent.program):
        command = ["env", f"PATH={path.parent}{os.pathsep}{os.environ['PATH']}", *command, "--harness", "claude"]
    run(*command, cwd=tmp_path)
    report = json.loads((tmp_path / "run" / "report.json").read_text())
    assert (report["end_reason"], report["interventions"][-1]["action"]) == ("loop", "stop")


def test_the_lock_covers_the_project_and_names_no_host() -> None:
    lock = (CHECKOUT / "requirements.lock").read_text()
    pins = dict(line.split()[0].split("==") for line in lock.splitlines() if line[:1].isalnum())
    for requirement in map(Requirement, [*PROJECT["project"]["dependencies"], *PROJECT["dependency-groups"]["dev"]]):
        assert requirement.name in pins and pins[requirement.name] in requirement.specifier, "run `make lock`"
    assert "/" not in lock


def test_every_package_is_in_the_wheel():
    """The folders under drivers/ go in by a pattern."""
    listed = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    files = [path for top in ("reports", "supervisor") for path in (CHECKOUT / top).rglob("*.py")]
    assert {".".join(["guardrun", *path.parent.relative_to(CHECKOUT).parts]) for path in files} <= set(listed)
