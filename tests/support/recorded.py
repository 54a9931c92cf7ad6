"""Frames recorded from the real CLIs, and ways to damage them."""

import copy
import json
from pathlib import Path

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

FRAMES = Path(__file__).parents[1] / "drivers" / "frames"

quick_and_seeded = settings(
    max_examples=60, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
any_json = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats(allow_nan=False) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=4,
)
WRONG_SHAPES = (None, True, -1, 1e300, "", "x", [], [None], [[]], [{}], {}, {"type": []})


def records(name):
    return [json.loads(line) for line in (FRAMES / f"{name}.jsonl").read_text().splitlines()]


def from_agent(name):
    return [record["frame"] for record in records(name) if record["dir"] == "out"]


def places(value, path=()):
    """The path of every value inside this one."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*path, key)
            yield from places(item, (*path, key))


def replaced(value, path, new):
    if not path:
        return new
    changed = copy.copy(value)
    changed[path[0]] = replaced(value[path[0]], path[1:], new)
    return changed


@st.composite
def mutated(draw, frames):
    """The frames with some values replaced, and some frames dropped, repeated or moved."""
    frames = list(frames)
    for _ in range(draw(st.integers(1, 8))):
        index = draw(st.integers(0, len(frames) - 1))
        path = draw(st.sampled_from(list(places(frames[index]))))
        frames[index] = replaced(frames[index], path, draw(any_json))
    for _ in range(draw(st.integers(0, 3))):
        frame = frames[draw(st.integers(0, len(frames) - 1))]
        frames[draw(st.integers(0, len(frames) - 1))] = frame
    return frames
