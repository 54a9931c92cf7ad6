"""Which environment variables hold secrets, by their names or by their values."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping

from guardrun.reports.redaction import shapes
from guardrun.reports.redaction.private_keys import keys_in

_SECRET_NAME = (
    r"(?i)secret(?!ar)|passw(?:or)?d|passphrase|credential|(?:api|private|access|account)_?key|webhook|authorization"
    r"|token(?!s|iz)|(?:^|_)(?:key|keys|pass|pat|auth|creds|dsn|cookie|headers)(?:$|_)|._pwd$|^sshpass$"
)
# These say where a secret is kept or how it is used.
_ABOUT_A_SECRET = (
    r"(?i)_(?:file|path|dir|sock|env|name|type|mode|method|provider|helper|store|backend|limit|ttl|ms|timeout)$"
    r"|^GIT_CONFIG_KEY_"
)
_SWITCHES = ("", "0", "1", "true", "false", "yes", "no", "on", "off", "none", "null")
_DEEPEST = 8


def looks_secret(name: str, value: str) -> bool:
    return _is_secret_by_name(name, value) or any(_secrets_within(value))


def secrets_in(env: Mapping[str, str]) -> set[str]:
    """The values of secret-looking variables, and the secrets inside a URL, a connection string or JSON."""
    named = {value for name, value in env.items() if _is_secret_by_name(name, value)}
    return named | {secret for value in env.values() for secret in _secrets_within(value)}


def _is_secret_by_name(name: str, value: str) -> bool:
    if not re.search(_SECRET_NAME, name) or re.search(_ABOUT_A_SECRET, name):
        return False
    return value.strip().lower() not in _SWITCHES and not (value.startswith("/") and os.path.exists(value))


def _secrets_within(value: str, depth: int = 0) -> Iterator[str]:
    spans = [*shapes.tokens_in(value), *shapes.url_passwords_in(value), *shapes.named_secrets_in(value)]
    spans += [line for key in keys_in(value) for line in key]
    yield from (value[start:end] for start, end in spans)
    if ";" in value or " " in value:
        yield from _in_connection_string(value)
    if value.lstrip().startswith(("{", "[")):
        try:
            parsed = json.loads(value)
        except (ValueError, RecursionError):
            return
        yield from _in_json("", parsed, depth)


def _in_connection_string(value: str) -> Iterator[str]:
    """A variable is no program, so here a password counts even if it is a word or has spaces."""
    settings = value.split(";") if ";" in value else value.split()
    for name, _, secret in (setting.strip().partition("=") for setting in settings):
        if name.lower() in ("password", "pwd") and secret:
            yield secret.strip("\"'{}")


def _in_json(name: str, value: object, depth: int) -> Iterator[str]:
    if depth > _DEEPEST:
        return
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _in_json(re.sub(r"(?<=[a-z])(?=[A-Z])|[\-. ]", "_", key), item, depth + 1)
    elif isinstance(value, list):
        for item in value:
            yield from _in_json(name, item, depth + 1)
    elif isinstance(value, str | int):
        if name.lower() not in ("key", "keys") and _is_secret_by_name(name, str(value)):
            yield str(value)
        yield from _secrets_within(str(value), depth + 1)
