"""What an agent may touch, as the user has set it. Tables stay plain data, so that a log can hold them."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

FREE = "free"


class AccessSettings(NamedTuple):
    rules: tuple[Mapping[str, str], ...] = ()
    rule_severities: Mapping[str, str] = MappingProxyType({})
    mode: str = FREE
    lock_mode: bool = False
    modes: Mapping[str, Mapping[str, Any]] = MappingProxyType({})
    auto_explore: bool = False
    write_floor: tuple[str, ...] = ()
    writable: tuple[str, ...] = ()  # Paths, not globs. A live run makes them absolute.
    confine_writes: bool = False
    coach: bool = False
    interceptors: tuple[Mapping[str, str], ...] = ()
