"""The `prices` setting: checking it, and what a project file may do with it."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping

from guardrun.reports.endings import UsageError
from guardrun.supervisor.config.settings import PriceTable, Rates

# Each rate, and the one that stands in where it is left out.
RATES = {"input": "", "output": "", "cache_read": "input", "cache_write": "input", "cache_write_1h": "cache_write"}
EXAMPLE = '{"my-model" = {input = 3, output = 15}}'
_MAX_MODELS, _MAX_NAME = 500, 200
_LOWEST, _HIGHEST = 0.001, 100_000  # Below that it is a price for one token, and a cap would never be reached.


def checked_prices(value: object, where: str) -> PriceTable:
    if not isinstance(value, Mapping) or len(value) > _MAX_MODELS:
        raise UsageError(f"{where} must be a table of up to {_MAX_MODELS} models, such as {EXAMPLE}.")
    table: dict[str, Rates | str] = {}
    for spelling, price in value.items():
        model = _model(spelling, where)
        if model in table:
            raise UsageError(f"{where}: {model!r} is priced twice. Remove one.")
        here = f'{where}."{model}"'
        table[model] = _other_model(price, model, here) if isinstance(price, str) else _rates(price, here)
    return table


def project_prices(table: PriceTable, current: PriceTable) -> tuple[PriceTable | None, list[str]]:
    """A low price lifts a cost cap, so a project may only raise the rates that the user has stated."""
    kept = {model: price for model, price in table.items() if _is_no_lower(price, current.get(model))}
    reason = "a project file can only raise a price that your own settings state"
    return kept or None, [
        f"the price of {model!r} is ignored, because {reason}" for model in table if model not in kept
    ]


def _is_no_lower(price: Rates | str, stated: Rates | str | None) -> bool:
    if isinstance(price, Mapping) and isinstance(stated, Mapping):
        return all(price[name] >= stated[name] for name in RATES)
    return price == stated


def _model(spelling: object, where: str) -> str:
    if not isinstance(spelling, str) or not 0 < len(name := spelling.strip()) <= _MAX_NAME or not name.isprintable():
        raise UsageError(f"{where}: {spelling!r:.80} is no model's name. Write it as in {EXAMPLE}.")
    if "*" in name:
        raise UsageError(f"{where}: {name!r} is a pattern. Give each model by its whole name.")
    return name.lower()


def _other_model(spelling: str, model: str, where: str) -> str:
    if not re.search(r"[^\W\d]", spelling) or (other := _model(spelling, where)) == model:
        raise UsageError(f"{where} must be another model's name, or a table such as {{input = 3, output = 15}}.")
    return other


def _rates(value: object, where: str) -> Rates:
    if not isinstance(value, Mapping):
        raise UsageError(f"{where} must be a table such as {{input = 3, output = 15}}, not {value!r:.80}.")
    names = {name.replace("_", ""): name for name in RATES}
    given: dict[str, float] = {}
    for spelling, rate in value.items():
        name = names.get(re.sub(r"[-_\s]", "", str(spelling)).lower())
        if name is None and isinstance(rate, Mapping):
            raise UsageError(f'{where}: a name with a dot in it needs quotes, as in [prices."my-model-1.5"].')
        if name is None:
            raise UsageError(f"{where}: unknown key {spelling!r:.80}. It takes {', '.join(RATES)}.")
        if name in given:
            raise UsageError(f"{where}: {name} is set twice. Remove one.")
        given[name] = _rate(rate, f"{where}.{name}")
    for name, stand_in in RATES.items():
        if name not in given and not stand_in:
            raise UsageError(f"{where} needs `{name}`, in US dollars for a million tokens.")
        if name not in given:
            given[name] = given[stand_in]
    return {name: given[name] for name in RATES}


def _rate(value: object, where: str) -> float:
    try:
        rate = float(str(value))
    except ValueError:
        rate = math.nan
    if rate != 0 and not _LOWEST <= rate <= _HIGHEST:
        raise UsageError(
            f"{where} must be US dollars for a million tokens: 0, or a number from {_LOWEST} to {_HIGHEST:,},"
            f" not {value!r:.80}."
        )
    return rate
