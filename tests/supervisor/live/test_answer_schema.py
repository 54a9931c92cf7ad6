"""Reading `--output-schema`, and finding the value in an answer."""

import json

import pytest

from guardrun.reports.endings import UsageError
from guardrun.supervisor.live.verify.answer_schema import AnswerSchema, Misfit

SCHEMA = {
    "type": "object",
    "required": ["ok"],
    "properties": {"ok": {"$ref": "#/$defs/flag"}},
    "$defs": {"flag": {"type": "boolean"}},
}


@pytest.fixture
def schema_of(tmp_path):
    def load(content, encoding="utf-8"):
        (tmp_path / "schema.json").write_text(content if isinstance(content, str) else json.dumps(content), encoding)
        return AnswerSchema(tmp_path / "schema.json")

    return load


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "answer",
    [
        '{"ok": true}',
        '```json\n{\n  "ok": true\n}\n```',
        'See [the docs](x) and {this}.\n\n```\n{"ok": true}\n```\nThat is all [1].',
        'The result: {"ok": true}',
        'First I thought {"ok": false}, but it is `{"ok": true}`.',
    ],
)
def test_the_value_is_found(schema_of, answer, encoding):
    assert schema_of(json.dumps(SCHEMA, indent=1).replace("\n", "\r\n"), encoding).value_in(answer) == {"ok": True}


@pytest.mark.parametrize(
    ("answer", "why"),
    [
        ("It is fine.", "no complete JSON"),
        ('{"ok": "yes"}', r"at \$.ok, 'yes' is not of type 'boolean'"),
        ('{"inner": {"ok": true}}', "'ok' is a required property"),
        ('{"all": [\n{"ok": true},\n{"ok": tru', "no complete JSON"),
        ('{"ok": true, "n": NaN}', "no complete JSON"),
        ('{"ok": true, "n": 99999999999999999999}', "too large"),
        pytest.param("[" * 100_000, "deeply nested", id="deep"),
    ],
)
def test_a_misfit_says_why(schema_of, answer, why):
    with pytest.raises(Misfit, match=why):
        schema_of(SCHEMA).value_in(answer)


def test_references_may_lead_anywhere_in_the_file_and_round_in_a_circle(schema_of):
    node = {"type": "array", "items": {"$ref": "#/$defs/node"}}
    tree = schema_of({"$schema": "http://json-schema.org/draft-07/schema#", **node, "$defs": {"node": node}})

    assert tree.value_in("[[[]], []]") == [[[]], []]
    with pytest.raises(Misfit, match="1 is not of type 'array'"):
        tree.value_in("[[1]]")


def test_a_number_that_no_float_holds_is_a_misfit(schema_of):
    with pytest.raises(Misfit, match="too large"):
        schema_of({"multipleOf": 0.1}).value_in("9" * 400)


def test_a_value_that_prose_mentions_is_not_the_answer(schema_of):
    findings = schema_of({"type": "array", "items": {"type": "object"}})

    assert findings.value_in('```json\n[{"file": "a"}]\n```\nWith none I would give `[]`') == [{"file": "a"}]
    assert findings.value_in("I found nothing: []") == []
    for answer in ('```json\n["a.py", "b.py"]\n```\nOtherwise:\n[]', "The default `[]` is shared.", "It is `[]`."):
        with pytest.raises(Misfit):
            findings.value_in(answer)


@pytest.mark.parametrize(
    ("content", "why"),
    [
        ("", "line 1: this is not JSON"),
        ("[]", "not a JSON Schema"),
        ('{"type": "objekt"}', r"at \$.type"),
        ('{"items": {"$ref": "other.json"}}', "'other.json' is not in this file"),
        ('{"$ref": "#/$defs/gone"}', "is not in this file"),
        ('{"items": {"$dynamicRef": "#gone"}}', "'#gone' is not in this file"),
        ('{"items": {"$ref": "#", "$dynamicRef": "#gone"}}', "'#gone' is not in this file"),
        ('{"$schema": "http://json-schema.org/draft-04/schema#", "patternProperties": {"(": {}}}', "not a valid"),
        ('{"$ref": "#/components/a", "components": {"a": {"$ref": "#/gone"}}}', r"^\S+ \S+ the \$ref '#/gone' is not"),
        ('{"$ref": "#/components/a", "components": {"a": {"required": true}}}', "True is not of type 'array'"),
        ('{"type": "object", "$ref": "#/type"}', "'#/type' is no valid JSON Schema"),
        ('{"type": "object", "$ref": "#/type/a"}', "'#/type/a' is not in this file"),
        ('{"$schema": "http://["}', "not a valid JSON Schema: Invalid IPv6 URL"),
        pytest.param(" " * 2**19, "over the limit", id="large"),
    ],
)
def test_a_bad_schema_is_the_users_to_correct(schema_of, content, why):
    with pytest.raises(UsageError, match=why):
        schema_of(content)
