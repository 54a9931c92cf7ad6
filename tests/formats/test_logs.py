"""A replay passes old frames through today's driver, so each driver has a log that a release made on the real agent."""

import gzip
import json

import pytest

from guardrun.drivers import events
from guardrun.reports.log.records import fact_in, fact_record
from guardrun.supervisor import api
from tests.formats.releases import FIRST, each
from tests.support.rejudging import live_and_rejudged


def comparable(decisions):
    """A refusal may be worded better in a later release."""
    return [one._replace(message="") if one.detector == "approval" else one for one in decisions]


@each("log", "logs/*")
def test_a_released_log_rejudges_to_its_own_decisions(log):
    live, again = live_and_rejudged(log)

    assert comparable(again) == comparable(live)
    assert {"budget", "goal_anchor", "approval", "cycle", "gate"} <= {decision.detector for decision in live}
    assert api.check_recording(log)["unreadable_lines"] == 0


@pytest.mark.parametrize("tag", ["WorkspaceSeen", "PathsResolved", "BudgetSeen", "ContextReset", "Closing", "Prompted"])
@pytest.mark.parametrize("sample", sorted(FIRST.glob("logs/*")), ids=lambda path: path.name)
def test_a_changed_tag_would_be_noticed(sample, tag, tmp_path):
    log = gzip.decompress(sample.read_bytes())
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
