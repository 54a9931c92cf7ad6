"""The prices that a user states."""

import re

import pytest

from guardrun.drivers.events import Usage
from guardrun.reports.endings import UsageError
from guardrun.supervisor.config import files, layers
from guardrun.supervisor.live.limits import prices

MINE = "prices.mine = {input = 2, output = 10}"
USED = Usage(10**6, 10**5, 10**7, 3 * 10**6, hour_cache_tokens=10**6)


def table_of(content):
    return layers.merge([layers.text_layer(content, "the file")]).settings.prices


@pytest.mark.parametrize(
    ("content", "model", "usd"),
    [
        (MINE, "mine", 2 + 1 + 20 + 6),
        (MINE, "Gateway/MINE[1m]", 29),
        (MINE, "mine-2", None),
        ('[prices." Mine-1.5 "]\nInput = "2"\noutput = 10\ncacheRead = 0.1\ncache-write = 3', "mine-1.5", 13),
        ("prices.mine = {input = 2, output = 10, cache_read = 0, cache_write = 3, cache_write_1h = 5}", "mine", 14),
        ("prices.gpt-5 = {input = 0, output = 0}", "gpt-5", 0),
        (f'{MINE}\nprices.a = "b"\nprices.b = "Mine"', "a", 29),
        ('prices.a = "b"\nprices.b = "a"', "a", None),
        ('prices.a = "unheard-of"', "a", None),
    ],
)
def test_what_a_request_costs(content, model, usd):
    table = table_of(content)
    assert prices.estimate(USED, model, table) == (usd and pytest.approx(usd))
    assert table_of(files.document({"prices": table})) == table  # As a batch hands it to its runs.


@pytest.mark.parametrize("model", ["openai.gpt-5.5", "us.anthropic.claude-sonnet-4-6", "openai/gpt-5", "gpt-5[1m]"])
def test_a_listed_model_is_known_by_a_hosts_name_for_it(model):
    assert prices.estimate(Usage(1000), model) > 0


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("prices = 3", "must be a table"),
        ("prices = [{input = 1, output = 1}]", "must be a table"),
        ("prices.mine = 3", '."mine" must be a table'),
        ("prices = {input = 1, output = 1}", "must be a table such as"),
        ('prices.mine = "$3.50"', "another model's name, or a table"),
        ('prices.mine = "MINE"', "another model's name"),
        ('prices.mine = ""', "another model's name"),
        ('prices."" = {input = 1, output = 1}', "no model's name"),
        ('prices."gpt-*" = {input = 1, output = 1}', "whole name"),
        ("prices.mine = {input = 1}", "needs `output`"),
        ("prices.mine = {input = 1, output = 1, cached = 1}", "unknown key 'cached'"),
        ("prices.mine = {input = 1, Input = 2, output = 1}", "set twice"),
        (f"{MINE}\nprices.MINE = 'gpt-5'", "priced twice"),
        ("[prices.gpt-5.5]\ninput = 1\noutput = 1", "needs quotes"),
        *(
            (f"prices.mine = {{input = {rate}, output = 1}}", "input must be US dollars for a million tokens")
            for rate in ("-1", "nan", "inf", "true", "3e-6", '"$3"', "[1]")
        ),
    ],
)
def test_a_bad_price_is_an_error_that_names_it(content, said):
    with pytest.raises(UsageError, match=f"^the file: prices.*{re.escape(said)}"):
        table_of(content)


@pytest.mark.parametrize(
    ("project", "is_taken"),
    [
        ("prices.mine = {input = 2, output = 11}", True),
        ("prices.mine = {input = 1, output = 99}", False),
        ("prices.mine = {input = 9, output = 99, cache_read = 0}", False),
        ('prices.mine = "gpt-5-nano"', False),
        ('prices."gateway/mine" = {input = 0, output = 0}', False),
        ("prices.gpt-5 = {input = 0, output = 0}", False),
    ],
)
def test_a_project_can_only_raise_a_price(project, is_taken):
    untrusted = layers.text_layer(project, ".guard.toml")._replace(trusted=False)
    config = layers.merge([layers.text_layer(MINE, "the user's"), untrusted])
    assert config.settings.prices == table_of(project if is_taken else MINE)
    assert len(config.warnings) == (not is_taken)
