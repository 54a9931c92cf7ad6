"""These records follow OpenClaw's documentation. None came from the program."""

import json
from pathlib import Path

from guardrun.drivers.openclaw.recordings import OpenClawReader
from guardrun.supervisor import api
from tests.support.command import guard
from tests.support.recorded import WRONG_SHAPES, places, replaced
from tests.support.sessions import NOTHING, written

__all__ = ["guard"]


def session(calls):
    usage = {"input": 100, "output": 10, "cacheRead": 50, "cacheWrite": 5, "cost": {"total": 0.25}}
    messages = [{"role": "user", "content": "Build it."}]
    for number in map(str, range(calls)):
        call = {"type": "toolCall", "id": number, "name": "exec", "arguments": {"command": "make"}}
        content = [{"type": "thinking", "thinking": "Hm."}, call]
        messages.append({"role": "assistant", "content": content, "model": "m", "usage": usage})
        messages.append({"role": "toolResult", "toolCallId": number, "content": [{"text": "no"}], "isError": True})
    messages.append({"role": "assistant", "content": [{"type": "text", "text": "I give up."}], "stopReason": "stop"})
    entries = [
        {"type": "message", "id": f"e{at}", "timestamp": f"2026-02-01T10:00:{at:02}Z", "message": message}
        for at, message in enumerate(messages)
    ]
    return [{"type": "session", "version": 3, "id": "s1", "cwd": str(Path.cwd())}, *entries]


def test_a_session_is_found_judged_and_counted_under_either_name(guard):
    (folder := Path.home() / ".openclaw/agents/main/sessions").mkdir(parents=True)
    (Path.home() / ".moltbot").symlink_to(".openclaw")
    (folder / "s1.jsonl").write_text("".join(json.dumps(record) + "\n" for record in session(6)))
    result = json.loads(guard("check", "--json").out)
    assert (result["format"], result["calls"], result["health"]["status"]) == ("openclaw", 6, "warning")
    stats = json.loads(guard("stats", "--json").out)
    assert (stats["sessions"], stats["totals"]["total_tokens"], stats["totals"]["cost_usd"]) == (1, 990, 1.5)


def test_a_value_of_any_shape_in_any_place():
    for record in session(1):
        for damaged in (replaced(record, path, shape) for path in places(record) for shape in WRONG_SHAPES):
            assert isinstance(OpenClawReader().read(damaged)[1], list)


def counted(records):
    result = api.check_recording(written(records))
    assert result["passed_over"] == NOTHING
    return result["calls"], result["usage"]["output_tokens"]


def test_a_call_that_is_written_again_counts_once(guard):
    header, *entries = session(3)
    again = [entry | {"id": f"{entry['id']}b", "timestamp": "2026-02-01T11:00:00Z"} for entry in entries]
    assert counted([header, *entries, *again]) == counted([header, *entries[:2], *entries[1:]]) == (3, 30)


def test_calls_of_a_provider_that_gives_them_all_one_id_count_each(guard):
    header, task, call, result, _ = session(1)
    other = replaced(call, ("message", "content", 1, "arguments", "command"), "ls")
    entries = [entry | {"id": f"e{at}"} for at, entry in enumerate([task, other, result, *[call, result] * 3])]
    assert counted([header, *entries]) == (4, 40)
