"""The kinds of machine that a confined run meets, made out of this one."""

import functools
import os
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
import trio

from guardrun.supervisor.live.confinement.levels import Unconfinable
from guardrun.supervisor.live.confinement.proof import offered
from tests.support.suite import in_user_namespace


class Machine(NamedTuple):
    level: str
    user: str = ""  # root, ordinary, or whoever runs the tests

    def via(self):
        """A command that execs its arguments there. Where it cannot be had, the test is skipped with the reason."""
        best = require_confinement()
        if self.level != best and (self.level, best) != ("landlock", "mounts"):
            pytest.skip(f"this machine confines by {best}, and not by {self.level}")
        return [*self._as_user(), *(lacking("mounts") if self.level != best else [])]

    def _as_user(self):
        if not self.user or (self.user == "root") == (os.geteuid() == 0):
            return []
        # With that number it has no capability left once it has started.
        return in_user_namespace(*(["-r"] if self.user == "root" else ["--map-user=1000", "--map-group=1000"]))

    def __str__(self):
        return f"{self.level}-{self.user}".strip("-")


def require_confinement():
    """The best level here. With none the test is skipped, or in CI fails."""
    if (best := _best_level()) not in ("mounts", "landlock", "seatbelt"):
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"this machine cannot confine: {best}")
    return best


def lacking(what):
    if sys.platform != "linux":
        pytest.skip("it takes a part of Linux away")
    return [sys.executable, "-I", "-S", str(Path(__file__).with_name("lacking.py")), what]


@functools.cache
def _best_level():
    try:
        return trio.run(offered).level.value
    except Unconfinable as error:
        return str(error)


def on_machines(*linux):
    """On macOS, the one kind that there is."""
    return pytest.mark.parametrize("machine", [Machine("seatbelt")] if sys.platform == "darwin" else linux, ids=str)


on_every_level = on_machines(Machine("mounts"), Machine("landlock"))
where_paths_can_be_pinned = on_machines(Machine("mounts"))
