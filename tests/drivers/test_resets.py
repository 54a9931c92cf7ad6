from datetime import UTC, datetime

import pytest

from guardrun.drivers.common.resets import reset_time

NOW = datetime(2026, 12, 25, 14, 0, 30)  # Local.


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("You've hit your usage limit. Try again at 3:57 PM.", datetime(2026, 12, 25, 15, 57)),
        ("Try again at 12:05 AM.", datetime(2026, 12, 26, 0, 5)),
        ("Try again at 2:00 PM.", datetime(2026, 12, 25, 14, 0)),
        ("Upgrade, or try again at Jan 2nd, 2027 3:57 AM.", datetime(2027, 1, 2, 3, 57)),
        ("You've hit your limit · resets Jan 3, 9am (Asia/Tokyo)", datetime(2027, 1, 3, tzinfo=UTC)),
        ("You will regain access on 2027-01-01 at 00:00 UTC.", datetime(2027, 1, 1, tzinfo=UTC)),
        ("Your quota will reset after 2h3m4s.", datetime(2026, 12, 25, 16, 3, 34)),
        ("Try again in 2 days 5 minutes.", datetime(2026, 12, 27, 14, 5, 30)),
        ("Try again later.", None),
        ("Try again at Feb 31st, 2027 3:57 AM.", None),
        ("It resets 3am (Nowhere/Land)", None),
    ],
)
def test_reset_time(message, expected):
    assert reset_time(message, NOW.timestamp()) == (expected and expected.timestamp())
