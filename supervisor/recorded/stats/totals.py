"""Requests summed by day, model, agent and purpose."""

from __future__ import annotations

import time
from collections import defaultdict
from functools import reduce

from guardrun.drivers.common.shapes import Json
from guardrun.reports.log.coverage import PassedOver
from guardrun.supervisor.config.settings import PriceTable
from guardrun.supervisor.recorded.stats.burn import PURPOSES
from guardrun.supervisor.recorded.stats.requests import Requests
from guardrun.supervisor.recorded.stats.spending import Spending, price_of

SCHEMA_VERSION = 1
_LAST_TIME = 2**35
_MAX_LISTED = 100


def totals(requests: Requests, table: PriceTable, *, burn: bool) -> Json:
    """Days are local."""
    whole = Spending(table)
    groups: dict[str, dict[str, Spending]] = {
        name: defaultdict(lambda: Spending(table)) for name in ("day", "model", "harness")
    }
    purposes = {purpose: Spending(table) for purpose in PURPOSES}
    for request in requests:
        day = time.strftime("%Y-%m-%d", time.localtime(min(request.time, _LAST_TIME)))
        names = (day, request.usage.model or "unknown", request.harness)
        usd = price_of(request.usage, table, request.usd)
        usd = request.share_usd if usd is None else usd
        shares = (group[name] for group, name in zip(groups.values(), names, strict=True))
        for spending in (whole, purposes[request.step.purpose], *shares):
            spending.add(request.usage, usd)
    result = {
        "schema_version": SCHEMA_VERSION,
        "sessions": requests.sessions,
        "totals": whole.as_json(),
        **{
            f"by_{field}": [{field: name, **group[name].as_json()} for name in sorted(group)]
            for field, group in groups.items()
        },
        "unreadable_lines": requests.unreadable_lines,
        "passed_over": reduce(PassedOver.plus, requests.passed_over.values(), PassedOver()).as_json(),
        "partly_read": list(requests.passed_over)[:_MAX_LISTED],
    }
    return result | ({"burn": {name: each.as_json() for name, each in purposes.items()}} if burn else {})
