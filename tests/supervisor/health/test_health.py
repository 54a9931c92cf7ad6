import json
import pickle
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guardrun.drivers import events
from guardrun.drivers.events import Kind, ToolCall, ToolResult
from guardrun.drivers.scripting.script import Shell, Step
from guardrun.supervisor.api import Guard
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.health import efficiency
from guardrun.supervisor.health.monitor import HealthScorer
from guardrun.supervisor.health.score import Loss, scored, status_of
from guardrun.supervisor.health.weights import AREAS, WEIGHTS
from guardrun.supervisor.supervision import Supervision
from tests.support.command import guard
from tests.support.hooks import configure
from tests.support.recorded import quick_and_seeded
from tests.support.transcripts import Claude

__all__ = ["guard"]


class Session:
    def __init__(self, **settings):
        chosen = Settings(**{"approve": "all"} | settings)
        self.monitor = HealthScorer(chosen, "/w")
        self.supervision = Supervision(chosen, "/w", sinks=[self.monitor])
        self.judge = self.supervision.judge
        self.now = 0.0

    def tell(self, *told):
        for event in told:
            self.supervision.feed(event, self.now)
        assert self.monitor.fault is None
        return self

    def call(self, kind, output="the same", agent="", **args):
        name = str(self.judge.calls)
        return self.tell(ToolCall(name, kind.value, kind, args, agent), ToolResult(name, output, True, agent))

    def edit(self, path="a.py"):
        return self.call(Kind.EDIT, "done", path=path, content=f"x = {self.judge.calls}")

    def read(self, times=1):
        for _ in range(times):
            self.call(Kind.READ, f"def f{self.judge.calls}(): pass", path=f"f{self.judge.calls}.py")
        return self

    def loop(self, times, agent=""):
        for _ in range(times):
            self.call(Kind.SHELL, agent=agent, command="ls")
        return self

    def steps(self, times, *told, seconds=0):
        for _ in range(times):
            self.now += seconds
            self.tell(events.StepStarted(), *told).edit()
        return self

    def say(self, answers):
        for answer in answers:
            self.steps(1, events.Text(answer))
        return self

    @property
    def health(self):
        health = self.monitor.health()
        assert sum(finding["points"] for finding in health["findings"]) == 100 - health["score"]
        return health

    @property
    def names(self):
        return {finding["name"] for finding in self.health["findings"]}


def test_the_bands():
    statuses = [status_of(score) for score in (100, 80, 79, 60, 59, 40, 39, 0)]
    assert statuses == [name for name in ("healthy", "degraded", "warning", "critical") for _ in range(2)]


@pytest.mark.parametrize(
    ("pool", "score"), [("progress", 86), ("errors", 88), ("context", 92), ("goal", 94), ("efficiency", 70)]
)
def test_each_pool_has_its_weight_and_no_more(pool, score):
    assert scored([Loss("a", pool, 90, ""), Loss("b", pool, 90, "")], {})["score"] == score


@quick_and_seeded
@given(
    st.lists(st.tuples(st.sampled_from([*AREAS, "efficiency", "context_health"]), st.floats(0, 100))),
    st.dictionaries(st.sampled_from(list(WEIGHTS)), st.integers(0, 1000)),
    st.sampled_from([0, 21, 61]),
)
def test_every_lost_point_has_a_finding_whatever_the_weights(losses, weights, depth):
    health = scored([Loss("x", *loss, "") for loss in losses], weights, Loss("in_loop", "progress", depth, ""))
    assert 0 <= health["score"] == 100 - sum(each["points"] for each in health["findings"]) <= 100 - depth


@pytest.mark.parametrize(("calls", "status"), [(2, "healthy"), (3, "degraded"), (4, "warning"), (20, "critical")])
def test_a_loop_is_never_healthy(calls, status):
    assert Session(health_weights={"behaviour": 0}).read(5).loop(calls).health["status"] == status


def test_health_returns_gradually_with_progress():
    session = Session().loop(8)
    scores = [session.edit().health["score"] for _ in range(30)]
    assert scores == sorted(scores) and scores[0] < 60 and scores[-1] == 100


def test_one_agent_s_progress_does_not_hide_another_s_loop():
    session = Session().loop(4, agent="helper").read(20)
    assert session.health["status"] == "warning"
    assert session.tell(events.SubagentEnded("helper")).health["status"] == "healthy"


def test_young_talkative_and_read_only_sessions_lose_nothing():
    talk = Session()
    for turn in range(60):
        talk.tell(events.Prompted("And then?"), events.StepStarted(), events.Text(f"Then comes step {turn}.")).read()
    assert [each.health["score"] for each in (Session(), Session().read(30), talk)] == [100] * 3
    assert "no_edits" in Session().read(78).names
    assert Session(approve="none").read(78).names == set()


def reread_after_a_while(session):
    for _ in range(2):
        for name in "abcde":
            session.call(Kind.READ, name, path=f"{name}.txt").edit()
        session.steps(30)
    return session


SIGNS = {
    "context_pressure": lambda s: s.steps(9, events.ContextFill(80_000, 100_000)),
    "burn_rate": lambda s: s.steps(20, events.Usage(20_000, 5000, 90_000), seconds=10),
    "input_ratio": lambda s: s.steps(20, events.Usage(9000, 10, 90_000)),
    "cache_misses": lambda s: s.steps(20, events.Usage(9000, 900)),
    "duration": lambda s: s.steps(30, seconds=240),
    "calls_per_turn": lambda s: s.steps(200),
    "growing_answers": lambda s: s.say(
        " ".join(f"{n}:{word}" for word in range(20 if n < 8 else 600)) for n in range(20)
    ),
    "hedging": lambda s: s.say(f"Perhaps {n} works." for n in range(14)),
    "repeated_sentences": lambda s: s.say(["Now I will look at the failing test."] * 14),
    "forgotten_files": reread_after_a_while,
    "retry": lambda s: s.tell(events.Retry(events.Outcome.RATE_LIMITED, "HTTP 529")),
    "gate": lambda s: s.edit().tell(events.Closing("All tests pass.")),
}


@pytest.mark.parametrize("name", SIGNS)
def test_each_sign_costs_points_under_its_own_name(name):
    assert SIGNS[name](Session()).names == {name}


def test_cost_is_not_scored_and_a_break_is_not_work():
    session = Session().steps(20, events.Usage(500, 300, 50_000), events.Cost(100.0), seconds=10)
    assert session.steps(3, seconds=86_400).health["score"] == 100


def test_constraints():
    session = Session(protect=("secrets/",), health_required_files=("CHANGELOG.md",))
    assert session.read().tell(events.Closing("It is in f0.")).names == set()
    assert session.edit().names == set()
    assert session.tell(events.Closing("Changed.")).names == {"required_file"}
    assert session.edit("/w/CHANGELOG.md").edit("secrets/key").tell(events.Closing("Changed.")).names == {
        "forbidden_path"
    }


def test_the_monitor_is_bounded():
    def size(session):
        return len(pickle.dumps([part for name, part in vars(session.monitor).items() if name != "_weights"]))

    session = Session().read(600)
    before = size(session)
    assert size(session.read(900)) < before * 1.1


def test_a_fault_makes_health_unknown_and_changes_no_decision(monkeypatch):
    monkeypatch.setattr(efficiency.Efficiency, "hear", lambda *_: 1 / 0)
    judge = Guard()
    for _ in range(3):
        judge.record("sh", {"command": "ls"}, "a")
    assert (judge.check("sh", {"command": "ls"}).action, judge.health()) == ("block", None)


def test_the_api():
    judge = Guard()
    judge.validate([("sh", {"command": "ls"})] * 9)
    assert judge.health()["score"] == 100
    for _ in range(20):
        judge.record("sh", {"command": "ls"}, "a")
    assert judge.health()["status"] == "critical"


def test_check_shows_health_and_gates_on_it(guard):
    stuck, recovered = Claude().loop(20).path, Claude().loop(5).work(20).path
    result = guard("check", stuck, "--fail-under", 60)
    assert result.code == 2 and "health 39, critical; 22.6k tokens, about $0.02" in result.out and "39" in result.err
    assert (guard("check", recovered).code, guard("check", recovered, "--fail-under", 80).code) == (2, 0)
    assert guard("check", stuck, "--fail-under", 39).code == 0
    assert guard("check", stuck, "--fail-under", 101).code == 64


def test_only_the_user_can_set_weights(guard):
    path = Claude().work(75).path

    def score():
        return json.loads(guard("check", "--json", path).out)["health"]["score"]

    Path(".guard.toml").write_text("health_weights = {context_health = 0}")
    assert score() < 99
    configure("health_weights = {context_health = 0, behaviour = 0}")
    assert score() == 100
    configure("health_weights = {speed = 1}")
    assert guard("check", path).code == 64


def test_check_lists_a_thousand_interventions_and_counts_them_all(guard):
    call = {"type": "call", "tool": "sh", "kind": "shell", "args": {"command": "make"}, "output": "no"}
    Path("loop").write_text((json.dumps(call) + "\n") * 1100)
    result = json.loads(guard("check", "--json", "loop").out)
    assert (len(result["interventions"]), result["steers"], result["blocks"]) == (1000, 1, 1097)


def test_a_run_reports_the_health_that_its_log_gives(new_bench):
    bench = new_bench([Step(Shell("cat notes.txt"))] * 12, {"notes.txt": "hello"})
    outcome = bench.run("--yolo")
    health = outcome.report["health"]
    assert (outcome.ending, health["status"]) == ((2, "loop"), "critical")
    assert json.loads(bench.guard("check", "--json", outcome.folder).stdout)["health"] == health
