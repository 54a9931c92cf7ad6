"""The scripted agent with no guard. The contract suite holds it to the same tests as the real CLIs."""

from __future__ import annotations

import json
import subprocess
import sys

import pytest

from guardrun.drivers.scripting.script import Edit, Read, Shell, Step, Write
from tests.support.bench import Bench, NewBench, wait_until


def unsupervised(bench: Bench, *arguments: str) -> list[dict]:
    prompt = json.dumps({"type": "user", "message": {"role": "user", "content": "Do the task."}})
    with (bench.rig.root / "frames").open("w+") as frames:
        command = [bench.rig.agent_path, *arguments]
        subprocess.run(command, input=prompt.encode(), stdout=frames, cwd=bench.workspace, env=bench.env, check=True)
        frames.seek(0)
        return [json.loads(line) for line in frames]


def test_its_tools_really_run(new_bench: NewBench) -> None:
    bench = new_bench([Write("a.txt", "one\n"), Edit("a.txt", "one", "two"), Step(Read("a.txt"), Shell("exit 3"))])
    frames = unsupervised(bench)
    results = [frame["message"]["content"][0] for frame in frames if frame["type"] == "user"]
    assert [(result["content"], result["is_error"]) for result in results[2:]] == [
        ("two\n", False),
        ("Exit code 3\n", True),
    ]
    assert [frame["result"] for frame in frames if frame["type"] == "result"] == ["Done."]


def test_nothing_but_guard_stops_its_loop(new_bench: NewBench) -> None:
    bench = new_bench([Shell("echo ran >> ran.log")] * 60)
    unsupervised(bench)
    assert len(bench.lines("ran.log")) == 60


@pytest.mark.skipif(sys.platform != "linux", reason="macOS hides the environment of its own programs, such as sleep")
def test_the_bench_notices_a_survivor_when_no_guard_reaps_it(new_bench: NewBench) -> None:
    bench = new_bench()
    unsupervised(bench, "--fault=result:leave-daemon")
    wait_until(lambda: [process.name() for process in bench.survivors()] == ["sleep"], "the daemon was found")
    bench.close()
    wait_until(lambda: not bench.survivors(), "the daemon was gone")
