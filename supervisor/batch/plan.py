"""A batch's tasks with all their settings, checked as far as they can be before anything runs."""

from __future__ import annotations

import functools
import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from guardrun.drivers.registry import PROGRAMS
from guardrun.reports.endings import UsageError
from guardrun.supervisor.batch import taskfile
from guardrun.supervisor.batch.problems import Problems
from guardrun.supervisor.batch.shards import Shard
from guardrun.supervisor.branch import names
from guardrun.supervisor.branch.names import BranchNames
from guardrun.supervisor.config import layers
from guardrun.supervisor.config.fallbacks import fallback_named
from guardrun.supervisor.config.fitness import fit_to_run
from guardrun.supervisor.config.paths import repository_of
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.live.limits.ledger import COST, TOKENS, Amounts
from guardrun.supervisor.live.limits.prices import why_cost_is_unknown
from guardrun.supervisor.live.process import locate
from guardrun.supervisor.live.verify.answer_schema import AnswerSchema


class BatchRequest(NamedTuple):
    """What the command line asks for."""

    source: Path
    workspace: Path
    config: Path | None
    flags: Mapping[str, object]
    totals: Amounts  # For all shards together.
    shard: Shard
    env: Mapping[str, str]


class Task(NamedTuple):
    id: str
    position: int  # Among the tasks of all shards, from 0.
    prompt: str
    workspace: Path
    repository: Path
    branch: str
    values: Mapping[str, Any]  # The settings that its run would not find for itself.
    caps: Amounts  # Its own, where it has them.
    protect: tuple[str, ...]
    agents: tuple[str, ...]  # Its agent, and then its fallbacks.
    where: str  # For messages.

    @property
    def digest(self) -> str:
        return _digest(self.prompt)


class Plan(NamedTuple):
    source: Path
    shard: Shard
    tasks: list[Task]  # This shard's.
    task_count: int  # In all shards.
    fingerprint: str  # The same wherever the same tasks are divided.
    totals: Amounts  # This shard's part.
    settings: Settings  # What no task has changed, which says who is notified.


def make(request: BatchRequest) -> Plan:
    """Raises UsageError. Every shard checks every task's settings, and looks for the agents of its own."""
    defaults, entries = taskfile.read(request.source)
    shared = [
        *([layers.file_layer(request.config)] if request.config else []),
        defaults,
        *layers.given_layers(request.env, request.flags),
    ]
    checker, own = _Checker(request, shared), request.shard.places(len(entries))
    settings, tasks = layers.merge([*checker.stored(request.workspace), *shared]).settings, []
    with Problems() as problems:
        for position, entry in enumerate(entries):
            with problems.noting(entry.layer.source):
                tasks.append(checker.task(entry, position, is_own=position in own))
    totals = {name: request.shard.part(total, len(entries)) for name, total in request.totals.items()}
    if TOKENS in totals:
        totals[TOKENS] = int(totals[TOKENS])
    _check_distinct_branches(tasks)
    fingerprint = _digest(json.dumps([(task.id, task.digest) for task in tasks]))
    return Plan(request.source, request.shard, [tasks[at] for at in own], len(tasks), fingerprint, totals, settings)


class _Checker:
    def __init__(self, request: BatchRequest, shared: Sequence[layers.Layer]) -> None:
        self._request, self._shared = request, shared
        self.stored = functools.cache(lambda workspace: layers.stored_layers(workspace, request.env))
        self._schema = functools.cache(lambda path: AnswerSchema(Path(path)))

    def task(self, entry: taskfile.WrittenTask, position: int, *, is_own: bool) -> Task:
        workspace = (entry.cwd or self._request.workspace).resolve()
        if not workspace.is_dir():
            raise UsageError(f"cwd: {workspace} is not a folder. Check the path.")
        if (repository := repository_of(workspace)) is None:
            raise UsageError(f"each task gets a branch, and {workspace} is in no git repository. Name one with -C.")
        given = [*self._shared, entry.layer]
        settings = self._settings(layers.merge([*self.stored(workspace), *given]), workspace)
        if is_own:
            settings = self._with_agents(settings)
        branch = settings.branch.strip()
        branch = f"guard/{entry.id}" if branch.lower() in ("", names.AUTO) else branch
        if objection := names.objection(branch):
            raise UsageError(f"branch {branch[:80]!r} cannot be used: {objection}. Choose another.")
        values = layers.flattened(given) | {"branch": branch, "label": settings.label or entry.id}
        caps = {name: cap for name in (COST, TOKENS) if (cap := getattr(settings, name))}
        agents = (
            settings.harness or settings.agent_path,
            *(fallback_named(each).harness for each in settings.fallback),
        )
        return Task(
            entry.id,
            position,
            entry.prompt,
            workspace,
            repository,
            branch,
            values,
            caps,
            settings.protect,
            agents,
            entry.layer.source,
        )

    def _settings(self, config: layers.Config, workspace: Path) -> Settings:
        settings = fit_to_run(config, workspace).settings.with_known_mode()
        for key in ("baseline", "if_failing"):
            if getattr(settings, key) and not settings.verify:
                raise UsageError(f'{key} needs a check to run. Add one, such as verify = "pytest -q".')
        try:
            if settings.output_schema:
                self._schema(settings.output_schema)
        except UsageError as error:
            raise UsageError(f"output_schema: {error}") from None
        return settings

    def _with_agents(self, settings: Settings) -> Settings:
        settings = locate.with_harness(settings, self._request.env)
        self._check_agent("agent_path" if settings.agent_path else "harness", settings)
        for fallback in map(fallback_named, settings.fallback):
            path = settings.agent_path if settings.harness in ("", fallback.harness) else ""
            self._check_agent("fallback", settings._replace(**fallback._asdict(), agent_path=path))
        return settings

    def _check_agent(self, key: str, settings: Settings) -> None:
        programs = [program for program in PROGRAMS.values() if settings.harness in ("", program.harness)]
        try:
            locate.executable_of(
                settings,
                self._request.env,
                programs,
                "Give its place with agent_path" if key != "fallback" else "Put it on PATH",
            )
        except locate.Unavailable as error:
            raise UsageError(f"{key}: {error}") from None
        if settings.max_cost or COST in self._request.totals:
            causes = [
                why_cost_is_unknown(program.capabilities, settings.model, settings.prices) for program in programs
            ]
            if all(causes):
                raise UsageError(
                    f"{'fallback' if key == 'fallback' else 'model'}: a limit on cost cannot be held on"
                    f" {settings.harness}, because {causes[0]}, or limit tokens."
                )


def _check_distinct_branches(tasks: Sequence[Task]) -> None:
    planned: dict[Path, BranchNames] = {}
    with Problems() as problems:
        for task in tasks:
            others = planned.setdefault(task.repository, BranchNames())
            if taken := others.clashing(task.branch):
                problems.add(f"branch: another task has {taken}. Give each task its own, or none.", task.where)
            others.add(task.branch)


def _digest(content: str) -> str:
    return hashlib.sha256(content.encode()).hexdigest()[:16]
