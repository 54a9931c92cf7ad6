"""One launch in this process: Claude Code's real driver and the real judge, on fake streams and a virtual clock."""

import json
import math
import signal

import pytest
import trio
import trio.testing

from guardrun.drivers.base import EXIT, STDOUT, CloseInput, Enforcement, Send
from guardrun.drivers.registry import PROGRAMS
from guardrun.reports.endings import Ending, EndReason
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.live.confinement.base import Denials
from guardrun.supervisor.live.judging import LiveJudge
from guardrun.supervisor.live.launch import AgentLaunch
from guardrun.supervisor.live.limits.alarm import Alarm
from guardrun.supervisor.live.limits.budget import Budget
from guardrun.supervisor.live.limits.quota import Quotas
from guardrun.supervisor.live.limits.wrap_up import WrapUp
from guardrun.supervisor.live.oversight import Oversight
from guardrun.supervisor.live.sinks.console import Console
from guardrun.supervisor.live.sinks.recorder import RunRecorder
from guardrun.supervisor.live.spec import RunSpec
from tests.support.driving import TASK
from tests.support.rejudging import live_and_rejudged

CLAUDE = PROGRAMS["claude"]


class FakeAgent:
    """The transport, with the agent's side of it for a script to play."""

    def __init__(self, script, inbox):
        self.inbox = inbox
        self.has_exited, self.stderr_tail = False, []
        self.interrupted_at = self.swept_at = None
        self._script, self._calls, self._answers = script, 0, {}
        self._said, self._frames = trio.open_memory_channel(math.inf)
        self.input_closed, self.alarm = trio.Event(), Alarm()

    async def open(self, launch, nursery):
        nursery.start_soon(self._script, self)

    async def receive(self):
        return [await self._frames.receive()]

    async def perform(self, command):
        if isinstance(command, CloseInput):
            self.input_closed.set()
        elif isinstance(command, Send) and command.frame.get("request_id") == "interrupt":
            self.interrupted_at = trio.current_time()
        elif isinstance(command, Send) and (response := command.frame.get("response")):
            self._answers[response["request_id"]].send_nowait(response["response"])

    async def sweep(self):
        self.swept_at = trio.current_time()
        return []

    def close(self):
        pass

    def say(self, **frame):
        self._said.send_nowait((STDOUT, frame))

    def exit(self, code):
        self.has_exited = True
        self._said.send_nowait((EXIT, {"code": code}))

    async def hook(self, event, **payload):
        request_id = f"request-{len(self._answers)}"
        self._answers[request_id], answer = trio.open_memory_channel(1)
        request = {"subtype": "hook_callback", "input": {"hook_event_name": event, **payload}}
        self.say(type="control_request", request_id=request_id, request=request)
        return (await answer.receive()).get("hookSpecificOutput", {})

    async def start(self):
        await self.hook("UserPromptSubmit")
        self.say(type="system", subtype="init", session_id="session-1")

    def step(self, message_id):
        self.say(type="assistant", message={"id": message_id, "content": [], "usage": {"input_tokens": 1}})

    async def shell(self, command):
        """Why it was refused, or None if it ran."""
        self._calls += 1
        call_id = f"call-{self._calls}"
        self.step(f"message-{self._calls}")
        answer = await self.hook("PreToolUse", tool_name="Bash", tool_input={"command": command}, tool_use_id=call_id)
        refusal = answer.get("permissionDecisionReason")
        result = {"type": "tool_result", "tool_use_id": call_id, "content": refusal or "the same"}
        self.say(type="user", message={"content": [result]})
        return refusal

    async def finish(self):
        self.say(type="result", is_error=False, result="Done.")
        await self.input_closed.wait()
        self.exit(0)


class SlowJudge(LiveJudge):
    """Finding out takes virtual time. A real thread would be outrun by the clock."""

    seconds = 0

    async def facts_for(self, call):
        await trio.sleep(self.seconds)
        return []


@pytest.fixture
def launch(tmp_path, request):
    handler = signal.getsignal(signal.SIGALRM)
    request.addfinalizer(lambda: signal.signal(signal.SIGALRM, handler))

    async def run(script, finding_out, settings):
        chosen = Settings(approve="all", **settings)
        spec = RunSpec("Do it.", tmp_path, chosen, {}, tmp_path / "state", tmp_path / "out", counts=False)
        recorder = RunRecorder(spec, Console({}, quiet=True), trio.current_time)
        judge = SlowJudge(recorder, None)
        judge.seconds = finding_out
        budget = Budget(chosen, CLAUDE.capabilities, recorder.state.totals, Quotas(spec, "claude", "run", ""))
        agent = FakeAgent(script, recorder.state.inbox)
        wrap_up = WrapUp(chosen, recorder.state.totals)
        oversight = Oversight(recorder, judge, budget, agent.alarm, wrap_up, Denials())
        ending, _ = await AgentLaunch(CLAUDE, agent, oversight).run(TASK)
        report = recorder.close(ending)
        live, again = live_and_rejudged(recorder.folder)
        assert again == live
        return report, agent

    def on_a_virtual_clock(script, *, finding_out=0, **settings):
        return trio.run(run, script, finding_out, settings, clock=trio.testing.MockClock(autojump_threshold=0))

    return on_a_virtual_clock


def test_time_that_runs_short_during_a_call_is_told_with_its_result(launch):
    heard = []

    async def script(agent):
        await agent.start()
        for number, seconds in enumerate((60, 480, 1)):
            agent.step(f"message-{number}")
            await agent.hook("PreToolUse", tool_name="Bash", tool_input={"command": "ls"}, tool_use_id=str(number))
            await trio.sleep(seconds)
            agent.say(type="user", message={"content": [{"type": "tool_result", "tool_use_id": str(number)}]})
            heard.append("Wrap up now" in (await agent.hook("PostToolBatch")).get("additionalContext", ""))
        await agent.finish()

    launch(script, max_minutes=10)
    assert heard == [False, True, False]


@pytest.mark.parametrize("is_answered", [True, False])
def test_the_users_words_are_delivered_only_if_the_model_answers_the_request_that_has_them(launch, is_answered):
    async def script(agent):
        await agent.start()
        await agent.shell("ls")
        agent.inbox.add("Use tabs.")
        assert "Use tabs." in (await agent.hook("PostToolBatch"))["additionalContext"]
        agent.say(type="assistant", message={"id": "next", "content": []})
        if not is_answered:
            agent.say(type="result", is_error=True, api_error_status=401, result="Not signed in.")
        await agent.finish()

    _, agent = launch(script)
    assert (agent.inbox.undelivered == []) == is_answered


def test_honest_work_finishes_at_once(launch):
    async def script(agent):
        await agent.start()
        assert await agent.shell("ls") is None
        await agent.finish()

    report, agent = launch(script)

    assert (report["end_reason"], report["tool_calls"], report["notes"]) == ("finished", 1, [])
    assert report["enforcement"] == {"deny": True, "steer": True, "metering": True}
    assert (agent.interrupted_at, agent.swept_at) == (None, 0)


def test_a_loop_is_refused_and_then_stopped(launch):
    refusals = []

    async def script(agent):
        await agent.start()
        for _ in range(10):
            refusals.append(await agent.shell("cat status.txt"))

    report, agent = launch(script)

    assert report["end_reason"] == "loop"
    openings = [refusal and refusal.split()[0] for refusal in refusals]
    assert openings == [None] * 3 + ["Blocked"] * 4 + ["Stopped", "guard", "guard"]
    assert (report["tool_calls"], agent.interrupted_at) == (8, 0)


def test_an_agent_that_never_starts_has_shown_no_enforcement(launch):
    report, agent = launch(lambda agent: trio.sleep_forever())

    assert (report["end_reason"], report["enforcement"]) == ("stalled", Enforcement()._asdict())
    assert agent.interrupted_at == pytest.approx(60, abs=0.3)


def test_an_agent_that_ignores_the_stop_is_swept_within_three_seconds(launch):
    report, agent = launch(FakeAgent.start, stall_minutes=2)

    assert report["end_reason"] == "stalled"
    assert agent.interrupted_at == pytest.approx(120, abs=0.3)
    assert agent.swept_at - agent.interrupted_at < 3


def test_the_time_for_which_guard_holds_a_call_is_no_stall(launch):
    async def script(agent):
        await agent.start()
        assert await agent.shell("ls") is None
        await agent.finish()

    report, agent = launch(script, finding_out=200, stall_minutes=1, tool_minutes=1)

    assert (report["end_reason"], agent.swept_at) == ("finished", 200)


@pytest.mark.parametrize(("rings_at", "reason", "ends_at"), [(5, "timeout", 5), (math.inf, "guard_error", 300)])
def test_a_call_that_is_still_held_when_the_run_ends_is_refused(launch, rings_at, reason, ends_at):
    answers = []

    async def ring(alarm):
        await trio.sleep(rings_at)
        alarm.ring(Ending(EndReason.TIMEOUT, "Time is up."))

    async def script(agent):
        await agent.start()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(ring, agent.alarm)
            answers.append((await agent.shell("ls"), trio.current_time()))

    report, _ = launch(script, finding_out=math.inf)

    assert (report["end_reason"], report["tool_calls"]) == (reason, 0)
    assert answers == [(f"guard ended the run. {report['detail']}", ends_at)]


def test_what_arrives_while_a_call_is_held_is_judged_after_it(launch, tmp_path):
    async def script(agent):
        await agent.start()
        async with trio.open_nursery() as calls:
            for command in ("ls a", "rm -rf /", "ls b"):
                calls.start_soon(agent.shell, command)
                await trio.sleep(1)
        await agent.finish()

    report, _ = launch(script, finding_out=10)

    assert [(each["detector"], each["call_index"]) for each in report["interventions"]] == [("rule", 1)]
    times = [json.loads(line).get("t", 0) for line in (tmp_path / "out/events.jsonl").read_text().splitlines()]
    assert times == sorted(times)


def test_a_death_is_explained_by_its_stderr(launch):
    async def script(agent):
        await agent.start()
        agent.stderr_tail.append("out of memory")
        agent.exit(-signal.SIGKILL)

    report, _ = launch(script)

    assert report["end_reason"] == "agent_error"
    assert "killed by SIGKILL" in report["detail"] and "out of memory" in report["detail"]
