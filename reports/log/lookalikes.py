"""What in a record looks like a tool call, a result or a count of tokens, going by its shape and by no format."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from guardrun.drivers.common.shapes import Json, count

SIDES = ("tokens_in", "tokens_out")
_MAX_DEPTH = 12
_CALL_TYPE = re.compile(r"(?i)(?:tool|function|shell|search|mcp)[-_. ]?(?:call|use|invocation|request)$")
# Matched against a key in lower case, without its separators.
_ROLES = {
    "call_id": r"(?:tool|source|function)?(?:call|use|invocation)id",
    "id": r"id",
    "tool": r"tool|(?:tool|function)name",
    "name": r"name",
    "arguments": r"(?:tool|function|raw)?(?:args|arguments|input|params|parameters)|action",
    "command": r"command|cmd|changes",
    "ran": r"exitcode|returncode|(?:aggregated)?output|stdout|status",
    "result": r"(?:tool)?(?:output|result|response|content)|returnvalue|error",
    "tokens_in": r"(?:total)?(?:input|prompt)(?:tokens?(?:count)?|other)?|tokensin",
    "tokens_out": r"(?:total)?(?:output|completion|candidates)(?:tokens?(?:count)?)?|tokensout",
    "tokens_cached": r".*cache.*",
    "hook": r"hook(?:name|event|type|id)|callbackid",  # The user's hooks run commands too.
    "free": r".*(?:result|response|output|metadata|extra|details|display).*",  # A tool may return anything.
}

_TELLING = frozenset(("call_id", "tool", "name", "arguments", "command", "tokens_out"))  # Every lookalike has one.


class CallLike(NamedTuple):
    ids: tuple[str, ...]  # Any of them may be the one that a reader uses.
    has_arguments: bool


class Lookalikes:
    def __init__(self, record: Json, *, skip_results: bool) -> None:
        self.calls: list[CallLike] = []
        self.results: list[str] = []  # The ids of their calls.
        self.usages: list[int] = []  # Each by its largest count, which is what its copies have in common.
        self.sides: set[str] = set()  # Those that the usages count.
        self._skip_results = skip_results
        self._look(record, (), 0)

    def _look(self, node: Json, outer_ids: tuple[str, ...], depth: int) -> None:
        roles = _roles(tuple(node))
        if "hook" in roles:
            return
        if _TELLING.isdisjoint(roles):  # As most objects are.
            skipped = roles.get("free", ()) if self._skip_results else ()
            self._look_inside(node, skipped, _strings(node, roles, "id") if "id" in roles else (), depth)
            return
        ids = _strings(node, roles, "call_id") + _strings(node, roles, "id")
        if "tokens_out" in roles and "tokens_in" in roles and (size := _usage_size(node, roles)):
            self.usages.append(size)
            self.sides.update(side for side in SIDES if any(node[key] for key in roles[side]))
            return
        if _is_call(node, roles, bool(ids or outer_ids)):
            arguments = (node[key] for key in roles.get("arguments", ()))
            self.calls.append(CallLike(ids or outer_ids, any(each and each != "{}" for each in arguments)))
            skipped = (*roles.get("arguments", ()), *roles.get("result", ()), *roles.get("free", ()), "state")
        elif ids and "result" in roles and ("call_id" in roles or "name" in roles):
            self.results.append(ids[0])
            skipped = roles["result"]
        else:
            skipped = roles.get("free", ()) if self._skip_results else ()
        self._look_inside(node, skipped, ids, depth)

    def _look_inside(self, node: Json, skipped: tuple[str, ...], ids: tuple[str, ...], depth: int) -> None:
        if depth >= _MAX_DEPTH:
            return
        for key, value in node.items():
            if type(value) is dict and value and key not in skipped:
                self._look(value, ids, depth + 1)
            elif type(value) is list and key not in skipped:
                for item in value:
                    if type(item) is dict:
                        self._look(item, (), depth + 1)


@lru_cache(maxsize=1024)
def _roles(keys: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    """The keys that play each role. Most objects of a recording have the keys of an earlier one."""
    roles: dict[str, tuple[str, ...]] = {}
    for key in keys:
        for role in _roles_of(key[:64]):
            roles[role] = (*roles.get(role, ()), key)
    return roles


@lru_cache(maxsize=4096)
def _roles_of(key: str) -> list[str]:
    plain = re.sub(r"[-_. ]", "", key).lower()
    return [role for role, pattern in _ROLES.items() if re.fullmatch(pattern, plain)]


def _strings(node: Json, roles: dict[str, tuple[str, ...]], role: str) -> tuple[str, ...]:
    if role not in roles:
        return ()
    return tuple(value for key in roles[role] if isinstance(value := node[key], str) and value)


def _usage_size(node: Json, roles: dict[str, tuple[str, ...]]) -> int:
    keys = (*roles["tokens_in"], *roles["tokens_out"], *roles.get("tokens_cached", ()))
    return max(_tokens(node[key]) for key in keys)


def _tokens(value: object) -> int:
    return int(value) if isinstance(value, str) and re.fullmatch("[0-9]{1,12}", value) else count(value)


def _is_call(node: Json, roles: dict[str, tuple[str, ...]], has_id: bool) -> bool:
    if "arguments" in roles:
        first = node[roles["arguments"][0]]
        if isinstance(first, dict) and first.get("type") == "object":  # A tool's definition.
            return False
        if "call_id" in roles or _strings(node, roles, "tool") or (has_id and _strings(node, roles, "name")):
            return True
    if "call_id" in roles and ("command" in roles or ("tool" in roles and "result" not in roles)):
        return True
    if "command" in roles and "ran" in roles and has_id:
        return True
    has_substance = "arguments" in roles or "name" in roles or "tool" in roles
    return has_substance and isinstance(kind := node.get("type"), str) and bool(_CALL_TYPE.search(kind[-40:]))
