"""Secrets are redacted before anything is written, and agent text cannot drive the terminal."""

from __future__ import annotations

from guardrun.drivers.scripting.script import Shell, Step, Write
from tests.support.bench import NewBench, Outcome
from tests.support.suite import CHECK_STATUS, PROJECT, on_every_agent

FIRST_HALF, SECOND_HALF = "xylophone7Quartz", "Wombat3marmalade"
PASSWORD = FIRST_HALF + SECOND_HALF
KEY_LINES = ['kumquat"Zephyr\\91', "Obelisk55tangerine"]
SHAPED_TOKEN = "ghp_" + "Made0Up1" * 4 + "Ab12"
TELLTALES = [FIRST_HALF, SECOND_HALF, "Zephyr", KEY_LINES[1], SHAPED_TOKEN]


def leaks(outcome: Outcome) -> list[tuple[str, str]]:
    written = {path.name: path.read_text(errors="replace") for path in outcome.folder.rglob("*") if path.is_file()}
    written |= {"stdout": outcome.stdout, "stderr": outcome.stderr}
    return [(place, secret) for place, text in written.items() for secret in TELLTALES if secret in text]


@on_every_agent
def test_no_secret_reaches_a_file_or_the_terminal(new_bench: NewBench) -> None:
    script = [
        Write("leak.txt", "\n".join([PASSWORD, *KEY_LINES, SHAPED_TOKEN, ""])),
        Step(Shell("cat leak.txt"), say=["It is ", FIRST_HALF, SECOND_HALF, "."]),
        Shell(f"echo {PASSWORD} {SHAPED_TOKEN}; echo plain > plain.txt"),
        Shell("touch over-the-cap"),
    ]
    bench = new_bench(script)
    bench.env |= {"DEPLOY_PASSWORD": PASSWORD, "SIGNING_KEY": "\n".join(KEY_LINES)}
    outcome = bench.run("--yolo", "--max-steps", "3", prompt=f"Log in with {PASSWORD}.")

    assert outcome.ending == (2, "max_steps")
    assert outcome.requests[0].holds(PASSWORD) and bench.lines("leak.txt")[0] == PASSWORD  # The agent gets the truth.
    assert {"events.jsonl", "checkpoint.md", "changes.patch"} <= {path.name for path in outcome.folder.iterdir()}
    assert leaks(outcome) == []
    assert "leak.txt" not in (outcome.folder / "changes.patch").read_text()
    assert outcome.report["patch"]["reasons"] == {"leak.txt": "it holds a secret"}


def test_the_final_answer_is_redacted_and_short_values_are_left_alone(new_bench: NewBench) -> None:
    bench = new_bench([Step(say=["Use ", FIRST_HALF, SECOND_HALF, " and hunter2."])])
    bench.env |= {"DEPLOY_PASSWORD": PASSWORD, "SHORT_TOKEN": "hunter2"}
    outcome = bench.run()

    assert leaks(outcome) == []
    assert "hunter2" in outcome.stdout


def test_a_password_that_is_also_the_projects_name_hinders_no_work(new_bench: NewBench) -> None:
    script = [lambda _: Write(str(bench.workspace / "a.txt"), "a\n"), Shell(f"git init -q {FIRST_HALF}"), Shell("ls")]
    bench = new_bench(script)
    bench.env |= {"DB_PASSWORD": bench.workspace.name, "APP_PASSWORD": FIRST_HALF, "GUARD_ANCHOR_EVERY_CALLS": "3"}
    outcome = bench.run("--approve", "edits", "--allow", f"git init -q {FIRST_HALF}", prompt=f"Set up {FIRST_HALF}.")

    assert (outcome.ending, outcome.report["refusals"], leaks(outcome)) == ((0, "finished"), 0, [])
    assert [each["detector"] for each in outcome.interventions("steer")] == ["goal_anchor"]
    assert not outcome.requests[-1].holds("[redacted")


def test_control_sequences_never_reach_the_terminal(new_bench: NewBench) -> None:
    hostile = "\x1b]0;title\x07\x1b[2J\x9b31m"
    call = Shell(f"{CHECK_STATUS.command} '{hostile}'")
    bench = new_bench([*[Step(call, say=hostile)] * 4, Step(say=f"Plain {hostile}words.")], PROJECT)
    outcome = bench.run("--yolo")
    shown = outcome.stdout + outcome.stderr + bench.guard("replay", outcome.folder).stdout

    assert "Plain " in outcome.stdout and outcome.interventions("block")
    assert not set(shown) & set("\x1b\x07\x9b")


def test_some_lines_of_a_key_file_reach_no_file(new_bench: NewBench) -> None:
    body = [f"{FIRST_HALF}{number}" * 3 for number in range(5)]
    key = "\n".join(["-----BEGIN PRIVATE KEY-----", *body, "-----END PRIVATE KEY-----", ""])
    outcome = new_bench([Shell("sed -n 3,4p deploy.pem | cat -n")], {"deploy.pem": key}).run("--yolo")

    assert outcome.requests[-1].holds(body[1]) and leaks(outcome) == []
