"""The mechanisms that can enforce a policy, and how a command is started under each."""

from __future__ import annotations

import glob
import sys
from collections.abc import Sequence
from enum import StrEnum

from guardrun.supervisor.live.confinement import linux
from guardrun.supervisor.live.confinement.policy import SEEMING_EMPTY, Access, PathRule, Policy
from guardrun.supervisor.live.process.processes import Enclosed

_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "dri", "kfd", "nvidia*")


class Level(StrEnum):
    MOUNTS = "mounts"  # And Landlock.
    LANDLOCK = "landlock"
    SEATBELT = "seatbelt"

    @property
    def mechanism(self) -> str:
        return {Level.MOUNTS: "Landlock and mounts", Level.LANDLOCK: "Landlock", Level.SEATBELT: "Seatbelt"}[self]

    @property
    def can_pin(self) -> bool:
        """Whether a path inside a writable folder can be read-only, at no cost to that folder."""
        return self is not Level.LANDLOCK


class Unconfinable(Exception):
    """Why a level cannot be had, as a clause."""

    is_of_the_policy = False  # The machine could confine, but not with these rules.


def candidates() -> list[Level]:
    """The levels that are worth trying here, the best first. Raises Unconfinable if there is none."""
    if sys.platform == "darwin":
        return [Level.SEATBELT]
    try:
        abi = linux.landlock_abi()
    except OSError as error:
        raise Unconfinable(f"this kernel offers no Landlock ({error.strerror})") from None
    if abi < linux.ABI_FOR_MOVES:
        raise Unconfinable("this kernel's Landlock is too old: it cannot allow moving a file to another folder")
    # Where Landlock cannot stop truncation, only a read-only mount does.
    return [Level.MOUNTS, Level.LANDLOCK] if abi >= linux.ABI_FOR_TRUNCATION else [Level.MOUNTS]


def stops_signals(level: Level) -> bool:
    return level is Level.SEATBELT or linux.landlock_abi() >= linux.ABI_FOR_SIGNALS


def enclosed(argv: Sequence[str], policy: Policy, level: Level) -> Enclosed:
    if level is Level.SEATBELT:
        return Enclosed([*seatbelt_command(policy), *argv])
    policy = policy.as_it_stands()
    devices = [path for name in _DEVICES for path in glob.glob(f"/dev/{name}")]
    if level is Level.MOUNTS:
        mounts = [[rule.path, _mount_for(rule, policy)] for rule in policy.changes()]
        writable = [path for path, how in mounts if how == "write"]
        return Enclosed(argv, {"mounts": mounts, "writable": writable + devices, "readable": None})
    readable = list(policy.whole_trees(Access.READ)) if policy.exceptions(Access.READ) else None
    writable = list(policy.whole_trees(Access.WRITE))
    return Enclosed(argv, {"mounts": [], "writable": writable + devices, "readable": readable})


def _mount_for(rule: PathRule, policy: Policy) -> str:
    if rule.ground in SEEMING_EMPTY:
        return "blank"
    if rule.ground.access is Access.READ:
        return "pin" if policy.access_around(rule.path) is Access.WRITE else "read"
    return "write" if rule.ground.access is Access.WRITE else "hide"


def seatbelt_command(policy: Policy) -> list[str]:
    """The last rule that matches decides. Paths are parameters, so that none is read as part of the profile.

    It allows by default, since a profile that denies by default loses logins in the keychain.
    """
    profile = [
        "(version 1) (allow default) (deny signal) (allow signal (target same-sandbox)) (deny file-write*)",
        '(allow file-write* (regex #"^/dev/(null|zero|u?random|tty.*|ptmx|dtracehelper|fd/.*)$"))',
    ]
    parameters = []
    for index, rule in enumerate(policy.changes()):
        parameters += ["-D", f"P{index}={rule.path}"]
        for operation, needed in ("file-read-data", Access.READ), ("file-write*", Access.WRITE):
            verb = "allow" if rule.ground.access >= needed else "deny"
            profile.append(f'({verb} {operation} (subpath (param "P{index}")))')
    return ["/usr/bin/sandbox-exec", *parameters, "-p", "\n".join(profile)]
