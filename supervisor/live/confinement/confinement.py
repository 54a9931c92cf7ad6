"""Confining a run: from its start on, every process that it starts is held to one proven policy."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import trio

from guardrun.reports.endings import UsageError
from guardrun.supervisor.judge.analysis.paths import is_within
from guardrun.supervisor.live.confinement import credentials, git_settings, levels, notices
from guardrun.supervisor.live.confinement.base import Confinement
from guardrun.supervisor.live.confinement.layout import RunLayout
from guardrun.supervisor.live.confinement.levels import Level, Unconfinable
from guardrun.supervisor.live.confinement.placeholders import Placeholders
from guardrun.supervisor.live.confinement.policy import Access, Ground, PathRule, Policy, nearest_existing, rules_on
from guardrun.supervisor.live.confinement.proof import CHOICES, Proven, prove
from guardrun.supervisor.live.fallback.candidates import AgentChoice
from guardrun.supervisor.live.process.locate import InstalledAgent
from guardrun.supervisor.live.process.processes import Enclosed, Processes
from guardrun.supervisor.live.sinks.recorder import RunRecorder

_MAX_PINS = 500  # Each is a mount, and slows every launch.


class KernelConfinement(Confinement):
    """Until `begin`, it confines nothing."""

    def __init__(self, recorder: RunRecorder) -> None:
        super().__init__(recorder.state.spec.agent_environment(recorder.state.run_id))
        self._recorder, self._state, self._spec = recorder, recorder.state, recorder.state.spec
        self._placeholders: Placeholders | None = None
        self._layouts: dict[str, RunLayout] = {}  # By harness. They are drawn up before any agent can change a thing.
        self._protected: Sequence[str] = ()
        self._original: dict[str, Ground] = {}
        self._whole_env = self.env
        self.policy = Policy({})
        self.level: Level | None = None
        self._excepted: list[str] = []  # What makes Landlock split the folders above it.

    async def begin(self, agent: InstalledAgent, processes: Processes, fallbacks: Sequence[AgentChoice]) -> None:
        if self.level:
            return
        self._placeholders = await trio.to_thread.run_sync(Placeholders, self._spec.state)
        await self._lay_out(agent, self._spec.settings.agent_args, processes)
        for fallback in fallbacks:
            try:
                await self._lay_out(fallback.agent, fallback.agent_args, processes)
            except UsageError as error:
                remark = "--agent-arg reaches only the first agent, so change this one's own settings."
                raise UsageError(f"--fallback {fallback.agent.program.harness}: {error} ({remark})") from None
        await self._confine(agent, processes)

    async def turn_to(self, agent: InstalledAgent, processes: Processes) -> None:
        self.env = self._whole_env
        await self._confine(agent, processes)
        self.pin_protected(self._protected)

    async def _lay_out(self, agent: InstalledAgent, agent_args: tuple[str, ...], processes: Processes) -> None:
        assert self._placeholders
        spec = self._spec._replace(settings=self._spec.settings._replace(agent_args=agent_args))
        layout = await trio.to_thread.run_sync(RunLayout, spec, agent.program, processes, self._placeholders)
        if layout.footprint.objection:
            raise UsageError(layout.footprint.objection)
        if layout.footprint.replaces_sandbox and self._spec.is_confined_by_project:
            change = notices.in_place_of(agent)
            raise UsageError(f"The project's file asks for confinement. {change} Add --confine to agree.")
        self._layouts[agent.program.harness] = layout

    async def _confine(self, agent: InstalledAgent, processes: Processes) -> None:
        layout = self._layouts[agent.program.harness]
        policy = await trio.to_thread.run_sync(layout.policy)
        try:
            proven = await prove(processes, policy, [agent.executable])
        except Unconfinable as error:
            remedy = "Check --hide, and that the agent can be read." if error.is_of_the_policy else CHOICES
            raise UsageError(f"This run cannot be confined, because {error}. {remedy}") from None
        level = proven.level
        if level.can_pin:
            policy = policy.with_pins(await trio.to_thread.run_sync(layout.pins, self._recorder.folder))
        self.policy, self.level = policy.with_rules(self._original), level
        processes.enclose(lambda argv, pinned: self._enclosed(argv, pinned, level))
        self._excepted = [] if level.can_pin else self._excepted_paths(proven)
        await trio.to_thread.run_sync(self._set_environment, layout)
        self._state.confinement = replace(self._state.confinement, level=level.value)
        notices.announce(self._recorder, layout, self.policy, proven, self._excepted)
        if layout.footprint.replaces_sandbox:
            self._recorder.note(notices.in_place_of(agent))

    def set_variables(self, variables: Mapping[str, str]) -> None:
        super().set_variables(variables)
        self._whole_env = {**self._whole_env, **variables}

    def rule_for(self, path: str) -> PathRule:
        """The one that the kernel holds to."""
        rule = self.policy.rule_for(path)
        nearest = nearest_existing(path)
        is_split = rule.ground is Ground.GRANTED and any(is_within(other, nearest) for other in self._excepted)
        return PathRule(nearest, Ground.SPLIT) if is_split else rule

    def hide_original(self, paths: Sequence[str], imported: Sequence[str]) -> None:
        self._original = {
            path: Ground.ORIGINAL_IMPORTS if path in imported else Ground.ORIGINAL_CODE for path in paths[:_MAX_PINS]
        }
        self.policy = self.policy.with_rules(self._original)

    def pin_protected(self, paths: Sequence[str]) -> None:
        self._protected = paths
        if self.level is None or not self.level.can_pin:
            return
        if len(paths) > _MAX_PINS:
            self._recorder.note(f"Only {_MAX_PINS} protected paths are read-only. The rest are checked at the end.")
        self.policy = self.policy.with_pins(rules_on(paths[:_MAX_PINS], Ground.PROTECTED))

    def end(self) -> None:
        if self._placeholders:
            self._placeholders.remove_unused()

    def _enclosed(self, argv: Sequence[str], pinned: Iterable[str], level: Level) -> Enclosed:
        pins = rules_on(pinned, Ground.GUARDS_OWN) if level.can_pin else {}
        return levels.enclosed(argv, self.policy.with_pins(pins), level)

    def _excepted_paths(self, proven: Proven) -> list[str]:
        """Those round which Landlock must split a writable folder. Raises UsageError for the workspace."""
        rules = self.policy.as_it_stands().exceptions(Access.WRITE)
        for rule in rules:
            if is_within(os.path.dirname(rule.path), str(self._spec.workspace)):
                raise UsageError(
                    f"{rule.path} must be kept from the agent, and lies in the workspace. That needs mounts, and"
                    f" {proven.shortfall}. Move it out of the workspace, or use a machine that allows user namespaces."
                )
        return [rule.path for rule in rules]

    def _set_environment(self, layout: RunLayout) -> None:
        withheld = credentials.withheld(self.env, layout.passed)
        self._state.confinement = replace(self._state.confinement, withheld=withheld)
        self.env = {name: value for name, value in self.env.items() if name not in withheld}
        for name, usual in {"TMPDIR": layout.temporary_folder, **layout.footprint.temporary_folders}.items():
            is_split = any(is_within(path, usual) for path in self._excepted)
            if is_split or self.policy.access_to(usual) is not Access.WRITE:
                self.env[name] = str(layout.own_temporary_folder)
        if not self._spec.env.get("TMPDIR"):  # The model is told to use it, and calls are resolved by guard's own.
            os.environ["TMPDIR"] = layout.temporary_folder
            self.env["TMPDIR"] = self.env.get("TMPDIR") or layout.temporary_folder
        self.env |= git_settings.git_variable(layout.git, self.policy, self._spec.home, self.env, layout.scratch)
