"""Installing agents for the Action and the image, which runs this with PREFIX and NAME[@VERSION]..."""

from __future__ import annotations

import re
import subprocess
import sys
from pathlib import Path

from guardrun.drivers.registry import PROGRAMS
from guardrun.reports.endings import USAGE_ERROR, UsageError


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
    try:
        subprocess.run(["npm", "install", *options, package], stdin=subprocess.DEVNULL, stdout=2, check=True)
    except OSError as error:
        raise InstallFailed(f"npm cannot be run: {error.strerror}. Install Node.js 22.19 or later.") from None
    except subprocess.CalledProcessError:
        raise InstallFailed(
            f"npm could not install {package}. Check that version, and the version of Node.js."
        ) from None
    return prefix / "bin" / harness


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
