"""A run's workspace side in this process: shell scripts stand for the agent's calls, and really run."""

import itertools
import os
import stat
import subprocess
import time
from pathlib import Path

from guardrun.drivers.events import Kind, Prompted, ToolCall, ToolResult
from guardrun.reports.redaction.redactor import Redactor
from guardrun.supervisor.config.paths import state_folder
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.journal import shelf
from guardrun.supervisor.live.facts import LiveFacts
from guardrun.supervisor.live.limits.quota import Quotas
from guardrun.supervisor.live.spec import RunSpec
from guardrun.supervisor.live.state import RunState
from guardrun.supervisor.live.workspace.tracker import WorkspaceTracker
from guardrun.supervisor.supervision import Supervision

GIT_USER = {f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
_scratches = itertools.count()


def sh(script, folder=".", check=True):
    done = subprocess.run(["bash", "-ec", script], cwd=folder, env=os.environ | GIT_USER, capture_output=True)
    assert not check or done.returncode == 0, done.stderr
    return done


def content_of(folder="."):
    """Every path's type, permissions and bytes, found without any of guard's code."""
    found = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(parent, name) for name in (*folders, *files) if name != ".git"):
            mode = path.lstat().st_mode
            data = os.readlink(path) if stat.S_ISLNK(mode) else None if stat.S_ISDIR(mode) else path.read_bytes()
            found[str(path.relative_to(folder))] = (mode, data)
    return found


class TrackedRun:
    """Use it with the `guard` fixture, which moves the home and enters a project."""

    def __init__(self, workspace=".", secrets=(), resumed_from=None, task="Do it.", **settings):
        self.workspace, chosen = Path(workspace).resolve(), Settings(approve="all", observe=True, **settings)
        state = state_folder(os.environ)
        spec = RunSpec("Do it.", self.workspace, chosen, os.environ, state, resumed_from=resumed_from, counts=False)
        self.state, redactor = RunState(spec, "Do it."), Redactor(set(secrets))
        self.id, scratch = self.state.run_id, Path.home() / f"scratch-{next(_scratches)}"
        scratch.mkdir(parents=True)
        self.journal = shelf.journals_in(state) / self.id
        self.tracker = WorkspaceTracker(self.state, scratch, redactor)
        self.notes = self.tracker.begin(scratch)
        facts = LiveFacts(str(self.workspace), self.tracker, Quotas(spec, "claude", self.id, ""), redactor)
        self.supervision = Supervision(chosen, str(self.workspace), facts=facts, sinks=[self.tracker])
        self.supervision.feed(Prompted(task))

    def ask(self, kind=Kind.SHELL, **args):
        call_id = f"call-{self.supervision.judge.calls}"
        self.supervision.feed(ToolCall(call_id, kind.value, kind, args))
        return call_id

    def shell(self, script, check=True):
        call_id, done = self.ask(command=script), sh(script, self.workspace, check)
        self.supervision.feed(ToolResult(call_id, done.stdout.decode(errors="replace"), done.returncode == 0))

    def write(self, path, content):
        call_id = self.ask(Kind.EDIT, path=path, content=content)
        (self.workspace / path).write_text(content)
        self.supervision.feed(ToolResult(call_id, "Written.", True))

    def end(self):
        self.stock, self.patch = self.tracker.finish(self.tracker.with_commits(self.tracker.take_stock()))
        return self.stock


def after(script, **settings):
    """A run of one call that has ended."""
    run = TrackedRun(**settings)
    run.shell(script)
    run.end()
    return run


def killed_after(*scripts, **settings):
    """The id of a run that was killed during the last of these calls. The keeper has buried it."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            run = TrackedRun(**settings)
            for script in scripts:
                run.shell(script)
            run.tracker.heartbeat.write_text("buried")
            os.write(writing, run.id.encode())
        finally:
            os._exit(0)
    os.close(writing)
    os.waitpid(child, 0)
    time.sleep(0.02)  # The clock of file times ticks slowly.
    with open(reading) as pipe:
        return pipe.read()
