"""Whatever an agent does to its format, guard reads all of a recording or says that it did not."""

import gzip
import json
import re
import shutil
from pathlib import Path

import pytest

from guardrun.drivers.events import ToolCall, ToolResult, Usage
from guardrun.reports.endings import UsageError
from guardrun.reports.log.recording import Recording
from guardrun.supervisor import api
from tests.support.command import guard
from tests.support.sessions import LOGS, NOTHING, REAL, SESSIONS, missing_from, real, records_of, written

__all__ = ["guard"]
pytestmark = pytest.mark.usefixtures("guard")
SYNONYMS = {
    "input": "arguments",
    "arguments": "parameters",
    "args": "input",
    "name": "tool_name",
    "tool": "name",
    "function_name": "name",
    "toolName": "name",
    "call_id": "callId",
    "toolCallId": "tool_call_id",
}


@pytest.mark.parametrize("name", REAL)
def test_a_real_recording_lacks_at_most_its_subagent(name):
    assert api.check_recording(real(name))["passed_over"] == missing_from(name)


AGENT = {"type": "tool_use", "id": "c", "name": "Agent", "input": {"prompt": "p"}}
SPAWN = {"type": "function_call", "call_id": "c", "name": "spawn_agent", "arguments": '{"message": "p"}'}


@pytest.mark.parametrize(
    "record",
    [
        {"type": "assistant", "parentUuid": None, "message": {"id": "m", "content": [AGENT]}},
        {"type": "response_item", "payload": SPAWN},
    ],
)
def test_a_subagent_that_is_kept_elsewhere_is_mentioned_and_fails_nothing(record, guard):
    result = guard("check", written([record]))
    assert result.code == 0 and "The work of 1 subagent is not in this recording" in result.out


@pytest.mark.parametrize("log", LOGS, ids=lambda log: log.name)
def test_a_run_gives_a_warning_only_if_its_agent_is_unknown(log):
    assert api.check_recording(log)["passed_over"] == NOTHING
    Path("newer").write_bytes(gzip.decompress(log.read_bytes()).replace(b'"program":"', b'"program":"new-'))
    result = api.check_recording("newer")
    assert result["calls"] == 0 and result["passed_over"]["calls"] and result["health"] is None


def mapped(value, change):
    if isinstance(value, list):
        return [mapped(item, change) for item in value]
    return change({key: mapped(item, change) for key, item in value.items()}) if isinstance(value, dict) else value


def changes_to(records):
    """One change each: a type gets another name, a container does, a field gets a synonym, or a type is wrapped."""
    nodes = []
    mapped(records, lambda node: nodes.append(node) or node)
    for kind in sorted({node["type"] for node in nodes if isinstance(node.get("type"), str)}):
        yield (
            f"type {kind}",
            lambda node, kind=kind: node | {"type": f"{kind}_v2"} if node.get("type") == kind else node,
        )
        yield f"wrap {kind}", lambda node, kind=kind: {"entry": node} if node.get("type") == kind else node
    containers = {key for node in nodes for key, value in node.items() if isinstance(value, dict | list)}
    for key in sorted(containers | (SYNONYMS.keys() & {key for node in nodes for key in node})):
        new = SYNONYMS.get(key, f"new_{key}")
        yield f"key {key}", lambda node, key=key, new=new: {new if k == key else k: v for k, v in node.items()}


def amounts(path):
    """Calls that have their arguments, results and tokens. And whether guard says that it missed any."""
    recording = Recording(path)
    items = [entry.item for entry in recording.entries()]
    calls = sum(isinstance(item, ToolCall) and bool(item.tool and item.args) for item in items)
    results = sum(isinstance(item, ToolResult) for item in items)
    return (calls, results, sum(sum(item[:4]) for item in items if isinstance(item, Usage))), recording.passed_over


@pytest.mark.parametrize("name", [name for name in REAL if name != "opencode.db"])
def test_nothing_is_lost_in_silence_when_a_format_changes(name):
    records, (whole, _) = records_of(real(name)), amounts(real(name))
    shutil.copytree(SESSIONS / "qwen/subagents", "subagents")
    silent, losses = [], 0
    for label, change in changes_to(records):
        try:
            (calls, results, tokens), passed_over = amounts(written(mapped(records, change), "chats/changed"))
        except UsageError:
            continue
        has_lost = calls < whole[0] or results < whole[1] or tokens < whole[2]
        losses += has_lost
        if (
            has_lost
            and not any(passed_over._replace(subagents=0))
            and Recording(Path("chats/changed")).format == Recording(real(name)).format
        ):
            silent.append((label, calls, results, tokens))
    assert losses and silent == []


@pytest.fixture
def unreadable():
    """A rollout of this project, in which the calls and the tokens have a type that guard does not know."""
    source = (SESSIONS / "codex-0.87.jsonl").read_text().replace("/workspace", str(Path.cwd()))
    changed = re.sub(r'"type":"(\w+_call\w*|token_count)"', r'"type":"v2.\1"', source)
    return written(map(json.loads, changed.splitlines()), Path.home() / ".codex/sessions/2026/01/02/rollout-1.jsonl")


def test_every_door_says_so(unreadable, guard):
    warning, counts = "looks like 8 tool calls and 9 token counts", NOTHING | {"calls": 8, "usage": 9}
    for command in ("check", "replay", "scan", "stats"):
        arguments = [command] if command == "stats" else [command, unreadable]
        assert warning in guard(*arguments).out
        assert json.loads(guard(*arguments, "--json").out)["passed_over"] == counts
    for flags in (["--markdown"], ["--atif"], ["--html", "page.html"]):
        assert warning in guard("replay", unreadable, *flags).err
    assert warning in Path("page.html").read_text()
    assert json.loads(guard("stats", "--json").out)["partly_read"] == [str(unreadable)]
    with pytest.warns(UserWarning, match="8 tool calls"):
        assert list(api.read_recording(unreadable)) == []


def test_a_recording_that_is_mostly_unread_has_no_health_and_does_not_pass(unreadable, guard):
    assert api.check_recording(unreadable)["health"] is None
    result = guard("check", unreadable)
    assert result.code == 64 and "health" not in result.out and "nothing to correct" not in result.out


def test_a_trajectory_remembers_what_was_not_read_of_its_source(unreadable, guard):
    Path("trajectory.json").write_text(guard("replay", unreadable, "--atif").out)
    result = api.check_recording("trajectory.json")
    assert (result["passed_over"], result["health"]) == (NOTHING | {"calls": 8, "usage": 9}, None)


def test_one_odd_record_among_many_is_a_warning_and_no_more(guard):
    calls = [{"type": "call", "tool": "read", "args": {"path": name}, "ok": True, "output": name} for name in "abc"]
    result = guard("check", written([*calls, calls[0] | {"type": "tool"}]))
    assert result.code == 0 and "looks like 1 tool call," in result.out and "health 100" in result.out


@pytest.mark.parametrize("count", ["input_tokens", "output_tokens"])
def test_one_count_of_a_pair_under_another_name_is_noticed(count):
    synonym = {"input_tokens": "prompt_tokens", "output_tokens": "completion_tokens"}[count]
    Path("renamed").write_text(real("codex-0.177.jsonl").read_text().replace(f'"{count}"', f'"{synonym}"'))
    assert api.check_recording("renamed")["passed_over"] == NOTHING | {"usage": 9}


def test_a_recording_whose_calls_are_mostly_damaged_has_no_health():
    call = {"type": "call", "tool": "sh", "args": {"command": "ls"}}
    Path("printed").write_text(f'{{"type": "run"}}\n{json.dumps(call)}\n{call}\n{call}\n')  # As Python prints it.
    result = api.check_recording("printed")
    assert (result["unreadable_lines"], result["passed_over"]["calls"], result["health"]) == (2, 2, None)


@pytest.mark.parametrize(
    "record",
    [
        {"type": "tools", "tools": [{"id": "1", "name": "ls", "parameters": {"type": "object"}}]},
        {"type": "attachment", "attachment": {"hookName": "Stop", "toolUseID": "x", "command": "fmt", "exitCode": 0}},
        {"type": "hook.start", "data": {"hookType": "preToolUse", "input": {"toolName": "sh", "toolArgs": {"a": 1}}}},
        {"type": "servers", "servers": [{"name": "db", "command": "npx", "args": ["db"]}]},
        {"type": "text", "text": '{"tool": "sh", "args": {}, "input_tokens": 1, "output_tokens": 1}'},
        {"type": "call", "tool": "api", "args": {"tool": "sh", "args": {"a": 1}}, "output": {"input": 1, "output": 2}},
    ],
)
def test_what_only_resembles_a_call_gives_no_warning(record):
    assert api.check_recording(written([{"type": "run"}, record]))["passed_over"] == NOTHING
