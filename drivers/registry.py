"""The list of agents, and look-ups across them. Nothing outside `drivers/` learns of an agent in any other way."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from guardrun.drivers.claude.spec import ClaudeSpec
from guardrun.drivers.codex.spec import CodexSpec
from guardrun.drivers.copilot.spec import CopilotSpec
from guardrun.drivers.gemini.spec import GeminiSpec
from guardrun.drivers.kimi.spec import KimiSpec
from guardrun.drivers.openclaw.spec import OpenClawSpec
from guardrun.drivers.opencode.spec import OpencodeSpec
from guardrun.drivers.qwen.spec import QwenSpec
from guardrun.drivers.spec import AgentSpec
from guardrun.drivers.spec import Program as Program

if TYPE_CHECKING:
    from guardrun.drivers.common.dialect import Dialect
    from guardrun.drivers.common.formats import Format
    from guardrun.drivers.common.shapes import Json
    from guardrun.drivers.scripting.reference import Reference

# A new agent goes last: see `dialect_for`.
_AGENTS: tuple[AgentSpec, ...] = (
    ClaudeSpec(),
    CodexSpec(),
    KimiSpec(),
    GeminiSpec(),
    OpenClawSpec(),
    OpencodeSpec(),
    CopilotSpec(),
    QwenSpec(),
)

SPECS = {spec.name: spec for spec in _AGENTS}
PROGRAMS = {program.name: program for spec in _AGENTS for program in spec.programs}
HARNESSES = tuple(spec.name for spec in _AGENTS if spec.programs)
INSTALLED_HARNESSES = tuple(spec.name for spec in _AGENTS if spec.takes_hooks)
DEFAULT_HARNESS = ClaudeSpec.name  # What the Action installs, and examples show.
WITH_USAGE_ENDPOINT = {spec.name: spec for spec in _AGENTS if spec.usage_key_variable}


class _Formats:
    """Every format of recording. The readers are imported only once this is iterated, which no hook does."""

    def __iter__(self) -> Iterator[Format]:
        from guardrun.drivers.trace import FORMAT

        yield FORMAT
        for spec in _AGENTS:
            yield from spec.formats()


FORMATS = _Formats()


def dialect_of(harness: str) -> Dialect:
    """The dialect of one agent's installed hooks. No other agent's is imported."""
    if harness not in INSTALLED_HARNESSES:
        raise LookupError(f"--harness must be one of {', '.join(sorted(INSTALLED_HARNESSES))}, not {harness!r}")
    return SPECS[harness].dialect()


def dialect_for(payload: Json) -> Dialect:
    """The dialect that a hook's payload is in. Later agents copied earlier ones, so the last is asked first."""
    return next(dialect for dialect in map(dialect_of, reversed(INSTALLED_HARNESSES)) if dialect.recognises(payload))


def reference() -> Reference:
    """The agent of the demo and the benchmarks."""
    return ClaudeSpec().reference()
