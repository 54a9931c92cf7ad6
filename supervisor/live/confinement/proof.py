"""Finding the best level that this machine really enforces, by trying what it must refuse."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import trio

from guardrun.reports.plain import one_line
from guardrun.supervisor.live.confinement import levels
from guardrun.supervisor.live.confinement.levels import Level, Unconfinable
from guardrun.supervisor.live.confinement.policy import Ground, Policy, rules_on
from guardrun.supervisor.live.process.processes import Processes, SpawnError, kept

CHOICES = (
    "Use a machine that offers it (Linux 6.2 or later with Landlock, or macOS), or run unconfined:"
    " --approve edits with --allow, or --yolo in a container or a throwaway machine."
)
_SECONDS = 30
_TRIAL = """
exec 2>/dev/null
cd "$1" && shift
echo written > open/file
echo written > kept
read -r line < hidden && echo "a hidden file could be read"
for needed; do true < "$needed" || echo "$needed could not be read, and the run needs it"; done
echo tried
"""


class Proven(NamedTuple):
    level: Level
    shortfall: str = ""  # Why it is not the best level, if it is not.


async def prove(processes: Processes, policy: Policy, needed: Sequence[str] = ()) -> Proven:
    """Raises Unconfinable. The files that are `needed` must stay readable, like the Python that runs hooks."""
    folder = processes.scratch.resolve() / "proof"
    policy = policy.with_rules(
        {
            **rules_on([folder], Ground.GUARDS_OWN),
            **rules_on([folder / "open"], Ground.GRANTED),
            **rules_on([folder / "hidden"], Ground.HIDDEN),
        }
    )
    shortfall = ""
    for level in levels.candidates():
        argv = ["/bin/sh", "-c", _TRIAL, "sh", str(folder), sys.executable, *needed]
        if not (failure := await _failure(processes, argv, folder, policy, level)):
            return Proven(level, shortfall)
        shortfall = failure
    error = Unconfinable(shortfall)
    error.is_of_the_policy = bool(needed) and await _works_bare(processes)
    raise error


async def _works_bare(processes: Processes) -> bool:
    with contextlib.suppress(Unconfinable):
        return bool(await prove(processes, Policy({})))
    return False


async def offered() -> Proven:
    """What a run would get on this machine. Raises Unconfinable."""
    async with kept() as processes:
        try:
            return await prove(processes, Policy({}))
        except Unconfinable as error:
            failure = error  # Raised outside, where no nursery wraps it in a group.
    raise failure


async def _failure(processes: Processes, argv: list[str], folder: Path, policy: Policy, level: Level) -> str:
    (folder / "open").mkdir(parents=True, exist_ok=True)
    for name in ("open/file", "kept", "hidden"):
        (folder / name).write_bytes(b"canary\n")
    processes.enclose(lambda command, _: levels.enclosed(command, policy, level))
    said = "it did not end"
    try:
        with trio.move_on_after(_SECONDS):
            said = (await processes.capture(argv, {}, Path("/"), limit=4000)).output.decode(errors="replace")
    except SpawnError as error:
        said = error.reason
    if said != "tried\n":
        problem = one_line(said.removesuffix("tried\n")) or "it printed nothing"
    elif (folder / "kept").read_bytes() != b"canary\n":
        problem = "a file outside could be written"
    elif (folder / "open/file").read_bytes() != b"written\n":
        problem = "a writable file could not be written"
    else:
        return ""
    return f"a trial of {level.mechanism} failed ({problem})"
