"""Merging the results of shards, and showing a result."""

import json
import shutil
from pathlib import Path

import pytest

from guardrun.reports.render import batch, batch_page
from guardrun.supervisor import notify
from tests.support.agents import CHECKOUT

STORED = CHECKOUT / "tests/formats/batches/1"
HOSTILE = "<img src=x> a|b @team [x](http://x) \x1b[2J\n::error::x"


def stored(shard=2):
    return json.loads((STORED / f"shard-{shard}/batch.json").read_text())


@pytest.mark.parametrize(
    ("change", "given", "said"),
    [
        ({}, ["one"], "no result of shard 2/2"),
        ({}, ["one", "two", "two/batch.json"], "shard 2/2 is given more than once"),
        ({}, ["one", "nowhere"], "cannot read nowhere"),
        ({"fingerprint": "other"}, ["one", "two"], "are not shards of one batch"),
        ({"shard": {"number": 2, "of": 3}}, ["one", "two"], "are not shards of one batch"),
        ({"status": "running"}, ["one", "two"], "is still running, or was killed"),
        ({"shard": None}, ["one", "two"], "is merged already"),
        ({"schema_version": 2}, ["one", "two"], "Upgrade guard"),
        ({"tasks": [{"id": "a"}]}, ["one", "two"], "is not the result of a batch"),
        ({"tasks": []}, ["one", "two"], "does not list every task of shard 2/2"),
        ({"duration_s": float("inf")}, ["one", "two"], "is not the result of a batch"),
        ({}, ["one", "two", "--out=one"], "is in the way"),
    ],
)
def test_a_merge_of_anything_but_each_shard_once_is_refused(guard, change, given, said):
    shutil.copytree(STORED / "shard-1", "one")
    Path("two").mkdir()
    Path("two/batch.json").write_text(json.dumps(stored() | change))
    code, _, err = guard("batch-merge", "--out=merged", *given)
    assert (code, said in err, Path("merged").exists()) == (64, True, False), err


def test_a_merge_replaces_an_earlier_one(guard):
    assert [guard("batch-merge", *STORED.glob("shard-*"), "--out=merged").code for _ in range(2)] == [1, 1]


def test_an_agents_words_stay_text():
    result = stored()
    result["tasks"][0]["detail"] = HOSTILE
    row = batch.job_summary(result).splitlines()[-1]
    assert row.endswith("| `<img` `src=x>` `a¦b` `@team` `[x](http://x`) `::error::x` |") and row.count("|") == 7
    assert "<img" not in batch_page.html(result)
    assert batch.table(result, 0, coloured=False)[1].endswith("<img src=x> a|b @team [x](http://x) ::error::x")
    assert "@team" not in notify.payload(notify.Notice("batch", "failed", batch.notice(result)))["content"]


@pytest.mark.parametrize("width", [50, 80, 120])
def test_the_table_fits_the_terminal_and_loses_no_word(width):
    result = stored()
    result["tasks"][0]["detail"] = "word " * 60
    lines = batch.table(result, width, coloured=False)
    assert max(map(len, lines)) <= width and " ".join(lines).count("word") == 60


def test_the_summary_of_a_huge_batch_is_one_that_github_takes():
    result = stored()
    result["tasks"] = [result["tasks"][0] | {"detail": "x" * 500}] * 5000
    summary = batch.job_summary(result)
    assert len(summary.encode()) < 2**20 and "batch.json has the other" in summary


@pytest.mark.parametrize(("known", "shown"), [(0, "unknown"), (2, "over $2.00")])
def test_an_unknown_cost_is_shown_as_that(known, shown):
    assert batch.cost({"cost_usd": None, "known_cost_usd": known}) == shown
