"""Estimating cost from tokens, by the prices that the user states, or else by those of genai-prices."""

from __future__ import annotations

import importlib
import json
import re
import threading
from collections.abc import Sequence
from types import MappingProxyType

from guardrun.drivers.events import Usage
from guardrun.drivers.spec import Capabilities
from guardrun.supervisor.config.price_table import RATES
from guardrun.supervisor.config.settings import PriceTable, Rates

NONE_STATED: PriceTable = MappingProxyType({})


def load_early() -> None:
    """While the model works on its first answer, so that the first call does not wait for the import."""
    threading.Thread(target=importlib.import_module, args=("genai_prices",)).start()


def estimate(usage: Usage, model: str | None, table: PriceTable = NONE_STATED) -> float | None:
    """US dollars for one request, or None if the model has no known price."""
    if not model:
        return None
    price = stated(model, table) or model
    if isinstance(price, str):
        return _listed_price(usage, price)
    return at_rates(usage, [price[name] / 10**6 for name in RATES])


def at_rates(usage: Usage, rates: Sequence[float]) -> float:
    """The rates are for one token, in the order of RATES."""
    brief = usage.cache_write_tokens - usage.hour_cache_tokens
    return sum(tokens * rate for tokens, rate in zip((*usage[:3], brief, usage.hour_cache_tokens), rates, strict=True))


def stated(model: str | None, table: PriceTable) -> Rates | str | None:
    """The user's rates for a model, or the listed model that it is to be priced as."""
    price = _entry(model or "", table)
    passed = set[str]()
    while isinstance(price, str) and price not in passed and (further := _entry(price, table)):
        passed.add(price)
        price = further
    return price


def name_to_price(model: str | None, alias: str | None, table: PriceTable) -> str | None:
    """The model, unless the user has priced its alias, or only the alias is the name of a listed model."""
    if not alias or alias == model or stated(model, table) is not None:
        return model
    if stated(alias, table) is not None:
        return alias
    return next((name for name in (model, alias) if estimate(Usage(), name) is not None), model)


def why_cost_is_unknown(capabilities: Capabilities, model: str | None, table: PriceTable) -> str | None:
    """As `lacks_price`, for the model that an agent is asked to use. An alias is judged once the agent resolves it."""
    is_yet_to_be_named = not model or capabilities.is_alias(model)
    if (capabilities.names_model and is_yet_to_be_named) or can_be_costed(capabilities, model, table):
        return None
    return lacks_price(model, table)


def can_be_costed(capabilities: Capabilities, model: str | None, table: PriceTable) -> bool:
    return uses_own_figure(capabilities, model, table) or estimate(Usage(), model, table) is not None


def uses_own_figure(capabilities: Capabilities, model: str | None, table: PriceTable) -> bool:
    """The user's price outranks the agent's, which is only a guess for a model behind a gateway."""
    return capabilities.reports_cost and stated(model, table) is None


def lacks_price(model: str | None, table: PriceTable) -> str:
    """The cause and the next step, as a sentence without its end."""
    if not model:
        return "the agent reports no cost, and does not say which model it uses. Name a priced one"
    other = stated(model, table)
    whose = f"the model {model!r}" + (f" is priced as {other!r}, which" if isinstance(other, str) else "")
    return f"{whose} has no known price. {how_to_state(model)}"


def how_to_state(model: str) -> str:
    entry = f"prices.{json.dumps(model, ensure_ascii=False)} = {{input = USD, output = USD}}"
    return f"State it for a million tokens in your settings, as {entry}"


def _entry(model: str, table: PriceTable) -> Rates | str | None:
    return next((table[name] for name in _spellings(model.strip().lower()) if name in table), None)


def _spellings(model: str) -> list[str]:
    """Its name, and that without a gateway's prefix or the mark of a context size, as in `vendor/model[1m]`."""
    names = [model, re.sub(r"\[\w+\]$", "", model)]
    return list(dict.fromkeys([*names, *(name.rpartition("/")[2] for name in names)]))


def _listed_price(usage: Usage, model: str) -> float | None:
    import genai_prices  # Slow to import, and some runs never need it.

    tokens = genai_prices.Usage(
        input_tokens=usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        cache_write_1h_tokens=usage.hour_cache_tokens,
    )
    for provider in (None, "aws"):  # It tells other providers by the model's name, but not Bedrock.
        for name in _spellings(model):
            try:
                return float(genai_prices.calc_price(tokens, name, provider_id=provider).total_price)
            except (LookupError, ValueError):
                continue
    return None
