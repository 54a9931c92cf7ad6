"""Estimating cost, for agents that report only tokens."""

from __future__ import annotations

import importlib
import threading

from guardrun.drivers.events import Usage


def load_early() -> None:
    """While the model works on its first answer, so that the first call does not wait for the import."""
    threading.Thread(target=importlib.import_module, args=("genai_prices",)).start()


def estimate(usage: Usage, model: str | None) -> float | None:
    """US dollars for one request, or None if the model has no known price."""
    if not model:
        return None
    import genai_prices  # Slow to import, and some runs never need it.

    tokens = genai_prices.Usage(
        input_tokens=usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        cache_write_1h_tokens=usage.hour_cache_tokens,
    )
    for name in dict.fromkeys([model, model.rpartition("/")[2]]):
        try:
            return float(genai_prices.calc_price(tokens, name).total_price)
        except (LookupError, ValueError):
            continue
    return None


def is_priced(model: str | None) -> bool:
    return estimate(Usage(), model) is not None
