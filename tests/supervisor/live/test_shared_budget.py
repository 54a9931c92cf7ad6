"""One budget over several agents."""

import pytest

from guardrun.drivers.events import Cost, Usage
from guardrun.drivers.spec import Capabilities
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.live.limits import prices
from guardrun.supervisor.live.limits.budget import Budget, Totals
from guardrun.supervisor.live.limits.quota import Quotas
from guardrun.supervisor.live.spec import RunSpec

REPORTS, SILENT = Capabilities(reports_cost=True), Capabilities()
USED, PRICED = Usage(1000, 100), "gpt-5"


@pytest.mark.parametrize(
    ("turns", "reported", "estimates"),
    [
        ([(REPORTS, "any", [USED, Cost(2)]), (SILENT, PRICED, [USED])], 2, 1),
        ([(SILENT, PRICED, [USED]), (REPORTS, "any", [USED, Cost(2)])], 2, 1),
        ([(REPORTS, PRICED, [USED, Cost(2), USED]), (SILENT, PRICED, [USED])], 2, 2),
        ([(REPORTS, "unpriced", [USED]), (SILENT, PRICED, [USED])], None, 0),
        ([(REPORTS, "any", [USED, Cost(2)]), (SILENT, "unpriced", [USED])], None, 0),
        ([(SILENT, "unpriced", [USED]), (REPORTS, "any", [USED, Cost(2)])], None, 0),
    ],
)
def test_costs_add_up_and_an_unknown_part_is_not_zero(tmp_path, turns, reported, estimates):
    settings, totals = Settings(fallback=("codex",), max_cost=100), Totals()
    quotas = Quotas(RunSpec("", tmp_path, settings, {}, tmp_path, counts=False), "claude", "run", "")
    budget = Budget(settings, REPORTS, totals, quotas)
    for capabilities, model, events in turns:
        budget.turn_to(capabilities, model)
        for event in events:
            budget.count(event, stopping=False)
        budget.estimate_unbilled()

    expected = reported and pytest.approx(reported + estimates * prices.estimate(USED, PRICED))
    assert (totals.usage.cost_usd, totals.usage.cost_estimated) == (expected, bool(estimates))
    assert (budget.exhausted() is None) == bool(reported)
