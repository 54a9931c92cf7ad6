"""Counting requests, and holding hooked sessions and supervised runs to a budget."""

import json
import sqlite3
import threading
import time
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from guardrun.drivers.claude.status import rate_limit
from guardrun.drivers.codex.quota import rate_limits
from guardrun.drivers.common.shapes import seconds
from guardrun.drivers.events import FIVE_HOURS, WEEK, QuotaSeen
from guardrun.drivers.registry import HARNESSES
from guardrun.drivers.scripting.script import Shell, Step
from guardrun.supervisor.state import budget, database
from guardrun.supervisor.state.sessions import HOOKED, SessionRows
from tests.support.hooks import Played, configure, state_folder
from tests.support.suite import CHECK_STATUS, PROJECT, new_work

HOUR = 3600
RESET = "2099-01-01T00:00:00Z"


def spend(requests, hours_ago=0.0, harness="kimi", folder=None):
    with database.writing(folder or state_folder()) as db:
        SessionRows(db, HOOKED, harness, "earlier", "/", time.time() - hours_ago * HOUR).count(
            requests=requests, calls=0
        )


def windows(guard):
    return json.loads(guard("budget", "--json").out)


def test_nothing_is_enforced_until_a_budget_is_configured(guard):
    spend(9000)
    assert Played("kimi").call("Agent", prompt="Look.") == ""
    assert [(row["enforced"], row["limit"]) for row in windows(guard)] == [(False, None)] * 2


def test_windows_roll_and_each_agent_has_its_own(guard):
    configure('budget_plan = "kimi-2048"\nbudget_weekly = {Claude = 50}')
    for requests, hours_ago in ((100, 0.5), (20, 4.9), (300, 5.1), (4000, 169)):
        spend(requests, hours_ago)
    found = {(row["harness"], row["window"]): row for row in windows(guard)}
    short, week = found["kimi", "5-hour"], found["kimi", "weekly"]
    assert (short["requests"], short["limit"], short["requests_per_hour"], short["accuracy"]) == (
        120,
        200,
        100,
        "estimated",
    )
    assert (week["requests"], week["limit"], found["claude", "weekly"]["requests"]) == (420, 2048, 0)
    # 20 of the 120 leave the window first, so 100 more are needed, at 100 an hour.
    assert seconds(short["runs_out_at"]) == pytest.approx(time.time() + HOUR, abs=120)


@pytest.mark.parametrize("harness", HARNESSES)
def test_the_budget_of_every_agent_is_shown_whether_or_not_it_takes_hooks(guard, harness):
    configure(f"budget_five_hour = {{{harness} = 10}}")
    spend(4, harness=harness)
    for command in (["budget"], ["budget", "--harness", harness], ["status"]):
        shown = guard(*command).out
        assert "40% 4/10" in shown and "No budget" not in shown


def test_a_warning_comes_once_and_subagents_stop_short_of_the_reserve(guard):
    configure("budget_five_hour = {claude = 100}")
    session = Played()
    spend(79, harness="claude")
    session.work(1)
    assert "budget" not in session.advice()
    session.work(5)
    assert session.advice().count("% of the 5-hour request budget") == 1
    assert session.call("Agent", prompt="Survey the parser.") == ""
    session.work(1)
    assert "reserve" in session.call("Agent", prompt="Review the docs.")
    spend(50, harness="claude")
    session.work(1)


def test_a_subagent_weighs_five_requests_unless_more_are_seen(guard):
    session = Played("kimi")
    session.call("Agent", prompt="Look.")
    session.send("SubagentStart")
    session.work(3)
    assert windows(guard)[0]["requests"] == 1 + 5
    session.work(4)
    assert windows(guard)[0]["requests"] == 1 + 7


def test_a_providers_figure_is_exact_until_more_is_spent_and_lapses_at_its_reset(guard):
    configure("budget_five_hour = {codex = 100}")
    with database.writing(state_folder()) as db:
        budget.save_reading(db, "codex", QuotaSeen(FIVE_HOURS, 0.5, time.time() + HOUR), time.time())
        budget.save_reading(db, "codex", QuotaSeen(WEEK, 0.99, time.time() - 1), time.time() - HOUR)
    assert [(row["used_percent"], row["accuracy"]) for row in windows(guard)] == [(50, "exact"), (None, "estimated")]
    spend(10, harness="codex")
    assert (windows(guard)[0]["used_percent"], windows(guard)[0]["accuracy"]) == (60, "estimated")


def test_agents_own_figures_are_read():
    unified = {"five_hour": {"utilization": 0.93, "resetsAt": 7}, "seven_day": {"utilization": 0.2}}
    assert rate_limit({"rate_limit_info": {"status": "allowed_warning", "unifiedWindows": unified}}) == [
        QuotaSeen(FIVE_HOURS, 0.93, 7),
        QuotaSeen(WEEK, 0.2),
    ]
    limits = {"primary": {"used_percent": 25.0, "window_minutes": 300, "resets_at": 7}, "secondary": None}
    assert rate_limits({"rate_limits": limits}) == [QuotaSeen(FIVE_HOURS, 0.25, 7)]


@pytest.mark.parametrize(
    "setting",
    [
        "budget_plan = 'gold'",
        "budget_weekly = 5",
        "budget_weekly = {vim = 5}",
        "budget_weekly = {kimi = -1}",
        "budget_reserve_percent = 100",
    ],
)
def test_a_bad_budget_is_a_usage_error(guard, setting):
    configure(setting)
    result = guard("budget")
    assert result.code == 64 and setting.split()[0] in result.err


@pytest.fixture
def endpoint(guard, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.keys.append(self.headers["Authorization"])
            self.send_response(server.status)
            self.end_headers()
            self.wfile.write(server.body.encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.keys, server.status = [], 200
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("KIMI_API_KEY", "made-up-key")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        configure(f'budget_plan = "kimi-1024"\nbudget_usage_url = "http://127.0.0.1:{server.server_port}/usages"')
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    "reply",
    [
        {"usages": {"limit_5h": {"used_ratio": 0.95, "reset_time": RESET}, "limit_7d": {"used_ratio": "0.25"}}},
        {
            "usage": {"limit": "100", "used": "25"},
            "limits": [
                {
                    "window": {"duration": 300, "timeUnit": "TIME_UNIT_MINUTE"},
                    "detail": {"limit": 100, "remaining": 5, "resetTime": RESET},
                }
            ],
        },
    ],
    ids=["ratios", "counts"],
)
def test_the_usage_endpoint_is_asked_once_and_believed(guard, endpoint, reply):
    endpoint.body = json.dumps(reply)
    session = Played("kimi")
    session.prompt()
    assert [(row["used_percent"], row["accuracy"]) for row in windows(guard)] == [(95, "exact"), (25, "exact")]
    assert "reserve" in session.call("Agent", prompt="Look.")
    assert endpoint.keys == ["Bearer made-up-key"]


@pytest.mark.parametrize(("total", "code"), [(0.95, 0.1), (0.1, 0.95)])
def test_the_fuller_monthly_limit_is_a_window_too(guard, endpoint, total, code):
    shares = {"limit_5h": 0.1, "limit_month_total": total, "limit_month_code": code}
    endpoint.body = json.dumps({"usages": {name: {"used_ratio": share} for name, share in shares.items()}})
    session = Played("kimi")
    session.prompt()
    assert [(row["window"], row["used_percent"], row["state"]) for row in windows(guard)][2:] == [
        ("monthly", 95, "reserve")
    ]
    assert "monthly" in session.call("Agent", prompt="Look.")


@pytest.mark.parametrize(("status", "body"), [(401, ""), (200, "<html>"), (200, '{"usages": 7}')])
def test_a_failing_endpoint_leaves_the_counts(guard, endpoint, status, body):
    endpoint.status, endpoint.body = status, body
    spend(100)
    assert "usage endpoint failed" in guard("budget").err
    assert (windows(guard)[0]["used_percent"], windows(guard)[0]["accuracy"], len(endpoint.keys)) == (
        50,
        "estimated",
        1,
    )


def test_a_run_is_warned_ends_at_the_reserve_and_the_next_never_starts(new_bench, tmp_path):
    bench = new_bench(new_work(30))
    bench.env |= {"GUARD_HOME": str(tmp_path), "GUARD_BUDGET_FIVE_HOUR": '{"claude": 100}'}
    spend(75, harness="claude", folder=tmp_path)
    outcome = bench.run("--yolo")
    assert outcome.ending == (2, "budget") and len(list(bench.workspace.glob("made-*"))) == 15
    assert outcome.requests[-1].holds("80% of the 5-hour request budget")
    assert json.loads(bench.guard("budget", "--json").stdout)[0]["requests"] == 75 + outcome.report["steps"]
    assert [
        each["detector"] for each in json.loads(bench.guard("check", outcome.folder, "--json").stdout)["interventions"]
    ] == ["budget"]

    again = bench.run("--yolo")
    assert again.ending == (2, "budget") and not again.requests


def test_a_runs_blocks_can_be_given_feedback(new_bench):
    bench = new_bench([CHECK_STATUS] * 4, PROJECT)
    run_id = bench.run("--yolo").report["run_id"]
    (block,) = json.loads(bench.guard("blocks", "--json").stdout)
    assert (block["session"], block["source"], block["subject"]) == (run_id, "run", CHECK_STATUS.command)


@pytest.mark.parametrize("fault", ["locked", "queued", "damaged", "unwritable"])
def test_a_run_outlives_any_fault_of_the_state(new_bench, tmp_path, fault):
    bench, state = new_bench([Shell("touch made"), Step(say="Done.")]), tmp_path / "state"
    bench.env |= {"GUARD_HOME": str(state), "GUARD_BUDGET_FIVE_HOUR": '{"claude": 100}'}
    spend(1, folder=state)
    with closing(sqlite3.connect(state / "state.db", isolation_level=None)) as db, ExitStack() as stack:
        if fault == "locked":
            db.execute("BEGIN EXCLUSIVE")
        elif fault == "queued":
            stack.enter_context(database.writing(state))
        elif fault == "damaged":
            (state / "state.db").write_bytes(b"rubbish" * 1000)
        else:
            bench.env["GUARD_HOME"] = str(state / "state.db" / "under-a-file")
        assert bench.run("--yolo").ending == (0, "finished")
