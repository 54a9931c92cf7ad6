"""Frames of the real programs, to replay in process. `python -m tests.drivers.acp.recorded PROGRAM...` makes them."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

from guardrun.drivers.scripting.script import HttpError, Read, Shell, Step, Subagent, Write
from guardrun.supervisor.bench.rig import rigged
from tests.support.agents import CHECKOUT, command_of
from tests.support.bench import GUARD

FOLDER = Path(__file__).with_name("frames")
_FIRST = [
    Step(Write("a.txt", "hi\n"), think="First a file.", say="Writing."),
    HttpError(500),
    Shell("echo failing; exit 3"),
    Subagent("reader", [Read("a.txt"), Read("missing.txt")]),
    Step(say="Ready."),
]
_REPAIR = [Shell("touch mended"), Step(say="Mended.")]


def launches(program):
    """The rows of a new session, and those of the launch that loaded it for a repair."""
    return json.loads(gzip.decompress((FOLDER / f"{program}.json.gz").read_bytes()))


def record(program):
    with rigged(program, command_of(program), [*_FIRST, *_REPAIR]) as rig:
        flags = [*rig.guard_args, "--yolo", "--verify=test -e mended", "--out", rig.root / "out"]
        subprocess.run([GUARD, "run", *flags, "Do it."], cwd=rig.workspace, env=rig.env, check=True)
        log = (rig.root / "out/events.jsonl").read_text()
    log = log.replace(str(rig.root), "/scratch").replace(str((CHECKOUT / ".agents").resolve()), "/agents")
    found = []
    for line in log.splitlines():
        entry = json.loads(line)
        if entry["type"] == "launch":
            found.append([])
        # The vendor's own texts are left out: its menu of commands, and what it has told the model.
        elif entry.get("dir") == "out" and "availableCommands" not in line and "<system-reminder>" not in line:
            found[-1].append({"channel": entry["channel"], "frame": entry["frame"]})
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / f"{program}.json.gz").write_bytes(gzip.compress(json.dumps(found).encode(), mtime=0))


if __name__ == "__main__":
    for name in sys.argv[1:]:
        record(name)
