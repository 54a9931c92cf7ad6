"""A cap that is not enforced ends the run, and an agent that only reports late is left alone."""

import pytest

from guardrun.drivers.events import Cost, Kind, SessionStarted, StepStarted, Text, ToolCall, Usage
from guardrun.drivers.spec import Capabilities
from guardrun.supervisor.config import layers
from guardrun.supervisor.live.limits.budget import Budget, Totals
from guardrun.supervisor.live.limits.metering import Gap, MeterProof
from guardrun.supervisor.live.limits.quota import Quotas
from guardrun.supervisor.live.spec import RunSpec

# Capitals are a subagent's.
EVENTS = {
    "s": StepStarted(),
    "S": StepStarted("helper"),
    "c": ToolCall("1", "Bash", Kind.SHELL, {}),
    "C": ToolCall("2", "Bash", Kind.SHELL, {}, "helper"),
    "t": Text("Done."),
    "u": Usage(10**6),
    "0": Usage(),
    "$": Cost(0.01),
    "f": Cost(0),
}
REPORTS, NAMES = Capabilities(reports_cost=True, names_model=True), Capabilities(names_model=True, aliases="auto")


def first_gap(letters, hears_steps=True):
    proof = MeterProof()
    for place, letter in enumerate(letters.replace(" ", "")):
        if gap := proof.gap_at(EVENTS[letter]):
            return gap, place
    return proof.gap_at_end(hears_steps=hears_steps), "end"


@pytest.mark.parametrize(
    "letters",
    [
        "suc$ " * 9 + "sut$",
        "scu$ " * 9 + "stu$",  # Tokens after the tools,
        "sc su$c " + "su$c " * 9,  # and after the next step has begun.
        "suc$ st suc$ sut$",  # An answer that was cut off.
        "s s s s s s sut$",  # Requests that failed.
        "cs u$ sut$",  # A call that overtook its step.
        "su" + "c" * 50 + "sut$",
        "sc " + "SCu$ " * 9 + "u stu$",
        "s" + "Su$c" * 20,  # One step's calls, while a subagent works.
        "sut " * 9 + "$",  # Without calls, it is asked for no cost.
        "t",  # The reply to a slash command.
        "",
    ],
)
def test_honest_orders_show_no_gap(letters):
    assert first_gap(letters) == (None, "end")


@pytest.mark.parametrize(
    ("letters", "gap", "place"),
    [
        ("ccc", Gap.STEPS, 1),
        ("s" + "uc" * 20, Gap.STEPS, 22),  # Steps fall silent.
        ("sc" + "uC" * 20, Gap.STEPS, 23),
        ("ct", Gap.STEPS, "end"),
        ("ut", Gap.STEPS, "end"),
        ("sc sc sc sc", Gap.TOKENS, 6),
        ("s0c s0c s0c s0c", Gap.TOKENS, 9),
        ("suc$ sc sc sc", Gap.TOKENS, 8),
        ("suc$ SC SC SC SC", Gap.TOKENS, 10),
        ("st", Gap.TOKENS, "end"),
        ("sucf " * 9, Gap.COST, 20),
        ("sutf", Gap.COST, "end"),
    ],
)
def test_what_is_missing_is_noticed(letters, gap, place):
    assert first_gap(letters) == (gap, place)


def test_an_answer_from_an_agent_that_has_told_of_no_request_is_no_slash_command():
    assert first_gap("t", hears_steps=False) == (Gap.STEPS, "end")


@pytest.fixture
def budget(tmp_path):
    def build(capabilities=NAMES, **values):
        settings = layers.merge([layers.table_layer(values, "test")]).settings
        quotas = Quotas(RunSpec("", tmp_path, settings, {}, tmp_path, counts=False), "claude", "run", "")
        totals = Totals(model=settings.model or None)
        return Budget(settings, capabilities, totals, quotas), totals

    return build


def first_ending(budget, *events):
    endings = [budget.unenforceable(), *(budget.count(event, stopping=False) for event in events)]
    return next(filter(None, endings), None)


@pytest.mark.parametrize(
    ("gap", "caps", "said"),
    [
        (Gap.STEPS, {"max_steps": 0}, "no cap can be enforced"),
        (Gap.TOKENS, {"max_tokens": 5}, "--max-tokens cannot be enforced"),
        (Gap.TOKENS, {"max_cost": 5}, "--max-cost cannot be enforced"),
        (Gap.TOKENS, {"budget_weekly": {"claude": 5}}, None),  # It counts requests.
        (Gap.COST, {"max_tokens": 5}, None),
    ],
)
def test_a_gap_ends_the_run_where_a_cap_depends_on_it(budget, gap, caps, said):
    ending = budget(**caps)[0].lacking(gap, "The agent")
    assert (ending.reason == "unguarded" and said in ending.detail) if said else ending is None


@pytest.mark.parametrize(("model", "usd"), [("gpt-5", 2.5), ("home-made", None)])
def test_an_agent_that_calls_its_tokens_free_is_estimated_from_then_on(budget, model, usd):
    counting, totals = budget(REPORTS, max_cost=9)
    first_ending(counting, SessionStarted("1", model), Usage(10**6), Cost(0))
    ending = counting.lacking(Gap.COST, "The agent")
    first_ending(counting, Usage(10**6), Cost(1))

    assert totals.usage.cost_usd == usd
    assert ending is None if usd else ending.reason == "unguarded"


@pytest.mark.parametrize(
    ("model", "events", "reason"),
    [
        ("home-made", [], "bad_usage"),
        ("auto", [SessionStarted("1", "home-made")], "bad_usage"),
        ("gpt-5", [SessionStarted("1", "home-made")], "bad_usage"),
        ("gpt-5", [StepStarted(), Usage(5, model="home-made")], "unguarded"),  # A subagent's, or one switched in.
        ("", [StepStarted(), SessionStarted("2", "home-made")], "unguarded"),  # A fallback's.
    ],
)
def test_a_cost_cap_does_not_outlive_a_model_with_no_price(budget, model, events, reason):
    ending = first_ending(budget(model=model, max_cost=1)[0], *events)
    assert ending.reason == reason and 'prices."home-made" = {input = USD, output = USD}' in ending.detail
    assert first_ending(budget(model=model)[0], *events) is None
    assert first_ending(budget(model=model, max_cost=1, prices={"home-made": "gpt-5"})[0], *events) is None


@pytest.mark.parametrize(
    ("capabilities", "model", "session", "stated", "usd"),
    [
        (NAMES, "auto", SessionStarted("1", "gpt-5"), "other", 1.25),
        (NAMES, "auto", SessionStarted("1", "home-made"), "auto", 7),
        (NAMES, "", SessionStarted("1", "gpt-5", "mine"), "mine", 7),
        (NAMES, "", SessionStarted("1", "gpt-5", "gpt-4o"), "other", 1.25),
        (NAMES, "", SessionStarted("1", "deployment-1", "gpt-5"), "other", 1.25),
        (REPORTS, "", SessionStarted("1", "home-made"), "other", 3),
        (REPORTS, "", SessionStarted("1", "home-made"), "home-made", 7),
    ],
)
def test_whose_price_counts(budget, capabilities, model, session, stated, usd):
    counting, totals = budget(capabilities, model=model, max_cost=99, prices={stated: {"input": 7, "output": 7}})
    assert first_ending(counting, session, Usage(10**6), Cost(3)) is None
    assert totals.usage.cost_usd == pytest.approx(usd)
