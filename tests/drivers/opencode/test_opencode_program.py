"""The real opencode, where it differs from the other agents."""

import json
import re
import sys

from guardrun.drivers.base import HOOK, TICKET
from guardrun.drivers.events import Outcome, StepStarted
from guardrun.drivers.scripting.script import Read, Shell, Subagent
from tests.support.agents import Agent
from tests.support.driving import Driven
from tests.support.suite import on

# Finds the port of the opencode that runs this command, and asks it for its sessions with what the command inherits.
ASK_OWN_SERVER = """\
import os, psutil, httpx
server = next(each for each in psutil.Process().parents() if "acp" in each.cmdline())
(address,) = [each.laddr for each in server.net_connections() if each.status == "LISTEN"]
login = ("opencode", os.environ.get("OPENCODE_SERVER_PASSWORD", ""))
reply = httpx.get(f"http://{address.ip}:{address.port}/session", auth=login, trust_env=False)
print("server:", address.ip, reply.status_code, os.environ["OPENCODE_CONFIG_CONTENT"])
print("its own:", server.environ()["OPENCODE_SERVER_PASSWORD"])
"""


@on([Agent("opencode")])
def test_its_server_is_locked_a_subagent_does_not_hang_and_advice_follows_a_failed_call(new_bench):
    script = [Shell(f"{sys.executable} ask.py"), Subagent("reader", [Read(".env")]), *[Read("missing.txt")] * 3]
    bench = new_bench(
        [*script, Shell("touch made")], {"ask.py": ASK_OWN_SERVER, ".env": "A=plover\n", "opencode.json": "{}\r\n"}
    )
    bench.env["OPENCODE_CONFIG_CONTENT"] = own = json.dumps({"server": {"hostname": "localhost"}})
    outcome = bench.run("--yolo")

    assert (outcome.ending, outcome.report["changed_files"]) == ((0, "finished"), ["made"])
    assert outcome.requests[1].holds(f"server: 127.0.0.1 401 {own}")
    assert set(re.findall(r"its own: (\[redacted|[0-9a-f]{32})", json.dumps(outcome.log))) == {"[redacted"}
    assert not any(request.holds("plover") for request in outcome.requests)
    assert [(call["tool"], call["by"]) for call in outcome.report["refused_calls"]] == [("read", "agent")]
    assert outcome.requests[7].holds(outcome.interventions("steer")[0]["message"])


def test_a_context_that_stays_too_long_ends_the_turn():
    driven, answers = Driven("opencode"), []
    driven.feed(HOOK, {"hook": "start"})
    driven.feed("stdout", {"id": "open:", "result": {"sessionId": "s"}})
    for _ in range(4):
        answers += driven.feed(HOOK, {"hook": "request", "sessionID": "s", "agent": "build", TICKET: 1})
        driven.feed("followed", {"event": "error", "sessionID": "s", "name": "ContextOverflowError", "status": 400})
        driven.feed(HOOK, {"hook": "request", "sessionID": "s", "agent": "compaction"})
        driven.feed("followed", {"event": "usage", "sessionID": "s", "tokens": {"input": 7}})
    driven.feed("stdout", {"id": "prompt", "error": {"code": -32603, "message": "The run is over."}})

    assert [bool(answer.frame) for answer in answers] == [False, False, False, True]
    assert (len(driven.seen(StepStarted)), driven.events[-1].outcome) == (3, Outcome.AGENT_STOPPED)
