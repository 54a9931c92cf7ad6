"""Git patches in the pieces that the page shows, and of a size that a browser can take."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from guardrun.drivers.common.shapes import Json
from guardrun.reports.plain import one_line, printable

MAX_ALL_CALLS = 2_000_000  # Bytes of patch, shared between the calls.
_MOST_A_CALL, _LEAST_A_CALL = 100_000, 2000
_LINE_KINDS = {"+": "added", "-": "removed", " ": ""}
_TELLING_HEADERS = ("new file", "deleted file", "new mode", "rename ", "GIT binary", "Binary ")


class FileDiff(NamedTuple):
    name: str
    lines: list[str]


def kind_of(line: str) -> str:
    return _LINE_KINDS.get(line[:1], "hunk")


def files_in(patch: bytes) -> list[FileDiff]:
    files: list[FileDiff] = []
    in_hunk = False
    for line in printable(patch.decode(errors="replace")).removesuffix("\n").split("\n"):
        if line.startswith("diff --git "):
            files.append(FileDiff(_name_in(line), []))
            in_hunk = False
        elif files:
            in_hunk = in_hunk or line.startswith("@@")
            if in_hunk or line.startswith(_TELLING_HEADERS):
                files[-1].lines.append(line)
    return files


def of_calls(patches: Mapping[int, bytes], shown: Collection[int]) -> dict[int, Json]:
    """The diff of each call that is shown. A short one leaves its share of the room to those after it."""
    indexes, room = [index for index in sorted(patches) if index in shown], MAX_ALL_CALLS
    diffs = {}
    for done, index in enumerate(indexes):
        share = min(max(room // (len(indexes) - done), _LEAST_A_CALL), _MOST_A_CALL, room)
        if patch := patches[index]:
            diffs[index] = _of_call(patch, share)
            room -= min(len(patch), share)
    return diffs


def _of_call(patch: bytes, limit: int) -> Json:
    is_cut = len(patch) > limit
    kept = patch[: patch.rfind(b"\n", 0, limit) + 1] if is_cut else patch
    preamble = (b"\n" + kept).partition(b"\ndiff --git ")[0].decode(errors="replace")
    left_out = [one_line(line[2:], 400) for line in preamble.split("\n") if line.startswith("# ")]
    return {"files": files_in(kept), "left_out": left_out, "is_cut": is_cut}


def _name_in(header: str) -> str:
    if quoted := re.search(r' "b/(.*)"$', header):  # As git spells a name that is not plain ASCII.
        raw = quoted[1].encode().decode("unicode_escape", "replace").encode("latin-1", "replace")
        return one_line(raw.decode(errors="replace"), 4096)
    return header.rpartition(" b/")[2].removeprefix("diff --git ")
