"""A command's complaint is put down to the confinement only if the confinement explains it."""

import pytest

from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.live.confinement.confinement import KernelConfinement
from guardrun.supervisor.live.confinement.denials import KernelDenials
from guardrun.supervisor.live.confinement.levels import Level
from guardrun.supervisor.live.confinement.policy import Ground, Policy
from guardrun.supervisor.live.sinks.console import Console
from guardrun.supervisor.live.sinks.recorder import RunRecorder
from guardrun.supervisor.live.spec import RunSpec


@pytest.mark.parametrize(
    ("output", "place"),
    [
        ("OSError: [Errno 30] Read-only file system: '~/data/out.csv'", "~/data"),
        ("/bin/bash: line 1: ~/data/out.csv: Read-only file system", "~/data"),
        ("sh: 1: cannot create ../data/out.csv: Read-only file system", "~/data"),
        ("mkdir: cannot create directory \u2018~/.tool\u2019: Read-only file system", "~/.tool"),
        ("mv: cannot move 'a' to '~/data/a': Read-only file system", "~/data"),
        ("npm error Error: EROFS: read-only file system, mkdir '~/lib/node_modules/x'", "~/lib"),
        (
            "error: failed to create directory `~/.tool/db`\n\nCaused by:\n  Read-only file system (os error 30)",
            "~/.tool",
        ),
        ("open ~/data/out.csv: read-only file system", "~/data"),
        ("\x1b[31mjava.io.FileNotFoundException: ~/data/out.csv (Read-only file system)\x1b[0m", "~/data"),
        ("touch: cannot touch '~/conf.d/a': Read-only file system", "~/conf.d/"),
        ("cat: ~/.ssh/id: No such file or directory", "~/.ssh"),
        ("Error: [Errno 30] Read-only file system: '~/venv'", "~/venv"),
        ("Error: ENOENT: no such file or directory, mkdir '~/.tool/x'", "~/.tool"),
        ("touch: cannot touch '~/stray': Read-only file system", "~"),
        ("error: could not lock config file ~/.gitconfig: Read-only file system", "~"),
        ("cat: ~/data/missing: No such file or directory", None),
        ("bash: ~/data/run.sh: Permission denied", None),
        ("OSError: [Errno 30] Read-only file system: 'in/the/workspace'", None),
        ("/usr/bin/tool: the disk is a read-only file system", None),
        ('  File "~/data/lib.py", line 3\n    save()\nOSError: [Errno 30] Read-only file system', None),
    ],
)
async def test_the_flag_for_a_complaint(tmp_path, output, place):
    home = tmp_path.resolve() / "home"
    for name in ("data", "project", ".ssh"):
        (home / name).mkdir(parents=True)
    (home / ".gitconfig").touch()
    spec = RunSpec("", home / "project", Settings(), {"HOME": str(home)}, tmp_path / "state", counts=False)
    recorder = RunRecorder(spec, Console({}, quiet=True))
    confinement = KernelConfinement(recorder)
    confinement.level = Level.MOUNTS
    confinement.policy = Policy({f"{home}/project": Ground.GRANTED, f"{home}/.ssh": Ground.CREDENTIALS})
    told = await KernelDenials(recorder, confinement).in_check(output.replace("~", str(home)))

    flags = [denied.flag.replace(str(home), "~") for denied in recorder.state.confinement.denied]
    assert [denied.is_risky for denied in recorder.state.confinement.denied] == [place in ("~", "~/.ssh")] * len(flags)
    assert flags == ([f"--writable {place}"] if place else []) and bool(told) is bool(place)
