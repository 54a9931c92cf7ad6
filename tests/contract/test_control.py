"""`guard steer` and `guard stop`, on runs of their own."""

from __future__ import annotations

import shlex
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from guardrun.drivers.events import StepStarted, UserSaid
from guardrun.drivers.scripting.script import Request, Shell, Step, strings_in
from guardrun.reports.folders import read_report
from guardrun.reports.log.recording import Recording
from tests.support.bench import GUARD, PATIENCE_S, PROMPT, Bench, NewBench, Running, wait_until
from tests.support.suite import REAL_AGENTS, new_work, on

WORDS = "Use the plover layout, 请."
UNTIL_GO = "touch started; until [ -e go ]; do sleep 0.1; done"


def copies(request: Request) -> int:
    return sum(string.count(WORDS) for string in strings_in(request.conversation))


def steer_then_go(bench: Bench, running: Running, words: str = WORDS) -> subprocess.CompletedProcess[str]:
    """Steer a run that waits in UNTIL_GO, and let it go on once it has the words."""
    running.wait_for_file("started")
    with ThreadPoolExecutor() as pool:
        steering = pool.submit(bench.guard, "steer", running.folder, words, "--wait", str(PATIENCE_S))
        running.wait_for(lambda: b'"type":"steer"' in (running.folder / "events.jsonl").read_bytes(), "it was steered")
        assert not steering.done()
        (bench.workspace / "go").touch()
        return steering.result()


@on(REAL_AGENTS)
def test_the_model_has_the_words_from_the_request_that_is_said_to_deliver_them(new_bench: NewBench) -> None:
    bench = new_bench([Shell(UNTIL_GO), *new_work(1)])
    running = bench.start("--yolo")
    steered, outcome = steer_then_go(bench, running), running.finish()

    assert (steered.returncode, outcome.ending) == (0, (0, "finished"))
    assert [copies(request) for request in outcome.requests] in ([0, 1, 1], [0, 0, 1])
    items = [
        entry.item for entry in Recording(outcome.folder).entries() if isinstance(entry.item, StepStarted | UserSaid)
    ]
    assert [type(item) for item in items].index(UserSaid) == [copies(each) for each in outcome.requests].index(1) + 1
    assert [record["type"] for record in outcome.log].count("launch") == 1
    assert (outcome.report["interventions"], outcome.report["health"]["score"]) == ([], 100)
    outcome.assert_rejudges_alike()
    bench.assert_no_trace()


def test_words_that_come_during_the_check_get_a_round_of_their_own_which_is_checked(new_bench: NewBench) -> None:
    bench = new_bench([*new_work(1), Step(say="First."), Shell("touch second"), Step(say="Second.")])
    running = bench.start("--yolo", "--label", "night", "--verify", f"echo ran >> ran.log; {UNTIL_GO}")
    steered, outcome = steer_then_go(bench, running), running.finish()

    assert (steered.returncode, outcome.ending, outcome.report["label"]) == (0, (0, "finished"), "night")
    assert [copies(request) for request in outcome.requests] == [0, 0, 1, 1]
    assert len(bench.lines("ran.log")) == 2
    assert outcome.report["control_socket"] is None


def test_words_that_a_cap_keeps_from_the_model_are_not_called_delivered(new_bench: NewBench) -> None:
    bench = new_bench([Shell(UNTIL_GO), *new_work(1)])
    running = bench.start("--yolo", "--max-steps", "1")
    steered, outcome = steer_then_go(bench, running), running.finish()

    assert steered.returncode == 1 and "Not delivered. The run ended first: max_steps" in steered.stderr
    assert outcome.report["tool_calls"] == 1
    assert any(WORDS in note for note in outcome.report["notes"]) and outcome.report["label"] is None


def test_the_user_can_stop_a_run_and_its_agent_cannot(new_bench: NewBench, tmp_path: Path) -> None:
    own = f"{shlex.quote(str(GUARD))} stop $GUARD_RUN"
    bench = new_bench([Shell(f"(setsid sh -c '{own} 2> said; touch started' &); sleep 600")])
    bench.env["DEPLOY_TOKEN"] = secret = "plover-1234567890-abcdef"
    running = bench.start("--yolo")
    running.wait_for_file("started")
    socket = Path(read_report(running.folder)["control_socket"])
    assert "cannot steer or stop its own run" in bench.lines("said")[0]
    assert (stat.S_IMODE(socket.stat().st_mode), stat.S_IMODE(socket.parent.stat().st_mode)) == (0o600, 0o700)

    queued = bench.guard("steer", "latest", f"</script>\x1b[2J{secret} {WORDS}", "--wait", "0")
    stopped, outcome = bench.guard("stop", running.folder), running.finish()

    assert (queued.returncode, stopped.returncode, outcome.ending) == (3, 0, (143, "interrupted"))
    assert stopped.stdout.startswith("interrupted (exit 143): Stopped by ") and "`guard stop`" in stopped.stdout
    bench.assert_no_trace()
    bench.guard("replay", outcome.folder, "--html", page := tmp_path / "page.html")
    shown = [bench.guard("replay", outcome.folder, flag).stdout for flag in ("--rejudge", "--markdown")]
    assert all("user   Stopped by " in each for each in shown)
    assert "</script>[" not in page.read_text() and '"kind":"user"' in page.read_text()
    for each in [
        *shown,
        outcome.stderr,
        *((outcome.folder / name).read_text() for name in ("checkpoint.md", "events.jsonl")),
    ]:
        assert WORDS in each and secret not in each and "\x1b" not in each


def test_a_killed_run_leaves_no_socket_and_keeps_the_words_for_a_resume(new_bench: NewBench) -> None:
    bench = new_bench([Shell(UNTIL_GO)])
    (too_long_for_a_socket := Path(bench.env["TMPDIR"], "x" * 120)).mkdir()
    bench.env["TMPDIR"] = str(too_long_for_a_socket)
    running = bench.start("--yolo")
    running.wait_for_file("started")
    assert bench.guard("steer", running.folder, WORDS, "--wait", "0").returncode == 3
    running.wait_for(lambda: WORDS in (running.folder / "events.jsonl").read_text(), "the words were logged")
    socket = Path(read_report(running.folder)["control_socket"])
    running.process.kill()

    wait_until(lambda: not socket.parent.exists(), "the socket was gone")
    [resumed] = bench.run("--yolo", "--resume", str(running.folder), prompt=None).requests[:1]
    assert resumed.holds(PROMPT) and copies(resumed) == 1
