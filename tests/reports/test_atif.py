import json
from pathlib import Path

import pytest
from jsonschema import ValidationError

from guardrun.drivers.events import (
    Compacted,
    ContextFill,
    Outcome,
    Prompted,
    Retry,
    StepStarted,
    SubagentEnded,
    SubagentStarted,
    TurnEnded,
    TurnStarted,
    Waiting,
)
from guardrun.reports.atif import marks
from guardrun.reports.endings import UsageError
from guardrun.reports.log.recording import Recording
from guardrun.supervisor import api
from tests.support.atif import SCHEMA, valid_trajectory
from tests.support.command import guard
from tests.support.recorded import places, replaced
from tests.support.sessions import LOGS, NOTHING, REAL, calls_of, outcomes, real, records_of, tokens, written

__all__ = ["guard"]
pytestmark = pytest.mark.usefixtures("guard")
RUN = LOGS[0].parents[1] / "run"
METRICS = {"prompt_tokens": 100, "completion_tokens": 10, "cached_tokens": 30}


def trajectory(*steps, name="unheard-of", **fields):
    numbered = [{"step_id": at, "source": "agent", "message": ""} | step for at, step in enumerate(steps, 1)]
    whole = {"schema_version": "ATIF-v1.7", "agent": {"name": name, "version": "1"}, "steps": numbered}
    return whole | fields


def acting(name="bash", arguments=None, **result):
    call = {"tool_call_id": "c", "function_name": name, "arguments": arguments or {"command": "ls"}}
    results = [{"source_call_id": "c", "content": "a.py"} | result]
    return {"tool_calls": [call], "observation": {"results": results}, "metrics": METRICS}


def saved(whole, path="trajectory.json"):
    return written([valid_trajectory(whole)], path)


def test_an_invalid_trajectory_would_be_noticed():
    for step in ({"note": "x"}, {"step_id": 2}, acting(source_call_id="d"), acting() | {"source": "user"}):
        with pytest.raises((ValidationError, AssertionError)):
            valid_trajectory(trajectory(step))


@pytest.mark.parametrize(
    ("name", "calls", "used"),
    [
        ("claude", "shell shell!", [2200, 120, 5000, 200]),
        ("codex", "edit edit! shell shell! plan shell? wait! shell", [45000, 135, 0, 0]),
        ("gemini", "edit? read? read? shell! shell", [21000, 81, 0, 0]),
        ("opencode", "edit? read? read? shell? subagent?", [15000, 67, 0, 0]),
        ("qwen", "edit? read? read? shell? subagent? shell", [28000, 104, 0, 0]),
        ("copilot", "edit? read? read? shell! subagent? shell", [None] * 4),
    ],
)
def test_what_harbor_makes_of_each_agents_session(name, calls, used):
    path = real(f"atif-{name}.json")
    valid_trajectory(*records_of(path))
    assert (outcomes(path), tokens(api.check_recording(path))) == (calls, used)


@pytest.mark.parametrize("version", SCHEMA["$defs"]["Trajectory"]["properties"]["schema_version"]["enum"])
def test_a_loop_and_a_false_claim_are_found_in_every_version(version):
    steps = [{"source": "user", "message": "Fix it."}, *[acting()] * 6, {"message": "All tests pass."}]
    result = api.check_recording(saved(trajectory(*steps, schema_version=version)))
    assert (result["format"], result["calls"], tokens(result)) == ("atif", 6, [420, 60, 180, 0])
    assert result["blocks"] and result["verification"]["status"] == "unverified"


def test_a_later_major_version_is_refused_by_name():
    with pytest.raises(UsageError, match=r"is in ATIF-v2\.0, and guard reads ATIF-v1"):
        Recording(written([{"type": "meta", "meta": {"schema_version": "ATIF-v2.0"}}]))


@pytest.mark.parametrize(
    ("agent", "tool", "arguments", "kind"),
    [
        ("claude-code", "TaskOutput", {"task_id": "1"}, "wait"),
        ("Claude Code", "Read", {"x": 1}, "read"),
        ("qwen-coder", "todo_write", {"x": 1}, "plan"),
        ("openclaw", "process", {"x": 1}, "wait"),
        ("claude-code", "mcp__db__run", {"command": "drop"}, "other"),
        ("terminus-2", "bash_command", {"keystrokes": "ls\n", "duration": 1}, "shell"),
        ("terminus-2", "bash_command", {"keystrokes": "", "duration": 9}, "wait"),
        ("openhands", "str_replace_editor", {"command": "view", "path": "a"}, "read"),
        ("openhands", "str_replace_editor", {"command": "str_replace", "path": "a", "new_str": "b"}, "edit"),
        ("new", "run", {"cmd": ["ls"]}, "shell"),
        ("new", "run", {"commands": ["ls", "pwd"]}, "shell"),
        ("new", "put", {"filePath": "a", "content": ""}, "edit"),
        ("new", "change", {"input": "*** Begin Patch\n*** End Patch"}, "edit"),
        ("new", "look", {"pattern": "x", "path": "."}, "search"),
        ("new", "readFile", {"path": "a"}, "read"),
        ("new", "remove", {"path": "a"}, "other"),
        ("new", "fetch_page", {"url": "u"}, "web"),
        ("new", "click", {"x": 1}, "other"),
    ],
)
def test_a_tools_kind_comes_from_the_agents_table_or_else_its_shape(agent, tool, arguments, kind):
    (call,) = api.read_recording(saved(trajectory(acting(tool, arguments), name=agent)))
    assert call.kind == kind


@pytest.mark.parametrize(
    ("result", "ok"),
    [
        ({"content": "x"}, None),
        ({"extra": {"is_error": True}}, False),
        ({"extra": {"exit_code": 0}}, True),
        ({"content": "<returncode>1</returncode>\n<output>x</output>"}, False),
        ({"content": '{"returncode": 0, "output": "x"}'}, True),
        ({"content": "x\n[Command finished with exit code 2]"}, False),
        ({"content": "the log says Exit code 1"}, None),
    ],
)
def test_a_command_has_failed_only_where_the_trajectory_says_so(result, ok):
    assert [call.ok for call in api.read_recording(saved(trajectory(acting(**result))))] == [ok]


def test_results_that_name_no_call():
    calls = [{"tool_call_id": name, "function_name": "type", "arguments": {"keystrokes": f"{name}\n"}} for name in "ab"]
    steps = [
        {"tool_calls": calls, "observation": {"results": [{"content": each} for each in shown]}}
        for shown in ("12", "3")
    ]
    found = [(call.args["command"], call.output) for call in api.read_recording(saved(trajectory(*steps)))]
    assert found == [("a", "1"), ("b", "2"), ("a", "3"), ("b", "3")]
    in_prose = {"message": "Look.\n```bash\nls\n```", "observation": {"results": [{"content": "a.py"}]}}
    (call,) = api.read_recording(saved(trajectory(in_prose)))
    assert (call.kind, call.args, call.output) == ("shell", {"command": "ls"}, "a.py")


def test_two_images_are_two_results():
    def shown(name):
        return [{"type": "text", "text": "See"}, {"type": "image", "source": {"media_type": "image/png", "path": name}}]

    path = saved(trajectory({"source": "user", "message": shown("task.png")}, acting(content=shown("1.png"))))
    assert Prompted("See\n[image task.png]") in [entry.item for entry in Recording(path).entries()]
    assert [call.output for call in api.read_recording(path)] == ["See\n[image 1.png]"]


@pytest.mark.parametrize(
    ("metrics", "totals", "usage"),
    [
        (METRICS | {"cost_usd": 0.5}, {"total_cost_usd": 0.5}, [70, 10, 30, 0, 0.5]),
        (METRICS | {"extra": {"cache_creation_input_tokens": 20}}, {}, [50, 10, 30, 20, None]),
        (METRICS | {"extra": {"cache_write_tokens": 20}}, {"total_prompt_tokens": 100}, [70, 10, 30, 20, None]),
        ({}, {"total_prompt_tokens": 9, "total_completion_tokens": 2, "total_cost_usd": 1}, [9, 2, 0, 0, 1]),
        (METRICS | {"cost_usd": 0.5}, {"total_prompt_tokens": 300, "total_cost_usd": 2}, [270, 10, 30, 0, 2]),
    ],
)
def test_metrics(metrics, totals, usage):
    result = api.check_recording(saved(trajectory({"metrics": metrics}, final_metrics=totals)))
    assert (list(result["usage"].values()), result["passed_over"]) == (usage, NOTHING)


def delegating(**reference):
    return acting("delegate", {"prompt": "p"}, subagent_trajectory_ref=[reference])


def family():
    """Subagents inside the file and beside it, and a continuation that copies a step and leads back to the start."""
    saved(trajectory(acting(), session_id="beside"), "logs/sub.json")
    copied = acting() | {"is_copied_context": True}
    saved(trajectory(copied, acting("last"), continued_trajectory_ref="trajectory.json"), "logs/cont.json")
    inside = [trajectory(acting(), trajectory_id=name) for name in ("inside", "unnamed")]
    compaction = {"source": "system", "extra": {"context_management": {"type": "compaction"}}}
    steps = (delegating(trajectory_id="inside"), delegating(trajectory_path="/in/the/container/sub.json"), compaction)
    whole = trajectory(*steps, subagent_trajectories=inside, continued_trajectory_ref="cont.json")
    return saved(whole, "logs/trajectory.json")


def test_subagents_and_continuations_are_followed_once_each():
    path = family()
    found = [call.agent or call.tool for call in api.read_recording(path)]
    assert found == ["inside", "delegate", "beside", "delegate", "unnamed", "last"]
    result = api.check_recording(path)
    assert (tokens(result), result["passed_over"]) == ([420, 60, 180, 0], NOTHING)
    assert sum(isinstance(entry.item, Compacted) for entry in Recording(path).entries()) == 1


@pytest.mark.parametrize("reference", ["gone.json", "../outside.json", "s3://bucket/sub.json", "."])
def test_a_part_that_is_not_in_the_trajectorys_folder_is_named_and_not_read(reference, guard):
    saved(trajectory(acting()), "outside.json")
    result = guard("check", saved(trajectory(delegating(trajectory_path=reference)), "logs/trajectory.json"))
    assert "1 call," in result.out and "Could not read 1 linked part" in result.out


def exported(guard, source, *flags):
    result = guard("replay", source, "--atif", *flags)
    assert result.code == 0 and bool(result.err) == any(api.check_recording(source)["passed_over"].values())
    Path("exported.json").write_text(result.out)
    return valid_trajectory(json.loads(result.out))


def judgement(path):
    result = api.check_recording(path)
    return calls_of(path), {key: result[key] for key in result.keys() - {"file", "format"}}


@pytest.mark.parametrize("source", [*REAL, *LOGS, RUN], ids=lambda source: getattr(source, "name", source))
def test_a_round_trip_keeps_calls_results_tokens_and_decisions(source, guard):
    path = source if isinstance(source, Path) else real(source)
    whole = exported(guard, path)
    calls, result = judgement(path)
    assert judgement("exported.json") == (calls, result)

    # Another program knows nothing of guard's marks, and must find the same in the standard fields.
    Path("plain.json").write_text(json.dumps(whole).replace('"guard": {', '"other": {'))
    plain_calls, plain = judgement("plain.json")
    assert (plain["calls"], tokens(plain)) == (len(calls), tokens(result))
    assert sorted((call.tool, bool(call.output)) for call in plain_calls) == sorted(
        (call.tool, bool(call.output)) for call in calls
    )


def test_an_event_that_atif_has_no_field_for_comes_back_with_all_of_its_own():
    samples = {str: "x", bool: True, int: 7, int | None: 9, Outcome: Outcome.RATE_LIMITED}
    for kind in (StepStarted, Waiting, TurnStarted, SubagentStarted, SubagentEnded, ContextFill, Retry, TurnEnded):
        fields = {name: samples[hint] for name, hint in kind.__annotations__.items() if name != "held"}
        back = marks.event_in(json.loads(json.dumps(marks.event_record(kind(**fields)))))
        assert (type(back), back) == (kind, kind(**fields))


def test_a_runs_own_decisions_go_with_it(guard):
    whole = exported(guard, RUN)
    said = [each["message"] for each in json.loads((RUN / "report.json").read_text())["interventions"]]
    assert said and [each["message"] for each in whole["extra"]["guard"]["decisions"]] == said
    assert (whole["agent"]["name"], whole["steps"][0]["timestamp"][:16]) == ("claude", "2026-12-25T05:40")
    assert exported(guard, RUN, "--rejudge", "--profile", "chill")["extra"] != whole["extra"]


def test_a_subagent_is_embedded_under_the_call_that_started_it(guard):
    whole = exported(guard, real("copilot.jsonl"))
    (child,) = whole["subagent_trajectories"]
    (step,) = (step for step in whole["steps"] if "subagent_trajectory_ref" in json.dumps(step))
    assert step["tool_calls"][0]["function_name"] == "task"
    assert [each["metrics"]["prompt_tokens"] for each in child["steps"]] == [500, 600]


def test_secrets_are_redacted_even_where_they_came_in_pieces(guard, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", secret := "made-up-0123456789abcdef")
    parts = [
        ("TurnBegin", {"user_input": secret}),
        *(("ContentPart", {"text": each}) for each in (secret[:9], secret[9:])),
    ]
    whole = exported(guard, written({"message": {"type": kind, "payload": payload}} for kind, payload in parts))
    assert [step["message"][:10] for step in whole["steps"]] == ["[redacted:"] * 2


@pytest.mark.parametrize("records", [[{"type": "run"}], [{"type": "run"}, {"type": "closing", "text": "Tests pass."}]])
def test_a_recording_with_next_to_nothing_is_still_a_trajectory(records, guard):
    exported(guard, written(records))
    assert judgement("exported.json") == judgement("recording.jsonl")


@pytest.mark.parametrize("flags", [["--json"], ["--markdown"], ["--tool", "Bash"], ["--follow"]])
def test_it_goes_with_no_other_form_or_filter(flags, guard):
    assert guard("replay", RUN, "--atif", *flags).code == 64


def test_a_value_of_any_shape_in_any_place(guard):
    (foreign,), own = records_of(family()), exported(guard, saved(trajectory(acting())))
    for whole in (foreign, own):
        for damaged in (replaced(whole, path, shape) for path in places(whole) for shape in (None, "x", [{}])):
            try:
                assert isinstance(list(Recording(written([damaged], "logs/damaged.json")).entries()), list)
            except UsageError as error:
                assert "in no format" in str(error)


def test_a_link_leads_out_of_the_folder_only_if_the_trajectory_is_there_too():
    saved(trajectory(acting()), "store/later")
    saved(trajectory(acting(), continued_trajectory_ref="later.json"), "job/own.json")
    Path("job/later.json").symlink_to("../store/later")
    result = api.check_recording("job/own.json")
    assert (result["calls"], result["passed_over"]["files"]) == (1, ["later.json"])
    Path("job/own.json").rename("store/first")
    Path("job/linked.json").symlink_to("../store/first")
    assert api.check_recording("job/linked.json")["calls"] == 2


def test_a_linked_file_that_is_no_trajectory_is_named():
    written([{"error": "not found"}], "later.json")
    path = saved(trajectory(acting(), continued_trajectory_ref="later.json"))
    assert api.check_recording(path)["passed_over"]["files"] == ["later.json"]


def test_several_runs_in_one_file_are_not_judged_as_one():
    with pytest.raises(UsageError, match="several trajectories"):
        api.check_recording(written([trajectory(acting())] * 2))


def test_a_call_that_is_written_again_with_its_late_result_counts_once():
    asked, between = {"tool_calls": acting()["tool_calls"]}, {"source": "system", "message": "Waiting."}
    path = saved(trajectory(asked, between, acting(), acting(), asked, asked))
    assert [call.output for call in api.read_recording(path)].count("a.py") == 2
    assert api.check_recording(path)["calls"] == 4


def test_calls_that_are_numbered_keep_their_own_results():
    calls = [{"tool_call_id": at, "function_name": "sh", "arguments": {"command": f"cat {at}"}} for at in (0, 1)]
    results = [{"source_call_id": at, "content": f"file {at}"} for at in (1, 0)]
    path = written([trajectory({"tool_calls": calls, "observation": {"results": results}})])
    found = {call.args["command"]: call.output for call in api.read_recording(path)}
    assert found == {"cat 0": "file 0", "cat 1": "file 1"}


@pytest.mark.parametrize(
    "said",
    [
        "Testing.\n<function=execute_bash>\n<parameter=command>pytest -q</parameter>\n</function>",
        "<function=execute_bash>\n<parameter=command>\npytest -q\n",
        '```json\n{"plan": "Test.", "commands": [{"keystrokes": "pytest -q\\n", "duration": 5}]}\n```',
        '<response><commands><keystrokes duration="5">pytest -q\n</keystrokes></commands></response>',
    ],
)
def test_a_command_in_the_models_raw_answer_is_a_shell_call(said):
    path = saved(trajectory({"message": said, "observation": {"results": [{"content": "1 passed"}]}}))
    assert [(call.kind, call.args) for call in api.read_recording(path)] == [("shell", {"command": "pytest -q"})]
