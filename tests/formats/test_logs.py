"""A replay passes old frames through today's driver, so each driver has a log that a release made on the real agent."""

import gzip
import json

import pytest

from guardrun.drivers import events
from guardrun.reports.log.records import fact_in, fact_record
from guardrun.supervisor import api
from tests.support.rejudging import live_and_rejudged

RELEASED_DRIVERS = ("claude", "codex", "gemini", "kimi-code", "kimi-wire")
on_every_driver = pytest.mark.parametrize("program", RELEASED_DRIVERS)


def comparable(decisions):
    """A refusal may be worded better in a later release."""
    return [each._replace(message="") if each.detector == "approval" else each for each in decisions]


@on_every_driver
def test_a_released_log_rejudges_to_its_own_decisions(samples, program):
    log = samples / "logs" / f"{program}.jsonl.gz"
    live, again = live_and_rejudged(log)

    assert comparable(again) == comparable(live)
    assert {"budget", "goal_anchor", "approval", "cycle", "gate"} <= {decision.detector for decision in live}
    assert api.check_recording(log)["unreadable_lines"] == 0


@pytest.mark.parametrize("tag", ["WorkspaceSeen", "PathsResolved", "BudgetSeen", "ContextReset", "Closing", "Prompted"])
@on_every_driver
def test_a_changed_tag_would_be_noticed(samples, program, tag, tmp_path):
    log = gzip.decompress((samples / "logs" / f"{program}.jsonl.gz").read_bytes())
    renamed = tmp_path / "events.jsonl"
    renamed.write_bytes(log.replace(f'"fact":"{tag}"'.encode(), b'"fact":"Renamed"'))
    live, again = live_and_rejudged(renamed)

    assert comparable(again) != comparable(live)


@pytest.mark.parametrize(
    ("stored", "fact"),
    [
        ('{"fact": "WorkspaceSeen", "digest": null}', events.WorkspaceSeen(None)),
        ('{"fact": "PathsResolved", "paths": {"a": "/w/a"}}', events.PathsResolved({"a": "/w/a"})),
        ('{"fact": "BudgetSeen", "warning": "w", "shortage": "s"}', events.BudgetSeen(warning="w", shortage="s")),
        ('{"fact": "ModeSet", "mode": "docs", "locked": true}', events.ModeSet("docs", locked=True)),
        ('{"fact": "ContextReset"}', events.ContextReset()),
        ('{"fact": "HandedOver", "harness": "codex"}', events.HandedOver("codex")),
        ('{"fact": "Closing", "text": "Done."}', events.Closing("Done.")),
        ('{"fact": "Prompted", "text": "Do it."}', events.Prompted("Do it.")),
    ],
)
def test_each_fact_keeps_its_spelling(stored, fact):
    read = fact_in(json.loads(stored))

    assert (type(read), read) == (type(fact), fact)
    assert fact_record(fact) == json.loads(stored)
