"""Choosing Gemini CLI's approval mode, so that the policies of a plain headless run still hold.

Without yolo it has no shell, so guard asks for that mode and does the approving in its hook. But a policy can be
limited to `modes`. Those in the user's own folder are copied into the overlay, for guard's mode. No others can be.
"""

from __future__ import annotations

import contextlib
import functools
import glob
import os
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from guardrun.drivers.common.footprint import Surroundings
from guardrun.drivers.common.jsonc import settings_in
from guardrun.drivers.common.shapes import Json, obj, objs, text

_MACHINE = ("/etc/gemini-cli", "/Library/Application Support/GeminiCli")
_OWN_FOLDER = ".gemini/policies"
_IN_POLICIES = {"default": "default", "auto_edit": "autoEdit", "yolo": "yolo"}  # By the flag's spelling.


class Approvals(NamedTuple):
    mode: str
    files: Mapping[str, Callable[[str], str]] = {}  # For the overlay.
    notes: tuple[str, ...] = ()


class _Switch(NamedTuple):
    """From the mode of a plain run to guard's, as policies spell them."""

    plain: str
    guards: str

    def loosens(self, rule: Json) -> bool:
        """Whether it is a restriction that would lapse, or a permission that would begin."""
        before, after = _holds(rule, self.plain), _holds(rule, self.guards)
        return after and not before if _allows(rule) else before and not after

    def modes_for(self, rule: Json) -> list[object]:
        others = [mode for mode in rule["modes"] if mode != self.guards]
        holds = _holds(rule, self.plain) or (_holds(rule, self.guards) and not _allows(rule))
        unused = "autoEdit" if self.guards == "yolo" else "default"  # An empty list would mean every mode.
        return [*others, self.guards] if holds else others or [unused]


def approvals(surroundings: Surroundings, home: str) -> Approvals:
    layers = list(_settings(surroundings, home))
    plain, wanted = _plain_mode(layers), "auto_edit" if any(map(_bans_yolo, layers)) else "yolo"
    switch = _Switch(_IN_POLICIES[plain], _IN_POLICIES[wanted])
    own = _files_in(surroundings, os.path.join(home, _OWN_FOLDER))
    others = [path for place in _other_places(surroundings, home, layers) for path in _files_in(surroundings, place)]
    rules = {path: _rules_in(surroundings.table(path)) for path in (*own, *others)}
    restricts = any(_holds(rule, switch.plain) and not _allows(rule) for each in rules.values() for rule in each)
    loosened = [path for path, each in rules.items() if restricts and any(map(switch.loosens, each))]
    if out_of_reach := next((path for path in loosened if path in others), None):
        note = (
            f"Gemini CLI runs in its `{plain}` mode, and may edit or run only what your policies allow there,"
            f" because {out_of_reach} has a rule that would not hold in `{wanted}`."
        )
        return Approvals(plain, notes=(note,))
    if not loosened:
        return Approvals(wanted)
    copy = functools.partial(_for_guards_mode, switch)  # Of them all, since it passes over the overlay's links.
    return Approvals(wanted, {f"{_OWN_FOLDER}/{os.path.basename(path)}": copy for path in own})


def _settings(surroundings: Surroundings, home: str) -> Iterator[Json]:
    """Later ones win."""
    env = surroundings.env
    defaults = [os.path.join(folder, "system-defaults.json") for folder in _MACHINE]
    folders = [os.path.join(home, ".gemini"), os.path.join(surroundings.workspace, ".gemini"), *_MACHINE]
    paths = [*defaults, env.get("GEMINI_CLI_SYSTEM_DEFAULTS_PATH", "")]
    paths += [
        *(os.path.join(each, "settings.json") for each in folders),
        env.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH", ""),
    ]
    for path in filter(None, paths):
        with contextlib.suppress(ValueError, RecursionError):  # That is the agent's to complain of.
            yield settings_in(surroundings.read(path))


def _bans_yolo(settings: Json) -> bool:
    flags = obj(settings.get("security")).get("disableYoloMode"), obj(settings.get("admin")).get("secureModeEnabled")
    return any(flags)


def _plain_mode(layers: list[Json]) -> str:
    """`auto_edit` only if no file says otherwise, since it does not read those of a project that is not trusted."""
    chosen = {text(obj(layer.get("general")).get("defaultApprovalMode")) for layer in layers}
    return "auto_edit" if chosen - {""} == {"auto_edit"} else "default"


def _other_places(surroundings: Surroundings, home: str, layers: list[Json]) -> list[str]:
    """The machine's policies, those of extensions, and those that a setting or an argument names."""
    named = [path for value in surroundings.values_of("--policy", "--admin-policy") for path in value.split(",")]
    for layer in layers:
        for key in ("policyPaths", "adminPolicyPaths"):
            named += map(text, paths) if isinstance(paths := layer.get(key), list) else ()
    at_home = [home + path[1:] if path.startswith("~/") else path for path in filter(None, named)]
    extensions = surroundings.find(os.path.join(glob.escape(home), ".gemini/extensions/*/policies/*.toml"))
    machine = [os.path.join(folder, "policies") for folder in _MACHINE]
    return [*machine, *extensions, *(os.path.join(surroundings.workspace, path) for path in at_home)]


def _files_in(surroundings: Surroundings, place: str) -> list[str]:
    return [place] if place.endswith(".toml") else surroundings.find(os.path.join(glob.escape(place), "*.toml"))


def _rules_in(policy: Json) -> list[Json]:
    return [*objs(policy.get("rule")), *objs(policy.get("safety_checker"))]


def _is_limited(rule: Json) -> bool:
    return isinstance(rule.get("modes"), list) and bool(rule["modes"])


def _holds(rule: Json, mode: str) -> bool:
    return not _is_limited(rule) or mode in rule["modes"]


def _allows(rule: Json) -> bool:
    return rule.get("decision") == "allow"


def _for_guards_mode(switch: _Switch, source: str) -> str:
    import tomllib

    import tomlkit

    try:
        policy = tomllib.loads(source)
    except ValueError:
        return source  # It says what is wrong, and goes on without that file.
    for rule in filter(_is_limited, _rules_in(policy)):
        rule["modes"] = switch.modes_for(rule)
    return tomlkit.dumps(policy)
