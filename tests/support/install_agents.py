"""Install every agent CLI of the registry for the tests: `python -m tests.support.install_agents [latest]`."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from guardrun.drivers.registry import PROGRAMS, Program
from guardrun.supervisor.provision import InstallFailed, check_runs
from tests.support.agents import AGENTS_BIN, command_of

AGENTS = AGENTS_BIN.parent.resolve()
SEARCH_PATH = f"{AGENTS_BIN}{os.pathsep}{os.environ['PATH']}"
OLDEST_NODE = (22, 19)  # Every agent runs on this. Some run on less.
OLDEST_PYTHON = (3, 12)


class NoRuntime(Exception):
    """The program needs a newer Node or Python than can be had here."""


def version_of(command: str | Path) -> tuple[int, ...]:
    try:
        output = subprocess.run([command, "--version"], capture_output=True, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return ()
    return tuple(map(int, re.findall(r"\d+", output)[:2]))


def runtime(name: str, oldest: tuple[int, int], candidates: Iterable[str], conda_spec: str) -> Path:
    """The machine's own runtime if it is new enough, else conda-forge's."""
    own = AGENTS / name / "bin" / name
    for candidate in [*map(shutil.which, candidates), own]:
        if candidate and version_of(candidate) >= oldest:
            return Path(candidate)
    if not shutil.which("micromamba"):
        raise NoRuntime(f"it needs {name} {oldest[0]}.{oldest[1]} or later on PATH, or micromamba to fetch one")
    create = ["micromamba", "create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
    subprocess.run([*create, "--prefix", AGENTS / name, conda_spec], check=True)
    return own


def link(path: Path, target: Path) -> None:
    if path != target:
        path.unlink(missing_ok=True)
        path.symlink_to(target)


def install_from_npm(program: Program, version: str, folder: Path) -> Path:
    # Not a global install, in which Kimi Code's script would rename the user's kimi-cli. In a project, npm 12 takes
    # the scripts that it may run from the manifest, and refuses --allow-scripts.
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "package.json").write_text(json.dumps({"allowScripts": {program.package: True}}))
    env = {**os.environ, "PATH": SEARCH_PATH}
    install = ["npm", "install", "--loglevel=error", "--no-fund", "--no-audit", "--prefix", folder]
    done = subprocess.run(
        [*install, "--engine-strict", f"{program.package}@{version}"], env=env, stderr=subprocess.PIPE, text=True
    )
    if "EBADENGINE" in done.stderr:
        raise NoRuntime("it needs node {}.{} or later on PATH, or micromamba to fetch one".format(*OLDEST_NODE))
    if done.returncode:
        raise InstallFailed(done.stderr)
    return folder / "node_modules" / ".bin" / program.harness


def install_from_pypi(program: Program, version: str, folder: Path) -> Path:
    python = runtime("python", OLDEST_PYTHON, ["python3.13", "python3.12", sys.executable], "python=3.13")
    subprocess.run([python, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin" / "pip", "install", "--quiet", f"{program.package}=={version}"], check=True)
    return folder / "bin" / program.harness


INSTALLERS = {"npm": install_from_npm, "pypi": install_from_pypi}


def install(program: Program, latest: bool) -> None:
    # PyPI's only agent, kimi-cli, has no working release after the pinned one.
    version = "latest" if latest and program.registry == "npm" else program.tested_version
    command, folder = command_of(program.name), AGENTS / f"{program.name}-{version}"
    if version != "latest" and command.exists() and command.readlink().is_relative_to(folder):
        return
    print(f"Installing {program.package} {version}", flush=True)
    try:
        executable = INSTALLERS[program.registry](program, version, folder)
        check_runs(program, executable, SEARCH_PATH)
        link(command, executable)
    except InstallFailed as error:
        sys.exit(str(error))
    except NoRuntime as reason:
        print(f"Tests on {program.name} will be skipped: {reason}.")
        command.with_suffix(".missing").write_text(str(reason))


def main() -> None:
    if os.environ.get("GUARD_TEST_AGENTS"):
        print(f"Using the agents in {AGENTS_BIN} as they are.")
        return
    AGENTS_BIN.mkdir(parents=True, exist_ok=True)
    with suppress(NoRuntime):  # Tests put the agents' folder first on PATH, so this is the node that all of them get.
        link(AGENTS_BIN / "node", runtime("node", OLDEST_NODE, [str(AGENTS_BIN / "node"), "node"], "nodejs>=22.19"))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(partial(install, latest=sys.argv[1:] == ["latest"]), PROGRAMS.values()))


if __name__ == "__main__":
    main()
