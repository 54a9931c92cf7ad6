"""Running the `guard` command as a user would, against a rigged agent."""

from __future__ import annotations

import json
import re
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import pytest

from guardrun.drivers.common.shapes import Json
from guardrun.drivers.scripting.script import Request
from guardrun.supervisor.bench.rig import Rig
from tests.support.rejudging import live_and_rejudged
from tests.support.schema import valid_report

GUARD = Path(sys.executable).with_name("guard")
PROMPT = "Do the task."
PATIENCE_S = 150  # only ever a bound on "it ends", so generous enough for a loaded machine


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.05)


@dataclass(frozen=True, repr=False)
class Outcome:
    exit_code: int
    stdout: str
    stderr: str
    folder: Path
    requests: list[Request]

    def __post_init__(self) -> None:
        if (path := self.folder / "report.json").exists():
            valid_report(path.read_bytes())

    @property
    def report(self) -> Json:
        return valid_report((self.folder / "report.json").read_bytes())

    @property
    def log(self) -> list[Json]:
        return [json.loads(line) for line in (self.folder / "events.jsonl").read_bytes().splitlines()]

    @property
    def ending(self) -> tuple[int, str | None]:
        """The exit code and `end_reason`, once the report is known to agree with the process."""
        if not (self.folder / "report.json").exists():
            return self.exit_code, None
        recorded = self.report["status"], self.report["exit_code"]
        assert recorded == ("ended", self.exit_code), f"guard exited {self.exit_code}, but its report says {recorded}"
        return self.exit_code, self.report["end_reason"]

    def interventions(self, action: str) -> list[Json]:
        return [entry for entry in self.report["interventions"] if entry["action"] == action]

    def assert_rejudges_alike(self) -> None:
        """Unless the run had no log, or says that its log or its judge fell short."""
        if (self.folder / "events.jsonl").exists() and not re.search(
            "event log|detector failed", str(self.report["notes"])
        ):
            live, again = live_and_rejudged(self.folder)
            assert again == live

    def __repr__(self) -> str:
        return f"<exit {self.exit_code} after {len(self.requests)} requests>"


class Running:
    """A `guard run` in progress. Its output goes to files, which neither fill up nor wait for stray writers.

    `via` is a command that execs guard, and `popen` overrides what `subprocess.Popen` is given.
    """

    def __init__(self, rig: Rig, folder: Path, arguments: list[str], via: Sequence[str] = (), **popen: Any) -> None:
        self.folder = folder
        self._rig = rig
        self._earlier_requests = len(rig.model.requests)
        self._stdout, self._stderr = folder.with_suffix(".stdout"), folder.with_suffix(".stderr")
        command = [*via, GUARD, "run", *rig.guard_args, "--out", folder, *arguments]
        with self._stdout.open("wb") as stdout, self._stderr.open("wb") as stderr:
            streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr}
            self.process = subprocess.Popen(command, cwd=rig.workspace, env=rig.env, **streams | popen)

    def wait_for(self, condition: Callable[[], object], what: str) -> None:
        wait_until(lambda: condition() or self.process.poll() is not None, what)
        assert condition(), f"guard ended before {what}:\n{self._stderr.read_text(errors='replace')}"

    def wait_for_file(self, name: str) -> None:
        self.wait_for((self._rig.workspace / name).exists, f"{name} existed")

    def finish(self) -> Outcome:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(PATIENCE_S)
        stdout, stderr = (path.read_text(errors="replace") for path in (self._stdout, self._stderr))
        print(f"guard's stdout:\n{stdout[-2000:]}\nguard's stderr:\n{stderr[-4000:]}")  # shown if the test fails
        if self.process.returncode is None:
            pytest.fail(f"guard was still running after {PATIENCE_S} s")
        requests = self._rig.model.requests[self._earlier_requests :]
        return Outcome(self.process.returncode, stdout, stderr, self.folder, requests)


class Bench:
    """One rigged agent and the runs made on it. Add to `env` to change guard's environment."""

    def __init__(self, rig: Rig, output: Path) -> None:
        self.rig = rig
        self.workspace, self.model, self.env = rig.workspace, rig.model, rig.env
        self._output = output
        self._runs: list[Running] = []

    def start(self, *flags: str, prompt: str | None = PROMPT, **popen: Any) -> Running:
        arguments = [*flags] if prompt is None else [*flags, prompt]
        self._runs.append(Running(self.rig, self._output / f"run-{len(self._runs)}", arguments, **popen))
        return self._runs[-1]

    def run(self, *flags: str, prompt: str | None = PROMPT, **popen: Any) -> Outcome:
        """Run to the end. However that comes, the run must leave no trace, and a log that rejudges alike."""
        outcome = self.start(*flags, prompt=prompt, **popen).finish()
        self.assert_no_trace()
        outcome.assert_rejudges_alike()
        return outcome

    def guard(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        """Any other guard command, in the same workspace and home."""
        return subprocess.run(
            [GUARD, *arguments], cwd=self.workspace, env=self.env, capture_output=True, text=True, timeout=PATIENCE_S
        )

    def configure(self, path: Path, text: str) -> None:
        """Write a file of the user's, which no run may change."""
        path.write_text(text)
        self.rig.config_files[path] = text

    def agent_version(self) -> str:
        return subprocess.check_output([self.rig.agent_path, "--version"], env=self.env, text=True)

    def lines(self, name: str) -> list[str]:
        path = self.workspace / name
        return path.read_text().splitlines() if path.exists() else []

    def survivors(self) -> list[psutil.Process]:
        """Live processes that this bench started, known by the scratch home that they inherited."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if process.environ().get("HOME") == str(self.rig.home):
                    found.append(process)
        return found

    def assert_no_trace(self) -> None:
        survivors = self.survivors()
        assert not survivors, f"processes outlived the run: {survivors}"
        changed = [path for path, text in self.rig.config_files.items() if path.read_bytes() != text.encode()]
        assert not changed, f"the run changed the agent's configuration: {changed}"
        scratch = list(Path(self.env["TMPDIR"]).glob("guard-*"))
        assert not scratch, f"the run left its scratch folder behind: {scratch}"

    def git(self, *arguments: str | Path) -> str:
        return subprocess.check_output(["git", *arguments], cwd=self.workspace, env=self.env, text=True)

    def close(self) -> None:
        for process in self.survivors():
            with suppress(psutil.Error):
                process.kill()
        for run in self._runs:
            run.process.kill()
            run.process.wait()


NewBench = Callable[..., Bench]
