"""What guard knows about Claude Code."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING

from guardrun.drivers.spec import AgentSpec, Capabilities, Program

if TYPE_CHECKING:
    from guardrun.drivers.base import Driver
    from guardrun.drivers.common.dialect import Dialect
    from guardrun.drivers.common.footprint import Footprint, Surroundings
    from guardrun.drivers.common.formats import Format
    from guardrun.drivers.events import Kind
    from guardrun.drivers.scripting.recipe import Recipe
    from guardrun.drivers.scripting.reference import Reference


def _driver() -> Driver:
    from guardrun.drivers.claude.driver import ClaudeDriver

    return ClaudeDriver()


PROGRAM = Program(
    name="claude",
    title="Claude Code",
    harness="claude",
    mode="stream-json",
    registry="npm",
    package="@anthropic-ai/claude-code",
    lowest_version="2.1.211",
    tested_version="2.1.358",
    key_variables=("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"),
    version_pattern=r"^(\d\S*) \(Claude Code\)",
    capabilities=Capabilities(reports_cost=True, names_model=True),
    driver=_driver,
)


class ClaudeSpec(AgentSpec):
    name = "claude"
    title = "Claude Code"
    programs = (PROGRAM,)
    provider = "anthropic"
    takes_hooks = True
    logins = (r"~/\.claude/\.credentials\.json",)
    hook_settings = (".claude/settings.json", ".claude/settings.local.json")
    project_rules = (".claude/hooks",)
    machine_settings = ("/etc/claude-code",)
    memory = ("~/.claude/projects/*/memory", "~/.claude/plans")
    worktrees = (".claude/worktrees",)
    homes = MappingProxyType({"~/.claude": "$CLAUDE_CONFIG_DIR"})

    def formats(self) -> tuple[Format, ...]:
        from guardrun.drivers.claude import recordings
        from guardrun.drivers.common.formats import Format

        return (
            Format(
                "claude",
                recordings.recognises,
                recordings.ClaudeReader,
                recordings.sessions,
                harness=self.name,
                subagents="{}/subagents/**/*.jsonl",
                request_id=recordings.request_id,
                bills=recordings.bills,
            ),
        )

    def tool_kinds(self) -> Mapping[str, Kind]:
        from guardrun.drivers.claude.tools import KINDS

        return KINDS

    def dialect(self) -> Dialect:
        from guardrun.drivers.claude.installed import DIALECT

        return DIALECT

    def footprint(self, surroundings: Surroundings) -> Footprint:
        from guardrun.drivers.claude.footprint import footprint

        return footprint(surroundings)

    def recipes(self) -> Mapping[str, Recipe]:
        from guardrun.drivers.claude.recipe import RECIPES

        return RECIPES

    def reference(self) -> Reference:
        from guardrun.drivers.claude.reference import REFERENCE

        return REFERENCE
