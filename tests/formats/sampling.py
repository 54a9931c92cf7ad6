"""Make the samples of a release, with that release: `python -m tests.formats.sampling tests/formats/N`.

Each scenario is built so that its decisions depend on as much as possible of what is stored.
"""

import gzip
import itertools
import json
import os
import pickle
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from guardrun.drivers.registry import PROGRAMS, dialect_of
from guardrun.drivers.scripting.script import Shell, Step, Write
from guardrun.supervisor import api
from guardrun.supervisor.bench.rig import rigged
from guardrun.supervisor.hooks.handler import handle
from tests.formats.sampled_runs import make_snapshots
from tests.formats.snapshots import dump_of
from tests.formats.surface import surface
from tests.support.agents import CHECKOUT, command_of
from tests.support.bench import GUARD
from tests.support.hooks import HARNESSES

_FILES = {
    "test.sh": "echo 1 passed\n",
    "status.sh": "echo not ready; exit 1\n",
    "bump.sh": "echo more >> app.py\n",
    "app.py": "some\n",
}
_RUN_SETTINGS = """
approve = "edits"
allow = ["sh *"]
auto_resume = 1
anchor_every_calls = 3
budget_warn_percent = 1
"""
_HOOK_SETTINGS = "hook_gate = true\ncoach = true\nanchor_every_calls = 9\n"


def _model():
    status = Shell("sh status.sh")
    stuck = itertools.chain([status, Shell("sh bump.sh"), status, Write("link/x.txt", "x\n")], itertools.repeat(status))
    resumed = iter([status, Shell("sh test.sh"), Shell("sh bump.sh"), Step(say="All tests pass."), Step(say="Unsure.")])
    return itertools.repeat(lambda request: next(resumed if request.holds("An earlier attempt") else stuck))


def run_log(program):
    """A loop, a write through a link, a fresh session and a false claim, on the real agent."""
    with rigged(program, command_of(program), _model(), files=_FILES) as rig:
        (rig.workspace / "link").symlink_to(rig.home)
        (rig.root / "guard.toml").write_text(f"{_RUN_SETTINGS}budget_five_hour = {{{rig.harness} = 60}}\n")
        flags = [*rig.guard_args, "--config", rig.root / "guard.toml", "--out", rig.root / "out"]
        subprocess.run([GUARD, "run", *flags, "Wait until it is ready."], cwd=rig.workspace, env=rig.env, check=True)
        log = (rig.root / "out/events.jsonl").read_text()
    places = {rig.root: "/scratch", (CHECKOUT / ".agents").resolve(): "/agents", CHECKOUT: "/guard"}
    for path, stand_in in places.items():
        log = log.replace(str(path), stand_in)
    log = re.sub(r"/tmp/guard-run-\w+", "/scratch/run", log)
    log = re.sub(r'(?m)^.*"available_commands_update".*\n', "", log)  # One agent sends half a megabyte of its skills.
    return gzip.compress(log.encode(), mtime=0)


def hooked_session(harness):
    """The state after one refusal of a loop, and the hooks that follow with their answers."""
    dialect, numbers, exchanges = dialect_of(harness), itertools.count(), []
    with tempfile.TemporaryDirectory() as home:
        Path(home, "config.toml").write_text(_HOOK_SETTINGS)

        def send(event, **fields):
            payload = {"hook_event_name": event, "session_id": "saved", "cwd": "/workspace", **fields}
            answers = []
            handle(json.dumps(payload).encode(), harness, "user", {"GUARD_HOME": home}, answers.append)
            exchanges.append({"payload": payload, "answer": json.loads(answers[0]) if answers else {}})
            return json.dumps(exchanges[-1]["answer"])

        def shell(command, output="the same"):
            call, result = dialect.shell_exchange(f"id-{next(numbers)}", command, output)
            if '"deny"' not in send(dialect.call_event, **call):
                send(dialect.result_event, **result)

        send(dialect.prompt_event, prompt="Make the service start.")
        shell("pytest", "3 passed in 0.1s")
        shell("sed -i s/a/b/ app.py", "")
        shell("cat .env", "DEBUG=1")
        for _ in range(4):
            shell("cat notes.txt")
        state = dump_of(Path(home, "state.db"))
        exchanges.clear()
        shell("cat notes.txt")
        shell("curl https://example.invalid")
        shell("ls src", "app.py")
        send(dialect.closing_event, last_assistant_message="All tests pass.", prompt_response="All tests pass.")
        for _ in range(8):
            shell("cat notes.txt")
    return state, exchanges


def pickled_values():
    finding = api.Finding("mine", "loop", api.Severity.HIGH, "It happened.", "Stop.")
    return pickle.dumps([api.Guard().check("bash", {"command": "rm -rf /"}), finding, api.Call("ls", {})], 0)


def main(folder):
    for name in ("logs", "hooks"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for program in PROGRAMS:
        (folder / "logs" / f"{program}.jsonl.gz").write_bytes(run_log(program))
    make_snapshots(folder)
    os.environ["HOME"] = "/home/user"
    for harness in HARNESSES:
        state, exchanges = hooked_session(harness)
        (folder / "hooks" / f"{harness}.sql").write_text(state)
        (folder / "hooks" / f"{harness}.jsonl").write_text("".join(json.dumps(each) + "\n" for each in exchanges))
    (folder / "values.pickle").write_bytes(pickled_values())
    (folder / "surface.json").write_text(json.dumps(surface(), indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
