"""Bounded, redacted logs beside the database, which they must outlive: hook faults, probed payloads and the audit."""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections.abc import Mapping

from guardrun.drivers.common.shapes import Json, obj
from guardrun.reports.plain import one_line
from guardrun.reports.redaction.redactor import Redactor
from guardrun.reports.redaction.variables import secrets_in
from guardrun.supervisor.config.homes import state_home

FAULTS, PROBES, PROBE_SWITCH = "hook-faults.jsonl", "probe.jsonl", "probe.on"
AUDIT = "audit.jsonl"
VERSION = 1
_MAX_BYTES = {FAULTS: 2**18, PROBES: 2**23, AUDIT: 2**23}  # The part before is kept too, as `.old`.


def log_fault(env: Mapping[str, str], fault: BaseException | str) -> None:
    said = fault if isinstance(fault, str) else f"{type(fault).__name__.strip('_')}: {fault}"
    append(state_home(env), FAULTS, {"fault": one_line(Redactor(secrets_in(env)).redact(said), 600)})


def is_probing(env: Mapping[str, str]) -> bool:
    return os.path.exists(os.path.join(state_home(env), PROBE_SWITCH))


def log_probe(env: Mapping[str, str], harness: str | None, redacted_payload: Json) -> None:
    append(state_home(env), PROBES, {"harness": harness, "payload": redacted_payload})


def entries(env: Mapping[str, str], name: str) -> list[Json]:
    """A log's entries, oldest first."""
    found = []
    for suffix in (".old", ""):
        with contextlib.suppress(OSError), open(os.path.join(state_home(env), name + suffix), "rb") as log:
            for line in log:
                with contextlib.suppress(ValueError):
                    found.append(obj(json.loads(line)))
    return found


def clear(env: Mapping[str, str], name: str) -> None:
    for suffix in (".old", ""):
        with contextlib.suppress(FileNotFoundError):
            os.unlink(os.path.join(state_home(env), name + suffix))


def append(state: os.PathLike[str] | str, name: str, entry: Json) -> None:
    path = os.path.join(state, name)
    line = json.dumps({"version": VERSION, "at": round(time.time(), 3), **entry}) + "\n"
    with contextlib.suppress(OSError):
        os.makedirs(state, 0o700, exist_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab", buffering=0) as log:
            log.write(line.encode())
            if log.tell() > _MAX_BYTES[name]:
                os.replace(path, f"{path}.old")
