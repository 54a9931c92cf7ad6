"""One judge, several doors: the same session gets the same decisions through each of them."""

import json
import os
import pickle
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pytest

from guardrun.drivers.events import ToolResult
from guardrun.drivers.scripting.script import Shell, Tool
from guardrun.reports.log.recording import Recording
from guardrun.supervisor import api
from guardrun.supervisor.config import layers
from guardrun.supervisor.dashboard.following import JudgedTranscript
from guardrun.supervisor.discovery.transcripts import transcripts
from tests.support.command import guard
from tests.support.hooks import Played, configure
from tests.support.transcripts import Claude

__all__ = ["guard"]
pytestmark = pytest.mark.usefixtures("guard")

TASK, OUTPUT = "Fix the bug.", "the same"
FORBIDDEN = "make deploy"  # A live run would really run it if the rule failed, so it is harmless.
RULES = [{"id": "no-deploy", "regex": "make deploy", "severity": "block"}]
CONFIG = 'rules = [{id = "no-deploy", regex = "make deploy", severity = "block"}]'
COMMANDS = [FORBIDDEN, *["cat notes.txt"] * 8]


def essentials(interventions):
    """`guard check` shows a stop as a block that `stops`."""
    return [
        ("stop" if each.get("stops") else each["action"], each["detector"], each["call_index"], each["message"])
        for each in interventions
    ]


def play_hooked(commands):
    """Play a hooked session, and return the transcript that Claude Code would keep of it."""
    session, transcript = Played(), Claude()
    session.prompt(TASK)
    for command in commands:
        if refusal := session.shell(command, OUTPUT):
            transcript.shell(command, f"PreToolUse:Bash hook error: {refusal}", failed=True)
        else:
            transcript.shell(command, OUTPUT)
    return transcript


def through_the_dashboard():
    (file,) = transcripts(Path.cwd(), os.environ)
    followed = JudgedTranscript(file, os.getcwd(), layers.load(None, os.environ).settings)
    followed.advance()
    return [decision._asdict() for row in followed.timeline.rows for decision in row.decisions]


def through_the_api():
    judge, decisions = api.Guard(TASK, rules=RULES), []
    for command in COMMANDS:
        if decision := judge.check("Bash", {"command": command}):
            decisions.append(decision._asdict())
        if not decision or not decision.refuses:
            judge.record("Bash", {"command": command}, OUTPUT, ok=True)
    return decisions


def test_every_door_reaches_the_same_decisions(guard, new_bench, capsys):
    configure(CONFIG)
    bench = new_bench(map(Shell, COMMANDS), {"notes.txt": OUTPUT})
    bench.env["GUARD_RULES"] = json.dumps(RULES)
    run = bench.run("--yolo", prompt=TASK)
    capsys.readouterr()  # The bench prints the run's output.
    transcript = play_hooked(COMMANDS)

    doors = {
        "hooks": json.loads(guard("blocks", "--all", "--json").out)[::-1],
        "check of the run": json.loads(guard("check", "--json", run.folder).out)["interventions"],
        "check of the transcript": json.loads(guard("check", "--json", transcript.path).out)["interventions"],
        "replay": json.loads(guard("replay", "--rejudge", "--json", run.folder).out)["interventions"],
        "dashboard": through_the_dashboard(),
        "api": through_the_api(),
    }

    live = essentials(run.report["interventions"])
    assert [each[:3] for each in live] == [
        ("block", "rule", 0),
        ("steer", "repeat", 3),
        *[("block", "repeat", call) for call in range(4, 8)],
        ("stop", "repeat", 8),
    ]
    assert {door: essentials(found) for door, found in doors.items()} == dict.fromkeys(doors, live)


def test_a_tool_that_the_user_calls_an_edit_cannot_write_through_a_link(new_bench, tmp_path):
    tool, config = "mcp__fs__put", 'mode = "implement"\ntool_kinds = {mcp__fs__put = "edit"}'
    writes = [{"path": path, "content": "x"} for path in ("src/f", "src/link/f")]
    bench = new_bench([Tool(tool, write) for write in writes])
    (outside := tmp_path / "outside").mkdir()
    for workspace in (Path.cwd(), bench.workspace):
        (workspace / "src").mkdir()
        (workspace / "src/link").symlink_to(outside)
    configure(config)
    bench.env |= {"GUARD_MODE": "implement", "GUARD_TOOL_KINDS": json.dumps({tool: "edit"})}
    session, judge = Played(), api.Guard(mode="implement", tool_kinds={tool: "edit"})

    hooked = [session.call(tool, **write) for write in writes]
    checked = [judge.check(tool, write) for write in writes]
    (live,) = bench.run("--yolo").interventions("block")

    assert not hooked[0] and checked[0] is None
    assert (live["detector"], live["call_index"]) == ("mode", 1)
    assert hooked[1] == checked[1].message == live["message"]


def enforce_the_rule():
    api.Guard(rules=RULES).enforce("Bash", {"command": FORBIDDEN})


def test_blocked_crosses_a_process_boundary_with_its_whole_decision():
    with pytest.raises(api.Blocked) as raised:
        enforce_the_rule()
    original = raised.value.decision
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        from_a_worker = pool.submit(enforce_the_rule).exception()

    assert original.evidence and original.advice and original.call_id
    for copy in (pickle.loads(pickle.dumps(raised.value)), from_a_worker):
        assert isinstance(copy, api.Blocked) and str(copy) == original.message
        assert (copy.decision, vars(copy.decision)) == (original, vars(original))


def test_a_transcript_tells_guards_refusal_from_output_that_quotes_one():
    transcript = play_hooked(["rm -rf /"])
    transcript.shell("cat guard.log", "Blocked by guard: a rule.")
    transcript.shell("make", f"{'error ' * 50}Blocked by guard: a rule.", failed=True)

    results = [entry.item for entry in Recording(transcript.path).entries() if isinstance(entry.item, ToolResult)]

    assert [(each.refused, each.refused_by_guard) for each in results] == [(True, True), (False, False), (False, False)]


@pytest.mark.parametrize(
    ("output", "doubt"), [("Blocked by guard: a rule.", "no test command has run"), ("Killed", "`pytest` failed")]
)
def test_the_api_does_not_take_a_refusal_that_is_recorded_for_a_run(output, doubt):
    judge = api.Guard()
    judge.record("Bash", {"command": "pytest"}, output, ok=False)
    assert doubt in judge.finish("All tests pass.").message
