"""Runs in workspaces that are costly to keep track of: many files, a huge file, and an agent that writes a lot."""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

from guardrun.drivers.scripting.script import Shell
from guardrun.reports.folders import read_report
from guardrun.supervisor.bench import demo
from guardrun.supervisor.bench.launching import guarded_command, last_words, scratch_environment, started
from guardrun.supervisor.bench.overhead import runs
from guardrun.supervisor.bench.overhead.figures import Figure, Setup, medians
from guardrun.supervisor.bench.rig import SCRIPTED, Rig, rigged
from guardrun.supervisor.config.homes import state_home
from guardrun.supervisor.live.limits.memory import MB

_EDIT_EVERY = 10  # Calls.
_NO_LATER = 1.1
_POLL_SECONDS = 0.01
# Each file starts differently, so that none can be stored as a copy of another.
_WRITER = """
for index in range({count}):
    with open(f"output-{{index}}.bin", "wb") as file:
        file.write(b"%d" % index)
        file.truncate({size})
"""


def many_files(setup: Setup) -> list[Figure]:
    executable, size, count = runs.real_agent(), setup.size(100_000, 300), setup.size(100, 3)
    repository, env = setup.scratch / "repository", scratch_environment(setup.scratch)
    _check_out(repository, size, env)
    # These edits keep the size and the folder's time, which makes them the easiest to miss.
    edits = {index: _source(index * size // count) for index in range(0, count, _EDIT_EVERY)}
    created = [f"{_source(index * size // count)}.new" for index in range(count)]
    commands = [
        runs.creating(path) + (f" && printf X 1<> {edits[index]}" if index in edits else "")
        for index, path in enumerate(created)
    ]

    def restore() -> None:
        for path in created:
            (repository / path).unlink()
        _git(repository, env, "checkout", "--", *edits.values())
        _settle(repository, env)

    work = runs.Workload(commands, created, list(edits.values()), repository, restore)
    guard, bare = runs.beside_bare(executable, work, setup.size(5, 1))
    return [Figure(f"{count} calls among {size:,} files", "s", guard, "at most", 1.5, "no guard", bare)]


def huge_file(setup: Setup) -> list[Figure]:
    megabytes, script = setup.size(500, 5), [Shell("echo more >> notes.txt"), Shell("sleep 0.5")]
    with (
        rigged(SCRIPTED, None, script, files=demo.FILES) as laden,
        rigged(SCRIPTED, None, [], files=demo.FILES) as plain,
    ):
        with open(laden.workspace / "huge.bin", "wb") as file:
            file.writelines(os.urandom(MB) for _ in range(megabytes))  # Which no compression shrinks.
            os.fsync(file.fileno())
        stored = _peak_stored(laden)
        with_it, without = runs.with_instant_agent(laden), runs.with_instant_agent(plain)
        taken = medians(
            {"with": lambda: _first_start(with_it), "without": lambda: _first_start(without)}, setup.size(15, 1)
        )
    work = f"untouched {megabytes} MB file"
    return [
        Figure(f"{work}, stored", "MB", stored / MB, "under", 1),
        Figure(
            f"{work}, start-up", "ms", taken["with"] * 1000, "at most", _NO_LATER, "without it", taken["without"] * 1000
        ),
    ]


def terminated(setup: Setup) -> list[Figure]:
    count = setup.size(3000, 5)
    slowest = max(_seconds_to_report(count, pause) for pause in ([0.1] if setup.quick else [0.1, 1, 5]))
    return [Figure(f"TERM after {count:,} files of 4 MB", "s", slowest, "at most", 7)]


def _source(index: int) -> str:
    return f"src/{index // 1000}/{index // 50 % 20}/{index}.txt"


def _check_out(repository: Path, size: int, env: dict[str, str]) -> None:
    """Make a repository whose objects are in one pack, as a clone's are."""
    stream = ["commit refs/heads/main\ncommitter guard <guard@example.invalid> 0 +0000\ndata 5\nStart\n"]
    for index in range(size):
        content = f"line of file {index}\n" * 20
        stream.append(f"M 100644 inline {_source(index)}\ndata {len(content)}\n{content}\n")
    repository.mkdir()
    _git(repository, env, "init")
    _git(repository, env, "symbolic-ref", "HEAD", "refs/heads/main")
    _git(repository, env, "fast-import", given="".join(stream).encode())
    _git(repository, env, "reset", "--hard")
    _settle(repository, env)


def _settle(repository: Path, env: dict[str, str]) -> None:
    """git reads again every file that is as new as its index, which a repository at rest has none of."""
    time.sleep(1)
    _git(repository, env, "status", "--short")


def _git(repository: Path, env: dict[str, str], *arguments: str, given: bytes = b"") -> None:
    subprocess.run(["git", *arguments], cwd=repository, env=env, input=given, check=True, capture_output=True)


def _first_start(rig: Rig) -> float:
    shutil.rmtree(state_home(rig.env), ignore_errors=True)  # What an earlier run stored would hide the cost.
    return runs.seconds_to_spawn(rig)


def _peak_stored(rig: Rig) -> int:
    """The most bytes that are at once in the state folder, the temporary folder and the run's own, during a run."""
    places, peak = [Path(state_home(rig.env)), Path(rig.env["TMPDIR"]), rig.root / "run"], 0
    with started(rig, guarded_command(rig, runs.PROMPT, {})) as guard:
        while guard.poll() is None:
            peak = max(peak, sum(map(_size_of, places)))
            time.sleep(_POLL_SECONDS)
    if guard.returncode:
        raise RuntimeError(f"guard exited with status {guard.returncode}: {last_words(rig)}")
    return max(peak, sum(map(_size_of, places)))


def _size_of(folder: Path) -> int:
    size = 0
    for place, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                size += Path(place, name).lstat().st_size
    return size


def _seconds_to_report(count: int, pause: float) -> float:
    """From a TERM that comes `pause` seconds after the last file, until guard has exited."""
    writer = shlex.join([sys.executable, "-I", "-c", _WRITER.format(count=count, size=4 * MB)])
    with rigged(SCRIPTED, None, [Shell(f"{writer} && touch written"), Shell("sleep 600")], files=demo.FILES) as rig:
        with started(rig, guarded_command(rig, runs.PROMPT, {})) as guard:
            deadline = time.monotonic() + runs.PATIENCE_SECONDS
            while not (rig.workspace / "written").exists():
                if guard.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"the agent did not write its files: {last_words(rig)}")
                time.sleep(_POLL_SECONDS)
            time.sleep(pause)
            began = time.perf_counter()
            guard.terminate()
            guard.wait()
            seconds = time.perf_counter() - began
        if read_report(rig.root / "run").get("end_reason") != "interrupted":
            raise RuntimeError(f"guard left no report of an interrupted run: {last_words(rig)}")
    return seconds
