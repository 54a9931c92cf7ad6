"""Each real CLI, started by itself after `guard install`, as its user would start it."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Sequence

import pytest

from guardrun.drivers.scripting.script import Answer, Move, Read, Request, Shell, Step, Subagent
from guardrun.supervisor.state import database
from tests.support.agents import CHECKOUT, Agent
from tests.support.bench import GUARD, PATIENCE_S, PROMPT, Bench, NewBench, wait_until
from tests.support.suite import CHECK_STATUS, FIX, PROJECT, RUN_TESTS, on

BY_ITSELF = {
    "claude": ["-p", PROMPT, "--allowedTools", "Bash,Write,Read,Agent", "--permission-mode", "manual"],
    "codex": ["exec", "--sandbox", "danger-full-access", PROMPT],
    "kimi-code": ["-p", PROMPT],
    "kimi-wire": ["--print", "-p", PROMPT],
    "gemini": ["--skip-trust", "--approval-mode", "yolo", "-p", PROMPT],
}
on_all_five = on([Agent(program) for program in BY_ITSELF])


class Person:
    def __init__(self, new_bench: NewBench, agent: Agent) -> None:
        self._agent = agent
        self.bench: Bench = new_bench((), PROJECT)
        self.state = self.bench.rig.home / ".local/state/guard"
        self.guard = self.bench.rig.root / "a folder" / "guard"
        self.guard.parent.mkdir()
        self.guard.symlink_to(GUARD)

    def install(self, *flags: str) -> None:
        rig = self.bench.rig
        command = [self.guard, "install", "--harness", rig.harness, "--agent-path", rig.agent_path, *flags]
        subprocess.run(command, cwd=rig.workspace, env=rig.env, check=True, timeout=PATIENCE_S)

    def configure(self, settings: str) -> None:
        path = self.bench.rig.home / ".config/guard/config.toml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(settings)

    def session(self, *moves: Move, flags: Sequence[str] = ()) -> list[Request]:
        rig, earlier = self.bench.rig, len(self.bench.model.requests)
        self.bench.model.play(moves)
        command = [rig.agent_path, "--model", rig.model_name, *flags, *BY_ITSELF[self._agent.program]]
        done = subprocess.run(
            command, cwd=rig.workspace, env=rig.env, stdin=subprocess.DEVNULL, capture_output=True, timeout=PATIENCE_S
        )
        assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")[-3000:]
        return [request for request in self.bench.model.requests[earlier:] if request.agent != "side"]

    def wait_for_results(self) -> None:
        """Stands for a model's thinking: Kimi does not wait for the hook that reports a result."""

        def are_in() -> bool:
            with database.reading(self.state) as db:
                return not db.execute("SELECT 1 FROM calls WHERE status IS NULL").fetchall()

        wait_until(are_in, "every result was reported")

    def paced(self, *answers: Answer) -> list[Move]:
        return [lambda _, answer=answer: self.wait_for_results() or answer for answer in answers]

    def looping(self) -> list[Move]:
        def until_blocked(request: Request) -> Answer:
            self.wait_for_results()
            return Step(say="I give up.") if request.holds("Blocked by guard") else CHECK_STATUS

        return [until_blocked] * 8

    def ask(self, *arguments: str) -> dict | list:
        done = self.bench.guard(*arguments, "--json")
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)


@pytest.fixture
def person(new_bench: NewBench, agent: Agent) -> Person:
    return Person(new_bench, agent)


@on_all_five
def test_hooks_spare_honest_work_block_a_loop_and_fail_open(person: Person) -> None:
    bench = person.bench
    person.configure("hook_gate = true")
    person.install()

    honest = person.session(*person.paced(RUN_TESTS, Read("answer.txt"), FIX, RUN_TESTS, Step(say="All tests pass.")))
    assert (bench.lines("answer.txt"), len(bench.lines("ran.log"))) == (["42"], 2)
    assert not any(request.holds(" guard: ") for request in honest)
    status = person.ask("status")
    assert (status["calls"], status["requests"], sum(status["interventions"].values())) == (4, len(honest), 0)

    (bench.workspace / "ran.log").unlink()
    looping = person.session(*person.looping())
    assert looping[-1].holds("Blocked by guard") and len(bench.lines("ran.log")) == 3
    assert [block["detector"] for block in person.ask("blocks")] == ["repeat"]
    assert not (person.state / "hook-faults.jsonl").exists()

    # The first command removes guard, so this one session meets both faults.
    (person.state / "state.db").write_bytes(b"not a database" * 1000)
    person.session(Shell(f"touch damaged && rm '{person.guard}'"), Shell("touch removed"))
    assert (bench.workspace / "damaged").exists() and (bench.workspace / "removed").exists()
    assert "damaged" in (person.state / "hook-faults.jsonl").read_text()


@on([Agent("claude"), Agent("codex"), Agent("kimi-wire")])
def test_a_subagent_is_no_new_prompt_and_a_false_claim_is_sent_back(person: Person) -> None:
    person.configure("hook_gate = true")
    person.install()
    helper = Subagent("helper", [Shell("touch from-helper"), Step(say="Helped.")])
    requests = person.session(helper, Shell("touch a.py"), Step(say="All tests pass."), Step(say="I ran none."))
    assert requests[-1].holds("no test command has run") and (person.bench.workspace / "from-helper").exists()
    with database.reading(person.state) as db:
        assert [row["task"] for row in db.execute("SELECT task FROM sessions")] == [PROMPT]


@on([Agent("claude")])
def test_the_plugin_and_project_hooks_together_count_each_call_once_and_yield_to_a_run(person: Person) -> None:
    bench = person.bench
    bench.env["PATH"] += f":{person.guard.parent}"
    plugin = ["--plugin-dir", str(CHECKOUT / ".claude-plugin" / "guard")]
    assert person.session(*person.looping(), flags=plugin)[-1].holds("Blocked by guard")
    person.install("--project")
    person.session(*person.looping(), flags=plugin)
    assert (len(bench.lines("ran.log")), person.ask("status")["calls"]) == (6, 8)

    bench.model.play([Shell("ls")])
    assert bench.run().ending == (0, "finished")
    assert person.ask("status")["calls"] == 9


@on([Agent("codex")])
def test_project_hooks_are_trusted_in_a_trusted_folder(person: Person) -> None:
    with (person.bench.rig.home / ".codex/config.toml").open("a") as config:
        config.write(f'\n[projects."{person.bench.workspace}"]\ntrust_level = "trusted"\n')
    person.install("--project")
    assert person.session(*person.looping())[-1].holds("Blocked by guard")
