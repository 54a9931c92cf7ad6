"""Short forms for a crowded screen."""

from __future__ import annotations

import os
import time

from guardrun.drivers.common.shapes import Json, seconds


def home_relative(path: str) -> str:
    home = os.path.expanduser("~")
    return "~" + path[len(home) :] if home != "/" and f"{path}/".startswith(f"{home}/") else path


def budget_line(window: Json) -> str:
    """One row of `outlook`."""
    if window["used_percent"] is None:
        used = f"{window['requests']:,} requests"
    else:
        used = f"{window['used_percent']:.0f}%" + (f" of {window['limit']:,}" if window["limit"] else "")
    line = f"{window['harness']} {window['window']}: {used}, {window['requests_per_hour']:g}/h"
    if (runs_out := seconds(window["runs_out_at"])) is None:
        return line
    ahead = runs_out - time.time()
    when = time.strftime("%a" if ahead > 86400 else "%H:%M", time.localtime(runs_out))
    return f"{line}, {f'out {when}' if ahead > 0 else 'spent'}"
