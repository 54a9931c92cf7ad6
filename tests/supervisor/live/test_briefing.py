"""The briefing says what the settings hold the agent to, and stays short whatever they are."""

import pytest

from guardrun.reports.redaction.redactor import Redactor
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.live.briefing import briefing


def briefed(**values):
    return briefing(Settings.of(values), str)


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"approve": "edits"}, "edit the workspace"),
        ({"approve": "all"}, "run commands without asking"),
        ({"approve": "workspace"}, "except to $TMPDIR and caches. No sudo"),
        ({"confine": True, "writable": ("/srv/data",)}, "`/srv/data` and caches"),
        ({"allow": ("pytest *", "make")}, "matching `pytest *`, `make`."),
        ({"mode": "implement"}, "only to `src`, `lib`, `tests`, `test`."),
        ({"mode": "review"}, "write nothing"),
        ({"confine_writes": True}, "only in the workspace"),
        ({"protect": ("check.py",)}, "never change: `check.py`"),
        ({"protect": tuple("abcdefghijklmnopqrst")}, "`n` and 6 more"),
        ({"protect_tests": True}, "original tests"),
        ({"verify": "ruff check\npytest -q\n"}, "`ruff check\npytest -q`"),
        ({"max_steps": 20, "max_minutes": 0.5}, "20 model requests, 0.5 minutes."),
        ({"max_tokens": 50_000, "max_cost": 2.5, "max_memory": 900}, "50,000 tokens, $2.5, 900 MB"),
        ({"output_schema": "review.json"}, "after the JSON"),
    ],
)
def test_a_setting_is_named_only_where_it_is_set(values, words):
    assert words in briefed(**values) and words not in briefed()


@pytest.mark.parametrize("approve", ["none", "edits", "all"])
@pytest.mark.parametrize("item", ["a", "a b", "a " * 5000, "a\n" * 5000, "a" * 100_000, " ", "a\u2003" * 99], ids=len)
def test_it_is_under_250_words_whatever_the_settings(item, approve):
    many = (item,) * 500
    lists = {
        "confine": True,
        "writable": many,
        "allow": many,
        "protect": many,
        "mode": item,
        "modes": {item: {"writable": many, "strategy": item}},
    }
    caps = dict.fromkeys(("max_steps", "max_minutes", "max_tokens", "max_cost", "max_memory"), 10**12)
    text = briefed(approve=approve, verify=item, protect_tests=True, output_schema="s", **lists, **caps)

    assert len(text.split()) < 250 and len(text) < 2500
    assert text.endswith("GUARD-STATUS: blocked: what stops you")


def test_a_cut_leaves_no_part_of_a_secret():
    secret = "plover-" + "0123456789" * 9
    assert "plover" not in briefing(Settings(verify=f"{'a' * 380} {secret}"), Redactor({secret}).redact)
