"""Gathering what the dashboard shows. Each source is read again only when it may have changed."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from guardrun.drivers.common.shapes import Json, count, obj, text
from guardrun.drivers.registry import HARNESSES
from guardrun.reports import folders
from guardrun.reports.endings import UsageError
from guardrun.reports.render import summary
from guardrun.reports.render.timeline import Row
from guardrun.supervisor.config import layers
from guardrun.supervisor.config import paths as config_paths
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.dashboard import detail, feed
from guardrun.supervisor.dashboard.following import JudgedTranscript, RunLog
from guardrun.supervisor.dashboard.stored import recalled
from guardrun.supervisor.dashboard.view import Item, Line, View
from guardrun.supervisor.dashboard.wording import budget_line
from guardrun.supervisor.discovery import known
from guardrun.supervisor.discovery.agents import HOOKS, RUN, RunningAgent, identified
from guardrun.supervisor.discovery.processes import Scanner
from guardrun.supervisor.discovery.transcripts import transcripts
from guardrun.supervisor.health.score import status_of
from guardrun.supervisor.live.control.client import RemoteRun
from guardrun.supervisor.state import database, statistics
from guardrun.supervisor.state.outlook import outlook

_SCAN_SECONDS, _MATCH_SECONDS, _BUDGET_SECONDS = 4, 15, 10
_READING_SECONDS = 0.3  # In one look, so that a long transcript holds nothing else up.


class _Recalled(NamedTuple):
    updated_at: float
    health: Json
    rows: list[Row]


class Board:
    """Gathers what the dashboard shows.

    `look` belongs to one thread. `opened`, `mark` and `remote` may be used from another.
    """

    def __init__(self, settings: Settings, env: Mapping[str, str]) -> None:
        self.opened: tuple[str, int] = ("", 80)  # A session's key, and the width to show it in.
        self.is_behind = False
        self._settings, self._env, self._state = settings, env, config_paths.state_folder(env)
        self._runs, self._scanner, self._alerts = known.Runs(self._state), Scanner(), feed.Alerts(self._state)
        self._done: dict[str, float] = {}
        self._stamp: object = None
        self._problem = ""
        self._hooked: list[Json] = []
        self._interventions: list[Item] = []
        self._budgets: tuple[tuple[str, str | None], ...] = ()
        self._present: object = None
        self._agents: dict[str, RunningAgent] = {}
        self._logs: dict[str, RunLog] = {}
        self._recalled: dict[str, _Recalled] = {}
        self._drawn: tuple[object, list[str]] = (None, [])

    def look(self) -> View:
        now = time.time()
        reports = {f"run {report['run_id']}": report for report in self._runs.recent(now)}
        try:
            self._read_state(now)
        except database.StateError as error:
            self._problem, self._stamp = str(error), None
        if self._is_due("scan", _SCAN_SECONDS):
            self._discover(list(reports.values()), now)
        self._follow(reports)
        lines = [self._run_line(key, report) for key, report in reports.items()]
        lines += [self._session_line(key, agent) for key, agent in self._agents.items()]
        since = now - database.DAY
        items = [*self._interventions, *self._alerts.since(since), *self._unguarded_news()]
        return View(
            tuple(sorted(lines, key=lambda line: line.urgency)),
            tuple(sorted((item for item in items if item.at >= since), key=lambda item: -item.at)[: feed.LENGTH]),
            self._budgets,
            self._problem,
            self._detail(lines, reports),
        )

    def mark(self, block: int) -> None:
        with database.writing(self._state) as db:
            statistics.give_verdict(db, block, statistics.FALSE_POSITIVE)

    def remote(self, run_id: str) -> RemoteRun:
        return RemoteRun(self._runs.root / run_id, run_id, "guard watch")

    def _is_due(self, chore: str, every: float) -> bool:
        if due := time.monotonic() - self._done.get(chore, -every) >= every:
            self._done[chore] = time.monotonic()
        return due

    def _read_state(self, now: float) -> None:
        try:
            stamp = os.stat(database.path_in(self._state)).st_mtime_ns
        except OSError:
            stamp = 0
        budgets_due = self._is_due("budgets", _BUDGET_SECONDS)
        if stamp == self._stamp and not budgets_due:
            return
        with database.reading(self._state) as db:
            before, self._hooked = {row["id"] for row in self._hooked}, known.hooked_sessions(db)
            self._interventions = list(feed.interventions(db, now - database.DAY))
            if budgets_due:
                windows = outlook(db, self._settings_in("."), sorted(HARNESSES), now)
                windows.sort(key=lambda row: -(row["used_percent"] or 0))
                self._budgets = tuple((budget_line(row), row["state"]) for row in windows)
        if before != {row["id"] for row in self._hooked}:
            self._done.pop("scan", None)
        self._stamp, self._problem = stamp, ""

    def _discover(self, reports: list[Json], now: float) -> None:
        processes = self._scanner.agents()
        recent = [row for row in self._hooked if now - row["updated_at"] < known.RECENT_SECONDS]
        present = [(each.pid, each.started) for each in processes], sorted(row["id"] for row in recent)
        is_unmatched = any(agent.pid and not agent.session_id for agent in self._agents.values())
        if not self._is_due("match", _SCAN_SECONDS if is_unmatched else _MATCH_SECONDS) and present == self._present:
            return
        earlier, self._present = self._agents, present
        self._agents = {
            f"{agent.harness} {agent.session_id or agent.pid}": agent
            for agent in identified(processes, reports, self._hooked, self._env)
            if not agent.run_id
        }
        for row in recent:
            if (key := f"{row['harness']} {row['name']}") not in self._agents:
                transcript = earlier[key].transcript if key in earlier else None
                if transcript is None:
                    found = transcripts(
                        Path(row["workspace"]), self._env, harness=row["harness"], since=row["started_at"] - 60
                    )
                    transcript = next((each for each in found if each.session_id == row["name"]), None)
                where = (row["harness"], row["workspace"], row["started_at"])
                self._agents[key] = RunningAgent(None, *where, HOOKS, row["name"], transcript=transcript)

    def _follow(self, reports: Mapping[str, Json]) -> None:
        logs = {}
        for key, report in reports.items():
            if report.get("status") == "running" or key == self.opened[0]:
                logs[key] = self._logs.get(key) or RunLog(self._runs.root / report["run_id"] / folders.EVENTS)
        for key, agent in self._agents.items():
            if transcript := agent.transcript:
                logs[key] = self._logs.get(key) or JudgedTranscript(
                    transcript, agent.folder, self._settings_in(agent.folder)
                )
        self._logs, deadline, behind = logs, time.monotonic() + _READING_SECONDS, list(logs.values())
        while behind and time.monotonic() < deadline:
            for log in behind:
                log.advance()
            behind = [log for log in behind if log.tail.share_read < 1]
        self.is_behind = bool(behind)

    def _settings_in(self, folder: str) -> Settings:
        try:
            return layers.load(Path(folder).absolute(), self._env).settings
        except (UsageError, OSError):
            return self._settings

    def _run_line(self, key: str, report: Json) -> Line:
        live, health = report.get("status") == "running", obj(report.get("health"))
        score = min(count(health.get("score")), 100)
        capped = [gauge for gauge in summary.gauges(report) if gauge.fraction is not None]
        closest = max(capped, key=lambda gauge: gauge.fraction or 0, default=None)
        return Line(
            *(key, report["run_id"], text(obj(report.get("harness")).get("name")), text(report.get("workspace")), RUN),
            health=health | {"score": score, "status": status_of(score)} if health else None,
            doing=_doing(self._logs[key].timeline.rows) if live else f"ended: {summary.outcome(report)}",
            tokens=summary.total_tokens(report),
            cap=f"{closest.fraction:.0%} {closest.name.lower()}" if closest else "",
            active=live,
            stoppable=live,
            has_failed=not live and report.get("exit_code") != 0,
        )

    def _session_line(self, key: str, agent: RunningAgent) -> Line:
        name = agent.session_id or f"pid {agent.pid}"
        line = Line(key, name, agent.harness, agent.folder, agent.guarded_by, None, "no transcript yet")
        row = next((each for each in self._hooked if (each["harness"], each["name"]) == (agent.harness, name)), None)
        if isinstance(log := self._logs.get(key), JudgedTranscript):
            if (share := log.tail.share_read) < 1:
                return line._replace(doing=f"reading, {share:.0%}")
            tokens = log.spending.tokens if log.spending.requests else None
            line = line._replace(health=log.monitor.health(), doing=_doing(log.timeline.rows), tokens=tokens)
        elif row and (stored := self._recall(key, row)):
            line = line._replace(health=stored.health, doing=_doing(stored.rows))
        if row and row["ending"]:
            # After a stop the session is still open, and waits for its user.
            closed = row["ending"] == "ended"
            return line._replace(doing="ended" if closed else f"stopped: {row['ending']}", active=not closed)
        return line

    def _recall(self, key: str, row: Json) -> _Recalled | None:
        if key not in self._recalled or self._recalled[key].updated_at != row["updated_at"]:
            self._recalled = {other: kept for other, kept in self._recalled.items() if other in self._agents}
            try:
                with database.reading(self._state) as db:
                    found = recalled(db, row["id"], self._settings.health_weights)
                self._recalled[key] = _Recalled(row["updated_at"], *found)
            except database.StateError as error:
                self._problem = str(error)
        return self._recalled.get(key)

    def _unguarded_news(self) -> Iterator[Item]:
        for key, agent in self._agents.items():
            if agent.guarded_by is None and isinstance(log := self._logs.get(key), JudgedTranscript):
                for news in dict.fromkeys(log.news):
                    yield Item(f"{key} {hash(news)}", news.at, agent.session_id or "", agent.folder, *news[1:])

    def _detail(self, lines: Sequence[Line], reports: Mapping[str, Json]) -> tuple[str, tuple[str, ...]]:
        key, width = self.opened
        if (line := next((each for each in lines if each.key == key), None)) is None:
            return key, ("This session is no longer listed.",) if key else ()
        log, stored = self._logs.get(key), self._recalled.get(key)
        version = (key, width, log.version if log else stored and stored.updated_at)
        if version != self._drawn[0]:
            self._drawn = version, detail.timeline(log.timeline.rows if log else stored.rows if stored else [], width)
        usd = log.spending.as_usage()["cost_usd"] if isinstance(log, JudgedTranscript) else None
        return key, (*detail.facts(line, reports.get(key, {}), usd), "", *self._drawn[1])


def _doing(rows: Sequence[Row]) -> str:
    """The latest call, unless the agent has spoken since."""
    for row in reversed(rows):
        if row.kind == "call":
            return f"{row.tool} {row.text}"
        if row.kind in ("say", "think", "task"):
            return f"says: {row.text[:200]}" if row.kind == "say" else "thinking"
    return "starting"
