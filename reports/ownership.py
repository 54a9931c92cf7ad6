"""Telling a file that guard wrote, in any release, from a user's file of the same name. In doubt it is the user's."""

from __future__ import annotations

import codecs
import json
import os
import re
import stat
from pathlib import Path

from guardrun.drivers.common.shapes import Json, obj, text

CHECKPOINT_MARK = "<!-- guard checkpoint 1 -->"
SUMMARY_MARK = "<!-- guard summary 1 -->"
_LOG_START = b'{"type":"header","format":"guard-events",'
_REPORT_KEYS = {"schema_version", "run_id", "end_reason", "harness", "interventions"}
_LONGEST_REPORT = 2**26
_LONGEST_PREAMBLE = 2**20  # Of a patch, before its first file.


def own_report(path: Path) -> Json:
    """The report at that path, or {} if it is not guard's."""
    try:
        report = obj(json.loads(_start_of(path, _LONGEST_REPORT)))
    except (ValueError, RecursionError):
        return {}
    return report if report.keys() >= _REPORT_KEYS else {}


def is_own_log(path: Path) -> bool:
    if _start_of(path, len(_LOG_START)) == _LOG_START:
        return True
    try:
        found = path.lstat()
    except OSError:
        return False
    return found.st_size == 0 and found.st_mode == stat.S_IFREG | 0o600  # As a full disk leaves it.


def is_own_checkpoint(path: Path) -> bool:
    return _start_of(path, 100).removeprefix(codecs.BOM_UTF8).startswith(CHECKPOINT_MARK.encode())


def is_own_summary(path: Path) -> bool:
    return _start_of(path, 100).startswith(SUMMARY_MARK.encode())


def is_patch_of(path: Path, report: Json) -> bool:
    """A patch bears no mark, so it is known by starting with a file that the report lists as changed."""
    header = re.search(rb'(?m)^diff --git .*/(.+?)("?)$', _start_of(path, _LONGEST_PREAMBLE))
    changed = report.get("changed_files")
    if not header or not isinstance(changed, list):
        return False
    name = header[1].decode("unicode_escape", "replace").encode("latin-1", "replace") if header[2] else header[1]
    # Folders are left aside, as a patch counts them from the repository's root and a report from the workspace.
    return _in_ascii(os.fsdecode(name)) in {_in_ascii(text(each).rpartition("/")[2]) for each in changed}


def _in_ascii(name: str) -> str:
    """A name that is not UTF-8 has been repaired in the report."""
    return re.sub(r"[^ ->@-~]+", "?", name)


def _start_of(path: Path, size: int) -> bytes:
    """Empty unless it is a plain file. guard writes no links, and a pipe would block."""
    try:
        if not stat.S_ISREG((found := path.lstat()).st_mode):
            return b""
        with open(path, "rb") as file:
            return file.read(min(size, found.st_size))
    except OSError:
        return b""
