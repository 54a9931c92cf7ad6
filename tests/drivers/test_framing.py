import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guardrun.drivers.base import UNREADABLE
from guardrun.drivers.common.framing import Framer, encode, parse
from tests.support.recorded import quick_and_seeded

STREAM = '{"a":"é😀\u2028"}\r\n\nplain text\n{"half":"\\ud83d"}\n[]\n'.encode() + b'{"bad":"\xff"}\n{"cut":'


def frames_from(chunks, limit=1000):
    framer = Framer(limit)
    return [frame for chunk in chunks for frame in framer.feed(chunk)] + framer.finish()


def test_every_line_is_repaired_or_marked():
    assert frames_from([STREAM]) == [
        {"a": "é😀\u2028"},
        {UNREADABLE: "not JSON", "head": "plain text"},
        {"half": "\ufffd"},
        {UNREADABLE: "not an object", "head": "[]"},
        {"bad": "\ufffd"},
        {UNREADABLE: "not JSON", "head": '{"cut":'},
    ]


def test_no_cut_changes_the_frames():
    for cut in range(len(STREAM)):
        assert frames_from([STREAM[:cut], STREAM[cut:]]) == frames_from([STREAM])


@quick_and_seeded
@given(st.lists(st.binary(max_size=3000) | st.sampled_from([b"\n", b"{}", b'{"a":1}', b"[" * 3000]), max_size=20))
def test_any_bytes_in_any_pieces_give_the_same_frames(pieces):
    whole = frames_from([b"".join(pieces)], limit=2500)
    assert frames_from(pieces, limit=2500) == whole
    assert all(json.loads(encode(frame)) == frame for frame in whole)


def test_a_line_past_the_limit_costs_only_itself():
    chunks = [b'{"id":"r1","big":"', *[b"x" * 999] * 50, b'"}\n{"next":1}\n']
    too_long, following = frames_from(chunks, limit=3000)
    assert too_long == {UNREADABLE: "too long", "head": '{"id":"r1","big":"'}
    assert following == {"next": 1}


@pytest.mark.parametrize("depth", [300, 1500, 100_000])
def test_deep_nesting_can_always_be_written_back(depth):
    frame = parse(b'{"id":1,"deep":' + b"[" * depth + b"]" * depth + b"}")
    assert json.loads(encode(frame)).keys() in ({"id", "deep"}, {UNREADABLE, "head"})


def test_values_that_orjson_refuses():
    assert parse(b'\xef\xbb\xbf{"n":NaN,"big":123456789012345678901234567890,"ok":1}') == {
        "n": None,
        "big": None,
        "ok": 1,
    }
