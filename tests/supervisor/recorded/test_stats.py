import json
import shutil
from pathlib import Path

import pytest

from guardrun.drivers.events import Usage
from guardrun.supervisor.live.limits.prices import estimate
from guardrun.supervisor.recorded.stats.spending import price_of
from tests.support.command import guard
from tests.support.recorded import FRAMES
from tests.support.transcripts import Claude

__all__ = ["guard"]
NOON = 1_798_027_200


def stats(guard, *arguments):
    result = guard("stats", "--json", *arguments)
    assert (result.code, result.err) == (0, "")
    return json.loads(result.out)


def test_each_request_counts_once_however_it_was_copied(guard):
    first = Claude(at=NOON).work(520)  # More than a reader remembers.
    records = first.path.read_text()
    fork = Claude(at=NOON + 2 * 86400)
    fork.path.write_text(records)
    fork.model = "claude-opus-4-5"
    fork.work(3)
    first.path.write_text(records + "".join(records.splitlines(True)[:9]) + '{"cut')
    (folder := first.path.with_suffix("") / "subagents").mkdir(parents=True)
    Claude(at=NOON).work(2).path.rename(folder / "agent-1.jsonl")
    result = stats(guard)
    assert result["totals"] == {
        "requests": 525,
        "input_tokens": 5250,
        "output_tokens": 10_500,
        "cache_read_tokens": 525_000,
        "cache_write_tokens": 52_500,
        "total_tokens": 593_250,
        "cache_hit_rate": 0.9009,
        "cost_usd": pytest.approx(522 * 0.001005 + 3 * 0.001675),
        "unpriced_models": [],
    }
    assert [row["requests"] for row in result["by_day"]] == [522, 3]
    assert [(row["model"], row["requests"]) for row in result["by_model"]] == [(fork.model, 3), (first.model, 522)]
    assert (result["sessions"], result["unreadable_lines"]) == (2, 1)
    assert stats(guard, "--session", first.name[:8].upper())["totals"]["requests"] == 522


def test_scopes(guard):
    assert "--all" in guard("stats").out
    Claude(name="abc-1").work(1)
    Claude(Path("/elsewhere"), "abc-2").work(2)
    counts = [stats(guard, *flags)["totals"]["requests"] for flags in ((), ("--all",), ("--session", "abc-2"))]
    assert counts == [1, 3, 2]
    for flags in (("--session", "abc"), ("--session", "nope"), ("--all", "--session", "abc-1")):
        assert guard("stats", *flags).code == 64


def test_burn(guard):
    session = Claude().work(5)
    session.shell("git status", "clean")
    session.shell("echo x > a.txt", "")
    session.loop(10)
    burn = stats(guard, "--burn")["burn"]
    assert {name: row["requests"] for name, row in burn.items()} == {"work": 6, "trivial": 3, "loops": 8}
    assert "loops 47%" in guard("stats", "--burn").out


def test_an_unknown_price_is_named_and_never_zero(guard):
    session = Claude()
    session.model = "home-made\x1b[31m"
    session.work(1)
    assert stats(guard)["totals"]["cost_usd"] is None
    Claude().work(1)
    shown = guard("stats").out
    assert "$0.0010+" in shown and "No price is known for home-made." in shown
    assert 'prices."home-made" = {input = USD, output = USD}' in shown


@pytest.mark.parametrize(
    ("price", "usd"), [({"input": 1, "output": 100, "cache_read": 0}, 0.00211), ("claude-opus-4-5", 0.001675)]
)
def test_stats_and_check_go_by_a_stated_price(price, usd, guard, monkeypatch):
    session = Claude()
    session.model = "home-made"
    session.work(1)
    monkeypatch.setenv("GUARD_PRICES", json.dumps({"Home-Made": price}))
    checked = json.loads(guard("check", "--json", session.path).out)["usage"]
    assert stats(guard)["totals"]["cost_usd"] == checked["cost_usd"] == pytest.approx(usd)


@pytest.mark.parametrize(
    ("name", "harness", "place"),
    [
        ("claude", "claude", ".claude/projects/p/{}.jsonl"),
        ("codex", "codex", ".codex/sessions/2026/12/25/rollout-{}.jsonl"),
        ("gemini", "gemini", ".gemini/tmp/p/chats/{}.jsonl"),
        ("kimi-code", "kimi", ".kimi-code/sessions/wd_p_0/{}/agents/main/wire.jsonl"),
        ("kimi-wire", "kimi", ".kimi/sessions/0/{}/wire.jsonl"),
    ],
)
def test_each_agent_s_recorded_transcript_and_a_copy_of_it(name, harness, place, guard):
    for copy in "ab":
        (path := Path.home() / place.format(copy)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(FRAMES / f"{name}-transcript.jsonl", path)
    if name == "gemini":
        (path.parents[1] / ".project_root").write_text("/workspace")
    once = json.loads(guard("check", "--json", path).out)["usage"]
    (row,) = stats(guard, "--all")["by_harness"]
    assert row["harness"] == harness and row["input_tokens"] > 0
    assert all(row[field] == once[field] for field in once if field.endswith("_tokens"))


@pytest.mark.parametrize("model", ["claude-sonnet-4-5", "gemini-2.5-pro", "gpt-5"])
@pytest.mark.parametrize("cached", [0, 198_800, 198_801, 500_000])
def test_cached_rates_give_each_request_s_own_price(model, cached):
    usage = Usage(1000, 50, cached, 200, model, hour_cache_tokens=120)
    assert price_of(usage, {}) == pytest.approx(estimate(usage, model))


def test_an_hour_s_cache_costs_more(guard):
    usage = {"cache_creation_input_tokens": 100_000, "cache_creation": {"ephemeral_1h_input_tokens": 100_000}}
    Claude().write("assistant", {"id": "m", "model": "claude-opus-4-5", "usage": usage})
    assert stats(guard)["totals"]["cost_usd"] == 1.0


@pytest.mark.parametrize(
    ("model", "requests", "is_a_guess", "cost"),
    [
        ("claude-unlisted", 2, False, 0.5),
        ("claude-unlisted", 1, False, 0.25),
        ("claude-unlisted", 3, False, None),
        ("claude-unlisted", 2, True, None),
        ("claude-sonnet-4-5", 2, False, 0.00201),
    ],
)
def test_a_model_with_no_price_costs_what_its_transcript_says(guard, model, requests, is_a_guess, cost):
    session = Claude()
    session.model = model
    session.work(requests)
    bill = {"inputTokens": 20, "outputTokens": 40, "cacheReadInputTokens": 2000, "cacheCreationInputTokens": 200}
    for usd in (0.1, 0.5):
        by_model = {f"{model}[1m]": bill | {"costUSD": usd}}
        session.write("cost-state", {}, modelUsage=by_model, hasUnknownModelCost=is_a_guess)

    assert stats(guard)["totals"]["cost_usd"] == cost
    assert (f'prices."{model}"' in guard("stats").out) == (cost is None)
