"""Adding up model requests, each at its own price."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache

from guardrun.drivers.common.shapes import Json
from guardrun.drivers.events import Cost, SessionStarted, Usage
from guardrun.reports.render.summary import TOKEN_FIELDS
from guardrun.supervisor.config.settings import PriceTable
from guardrun.supervisor.live.limits import prices

_BAND = 8000  # Tokens. Prices step up with a request's size, at multiples of this.
_MILLION = 10**6


class Spending:
    def __init__(self, table: PriceTable, model: str = "") -> None:
        self._table = table
        self._model = model or None  # Of the session, for the requests that name none.
        self._aliases: dict[str | None, str | None] = {}
        self.requests = 0
        self.unpriced: set[str] = set()
        self._tokens = [0, 0, 0, 0]
        self._usd: float | None = None
        self._billed = 0.0
        self._has_stated_price = False  # The user's price outranks the agent's.

    def hear(self, event: object) -> None:
        """Take in whatever a recording holds."""
        if isinstance(event, SessionStarted) and event.model:
            self._model, self._aliases = event.model, {event.model: event.alias}
        elif isinstance(event, Usage):
            self._model = self._model or event.model
            model = event.model or self._model
            model = prices.name_to_price(model, self._aliases.get(model), self._table)
            self._has_stated_price = self._has_stated_price or prices.stated(model, self._table) is not None
            self.add(event._replace(model=model))
        elif isinstance(event, Cost) and event.usd and not self._has_stated_price:
            # The agent's own figure takes the place of the estimates since its last one.
            self._usd = self._billed = self._billed + event.usd
            self.unpriced.clear()

    def add(self, usage: Usage, usd: float | None = None) -> None:
        """`usd` is its price, if that is known already."""
        self.requests += 1
        self._tokens = [total + more for total, more in zip(self._tokens, usage[:4], strict=True)]
        if (usd := price_of(usage, self._table) if usd is None else usd) is not None:
            self._usd = (self._usd or 0) + usd
        elif len(self.unpriced) < 100:
            self.unpriced.add(usage.model or "unknown")

    @property
    def tokens(self) -> int:
        return sum(self._tokens)

    @property
    def usd(self) -> float | None:
        """Of the requests that have a price."""
        return None if self._usd is None else round(self._usd, 6)

    def as_usage(self) -> Json:
        """As in a report, where a part of the cost would mislead."""
        tokens = {
            name: total if self.requests else None for name, total in zip(TOKEN_FIELDS, self._tokens, strict=True)
        }
        return tokens | {"cost_usd": None if self.unpriced else self.usd}

    def as_json(self) -> Json:
        fresh, _, read, written = self._tokens
        return {
            "requests": self.requests,
            **dict(zip(TOKEN_FIELDS, self._tokens, strict=True)),
            "total_tokens": self.tokens,
            "cache_hit_rate": round(read / (fresh + read + written), 4) if fresh + read + written else None,
            "cost_usd": self.usd,
            "unpriced_models": sorted(self.unpriced),
        }


def price_of(usage: Usage, table: PriceTable, own_figure: float | None = None) -> float | None:
    """What `prices.estimate` gives, from rates that are looked up once. Only the user's price beats the agent's."""
    stated = prices.stated(usage.model, table) if table else None
    if stated is None and own_figure is not None:
        return own_figure
    if isinstance(stated, Mapping):
        return prices.estimate(usage, usage.model, table)
    size = usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens
    rates = _rates(stated or usage.model, max(-(-size // _BAND), 1) * _BAND)
    return None if rates is None else prices.at_rates(usage, rates)


@lru_cache(maxsize=4096)
def _rates(model: str | None, size: int) -> tuple[float, ...] | None:
    def price(usage: Usage) -> float:
        return prices.estimate(usage, model) or 0.0

    if (fresh := prices.estimate(Usage(size), model)) is None:
        return None
    return (
        fresh / size,
        (price(Usage(size, _MILLION)) - fresh) / _MILLION,
        price(Usage(cache_read_tokens=size)) / size,
        price(Usage(cache_write_tokens=size)) / size,
        price(Usage(cache_write_tokens=size, hour_cache_tokens=size)) / size,
    )
