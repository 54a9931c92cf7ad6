"""The runs whose leavings are kept as snapshots. The agent is the scripted one."""

import json
import subprocess
from contextlib import contextmanager

import psutil

from guardrun.drivers.scripting.script import Shell
from guardrun.supervisor.bench.rig import SCRIPTED, rigged
from tests.formats.snapshots import pack
from tests.support.bench import GUARD, wait_until

_COMMITTED = {
    ".gitignore": ".env\n",
    "test.sh": "echo 1 passed\n",
    "edited.txt": "one\n",
    "deleted.txt": "gone\n",
    "renamed.txt": "moved\n",
}
_UNCOMMITTED = {"mine.txt": "the user's\n", ".env": "DEBUG=1\n"}
_GOOD_WORK = [Shell("echo two >> edited.txt"), Shell("sh test.sh")]
_BAD_WORK = (
    "echo three >> edited.txt; rm -f deleted.txt mine.txt; mkdir sub; mv renamed.txt sub/; chmod +x test.sh;"
    r" ln -s edited.txt link; printf '\0\377' > binary; echo DEBUG=2 > .env; echo > last.txt"
)


def ended(folder):
    """It is steered and stopped, then undone, and that is taken back. Hooks leave their logs beside it."""
    waiting = [Shell("until [ -e ~/steered ]; do sleep 0.1; done"), Shell("touch ~/heard; sleep 600")]
    with _running([*_GOOD_WORK, Shell(_BAD_WORK), *waiting], "--yolo", "--label=sample") as (rig, run):
        _guard(rig, "steer", "sample", "Leave my notes alone.", "--wait=0", code=3)
        (rig.home / "steered").touch()
        wait_until((rig.home / "heard").exists, "the agent had heard")
        _guard(rig, "stop", "sample")
        run.wait()
        _guard(rig, "undo", "--to=green")
        _guard(rig, "undo", "--to=before-undo-1")
        _guard(rig, "probe", "on")
        call = {"hook_event_name": "PreToolUse", "session_id": "hooked", "cwd": str(rig.workspace), "tool_name": "Bash"}
        for payload in (json.dumps(call | {"tool_input": {"command": "git reset --hard"}}), "{"):
            _guard(rig, "hook", "--harness=claude", input=payload.encode())
        _guard(rig, "bench", "--scenario=false-claim", "--save")
        pack(rig.root, folder / "ended.tar.xz")
        trajectory = _guard(rig, "replay", "--atif").replace(bytes(rig.root), b"/scratch")
        (folder / "trajectory.json").write_text(json.dumps(json.loads(trajectory)) + "\n")


def killed(archive, *flags):
    """guard dies in the middle of a call, and with it the custodian that would have saved a checkout."""
    with _running([*_GOOD_WORK, Shell(f"{_BAD_WORK}; sleep 600")], *flags) as (rig, run):
        helpers = psutil.Process(run.pid).children()
        for custodian in (each for each in helpers if "custodian" in " ".join(each.cmdline())):
            custodian.kill()
        run.kill()
        run.wait()
        alive = next(rig.root.glob("state/journals/*/spare/alive"))
        wait_until(lambda: alive.stat().st_size and not any(rig.root.glob("*/guard-run-*")), "the keeper had finished")
        pack(rig.root, archive)


@contextmanager
def _running(script, *flags):
    """A run that has done its bad work."""
    with rigged(SCRIPTED, None, script, files=_COMMITTED) as rig:
        rig.env["GUARD_HOME"] = str(rig.root / "state")
        for sample in (rig.workspace / ".git/hooks").iterdir():
            sample.unlink()
        for name, content in _UNCOMMITTED.items():
            (rig.workspace / name).write_text(content)
        command = [GUARD, "run", *rig.guard_args, *flags, "Tidy up."]
        with subprocess.Popen(command, cwd=rig.workspace, env=rig.env) as run:
            try:
                wait_until(lambda: any(rig.root.rglob("last.txt")), "the work was done")
                yield rig, run
            finally:
                run.terminate()


def _guard(rig, *arguments, code=0, **options):
    done = subprocess.run([GUARD, *arguments], cwd=rig.workspace, env=rig.env, stdout=subprocess.PIPE, **options)
    assert done.returncode == code, arguments
    return done.stdout


def make_snapshots(folder):
    ended(folder)
    killed(folder / "killed.tar.xz", "--yolo")
    killed(folder / "checkout.tar.xz", "--approve=workspace", "--branch=guard/sample")
