"""`--output-schema`: the user's JSON Schema, and the value in an answer that fits it."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from guardrun.drivers.common.framing import repaired
from guardrun.drivers.common.shapes import obj
from guardrun.reports.endings import UsageError
from guardrun.reports.plain import one_line
from guardrun.supervisor.config.textfile import read_text
from guardrun.supervisor.live.limits.cpu import time_limit

_MAX_FILE = 2**18
_SECONDS = 4  # A `pattern` can spin for ever, and signals wait meanwhile.
_FAULTS_SHOWN, _MAX_CANDIDATES = 5, 50


class Misfit(Exception):
    """The message says why, to the model and to the user."""


class _Found(NamedTuple):
    size: int
    value: Any
    stands_alone: bool  # On lines of its own.


class AnswerSchema:
    def __init__(self, path: Path) -> None:
        """Raises UsageError."""
        from jsonschema import Draft202012Validator, SchemaError, validators  # Slow to import.
        from referencing import Registry

        content, name = read_text(path, _MAX_FILE, "--output-schema"), f"--output-schema {path}"
        try:
            self._schema = json.loads(content)
            if not isinstance(self._schema, dict):
                raise UsageError(f'{name} is not a JSON Schema. Write an object, such as {{"type": "object"}}.')
            kind = validators.validator_for({"$schema": str(self._schema.get("$schema"))}, Draft202012Validator)
            kind.check_schema(self._schema)
            _check_references(self._schema, kind.check_schema, name)
        except json.JSONDecodeError as error:
            raise UsageError(f"{name}, line {error.lineno}: this is not JSON ({error.msg}). Correct it.") from None
        except SchemaError as error:
            fault = f"at {error.json_path}, {one_line(error.message)}"
            raise UsageError(f"{name} is not a valid JSON Schema: {fault}. Correct it.") from None
        except UsageError:
            raise
        except (ValueError, re.error) as error:  # Such as an `$id` that is no address.
            raise UsageError(f"{name} is not a valid JSON Schema: {one_line(str(error))}. Correct it.") from None
        except RecursionError:
            raise UsageError(f"{name} is nested too deeply. Simplify it.") from None
        self._validator = kind(self._schema, registry=Registry())  # With an empty registry, nothing is fetched.

    @property
    def instruction(self) -> str:
        schema = json.dumps(self._schema, ensure_ascii=False)
        return f"A program reads your final answer. Give it as one JSON value that fits this JSON Schema:\n\n{schema}"

    def value_in(self, answer: str) -> Any:
        """The last JSON value in the answer that fits, with or without a fence or prose round it. Raises Misfit."""
        try:
            with time_limit(_SECONDS):
                return self._fitting(answer)
        except (TimeoutError, RecursionError, OverflowError):
            raise Misfit("it is too large or too deeply nested to be checked") from None

    def _fitting(self, answer: str) -> Any:
        misfits: list[tuple[int, str]] = []
        found = list(islice(_values_in(answer), _MAX_CANDIDATES))
        # Prose may mention a value, such as `[]`, which must never pass for the answer.
        candidates = [each for each in found if each.stands_alone] or found
        largest = max((each.size for each in candidates), default=0)
        for size, value, _ in reversed([each for each in candidates if each.size >= largest / 2]):
            errors = list(islice(self._validator.iter_errors(value), _FAULTS_SHOWN))
            if not errors and repaired(value) != value:
                raise Misfit("it has a number that is too large, a broken character or too deep a nesting")
            if not errors:
                return value
            misfits.append((size, "; ".join(f"at {error.json_path}, {_clipped(error.message)}" for error in errors)))
        raise Misfit(max(misfits)[1] if misfits else "it holds no complete JSON value")


def _values_in(answer: str) -> Iterator[_Found]:
    """A part of a value is none, even where the whole is broken."""
    decoder = json.JSONDecoder(parse_constant=_finite, parse_float=_finite)
    alone = re.sub(r"^```\w*\n|\n```$", "", answer.strip()).strip()
    try:
        yield _Found(len(alone), decoder.decode(alone), stands_alone=True)
        return
    except ValueError:
        pass
    opening, place = re.compile(r"(?m)(?:^|(?<=[^\"][:.!] )|(?<=`)|(?<=[a-z] ))[{\[]"), 0
    while found := opening.search(answer, place):
        try:
            value, place = decoder.raw_decode(answer, found.start())
        except json.JSONDecodeError as error:
            paragraph_end = re.compile(r"\n\s*\n|```|$").search(answer, error.pos)
            is_broken_json = error.pos > found.end() + 1
            place = paragraph_end.end() if is_broken_json and paragraph_end else found.end()
        except ValueError:
            return
        else:
            starts_line = answer[found.start() - 1 : found.start()] in ("", "\n")
            ends_line = not answer[place : place + 80].partition("\n")[0].strip("` .")
            is_introduced = answer[: found.start()].endswith((": ", ": `"))
            if (ends_line and (starts_line or is_introduced)) or (value and isinstance(value, dict)):
                yield _Found(place - found.start(), value, stands_alone=starts_line and ends_line)


def _finite(number: str) -> float:
    if not math.isfinite(value := float(number)):
        raise ValueError(number)
    return value


def _clipped(message: str) -> str:
    """It starts with the value, which may be long, and ends with what is wrong."""
    return one_line(message if len(message) <= 200 else f"{message[:60]} ... {message[-130:]}")


def _check_references(schema: dict[str, Any], check: Callable[[Any], None], name: str) -> None:
    """They may lead under a key that the draft does not know, such as `components`, where nothing else looks."""
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012, specification_with

    draft = specification_with(str(schema.get("$schema")), default=DRAFT202012)
    root = draft.create_resource(schema)
    waiting, seen = [(root, Registry().resolver_with_root(root))], {id(schema)}
    while waiting:
        resource, resolver = waiting.pop()
        waiting += [(each, resolver.in_subresource(each)) for each in resource.subresources()]
        if not isinstance(resource.contents, dict):
            continue
        for pattern in obj(resource.contents.get("patternProperties")):
            re.compile(pattern)  # The oldest drafts do not check these.
        for keyword in sorted(resource.contents.keys() & {"$ref", "$dynamicRef"}):
            reference = str(resource.contents[keyword])
            subject = f"{name}: the {keyword} {reference!r}"
            try:
                target = resolver.lookup(reference)
            except (Unresolvable, ValueError, TypeError):
                raise UsageError(f"{subject} is not in this file. Put it under $defs.") from None
            if id(target.contents) not in seen:
                _check_target(target.contents, check, subject)
                seen.add(id(target.contents))
                waiting.append((draft.create_resource(target.contents), target.resolver))


def _check_target(target: object, check: Callable[[Any], None], subject: str) -> None:
    from jsonschema import SchemaError

    try:
        check(target)
    except SchemaError as error:
        raise UsageError(f"{subject} is no valid JSON Schema: {one_line(error.message)}. Correct it.") from None
