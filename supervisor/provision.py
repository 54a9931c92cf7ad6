"""Installing agents for the Action and the image, which runs this with PREFIX and NAME[@VERSION]..."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from guardrun.drivers.registry import PROGRAMS, Program
from guardrun.reports.endings import USAGE_ERROR, UsageError
from guardrun.reports.plain import one_line

_VERSION_SECONDS = 120


class InstallFailed(Exception):
    pass


def install(harness: str, version: str, prefix: Path) -> Path:
    """The agent's executable under `prefix`, from npm. An empty version means the tested one."""
    on_npm = {program.harness: program for program in PROGRAMS.values() if program.registry == "npm"}
    if harness not in on_npm:
        raise UsageError(f"the agent to install must be one of {', '.join(on_npm)}, not {harness!r}.")
    if not re.fullmatch(r"(\w[\w.+-]*)?", version, re.ASCII):  # npm would also take a URL or a path.
        raise UsageError(f"the agent's version must be a number or a tag such as `latest`, not {version!r}.")
    program = on_npm[harness]
    package = f"{program.package}@{version or program.tested_version}"
    options = ["--global", f"--prefix={prefix}", "--engine-strict", "--loglevel=error", "--no-fund", "--no-audit"]
    options.append(f"--allow-scripts={program.package}")  # npm 12 needs it, and those that do not know it pass it over.
    try:
        subprocess.run(["npm", "install", *options, package], stdin=subprocess.DEVNULL, stdout=2, check=True)
    except OSError as error:
        raise InstallFailed(f"npm cannot be run: {error.strerror}. Install Node.js 22.19 or later.") from None
    except subprocess.CalledProcessError:
        raise InstallFailed(
            f"npm could not install {package}. Check that version, and the version of Node.js."
        ) from None
    executable = prefix / "bin" / harness
    check_runs(program, executable, os.environ.get("PATH", os.defpath))
    return executable


def check_runs(program: Program, executable: Path, search_path: str) -> None:
    """An installer can succeed and leave a stub. The trial sees none of the user's keys or settings."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        try:
            subprocess.run(
                [executable.absolute(), "--version"],
                env={"PATH": search_path, "HOME": home, **program.version_env},
                cwd=home,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_VERSION_SECONDS,
                check=True,
            )
        except OSError as error:
            problem = f"cannot be started: {error.strerror}"
        except subprocess.TimeoutExpired:
            problem = f"did not end in {_VERSION_SECONDS} seconds"
        except subprocess.CalledProcessError as error:
            said = (error.stderr or error.stdout).decode(errors="replace")
            problem = f"exited with status {error.returncode}: {one_line(said)!r}"
        else:
            return
    advice = " Check the version of Node.js, and that npm's settings have no `ignore-scripts` or `omit=optional`."
    raise InstallFailed(
        f"{program.title} was installed, but `{executable} --version` {problem}."
        + (advice if program.registry == "npm" else "")
    )


def main(prefix: str, *agents: str) -> int:
    try:
        for name, _, version in (agent.partition("@") for agent in " ".join(agents).replace(",", " ").split()):
            install(name.lower(), version, Path(prefix))
    except (UsageError, InstallFailed) as error:
        print(f"guard: {error}", file=sys.stderr)
        return USAGE_ERROR if isinstance(error, UsageError) else 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
