"""The published schema of report.json."""

from __future__ import annotations

import json

from jsonschema import Draft202012Validator

from guardrun.drivers.common.shapes import Json
from tests.support.agents import CHECKOUT

SCHEMA = json.loads((CHECKOUT / "docs" / "report.schema.json").read_text())
VALIDATOR = Draft202012Validator(SCHEMA)


def valid_report(document: str | bytes) -> Json:
    report = json.loads(document)
    VALIDATOR.validate(report)
    return report
