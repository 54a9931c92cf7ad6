"""An agent's record of the hooks that it trusts. Keys are positions, so removing one hook renames those after it."""

from __future__ import annotations

import tomllib
from collections.abc import Mapping, Sequence

from guardrun.drivers.common.dialect import Site
from guardrun.drivers.common.shapes import Json, obj, text
from guardrun.supervisor.hooks.install import tomltext
from guardrun.supervisor.hooks.install.layouts import Hook


def needed(site: Site, file: str, hooks: Sequence[Hook], *, guards: bool = True) -> dict[str, str]:
    """The hash under each key, for guard's hooks or for all the others."""
    entries = (site.trust(file, *hook) for hook in hooks if hook.is_guards == guards)
    return dict(entry for entry in entries if entry)


def recorded(settings: Json) -> Json:
    return obj(obj(settings.get("hooks")).get("state"))


def is_granted(source: str, hashes: Mapping[str, str]) -> bool:
    state = recorded(tomllib.loads(source))
    entries = ((obj(state.get(key)), digest) for key, digest in hashes.items())
    return all(entry.get("trusted_hash") == digest and entry.get("enabled", True) for entry, digest in entries)


def grant(source: str, hashes: Mapping[str, str]) -> str:
    source = revoke(source, hashes, {})
    for key, digest in hashes.items():
        source = tomltext.add_table(source, _header(key), {"trusted_hash": digest})
    try:
        tomllib.loads(source)
    except tomllib.TOMLDecodeError:
        raise ValueError('its `hooks` are written inline. Write them as `[hooks.state."…"]` tables') from None
    return source


def revoke(source: str, hashes: Mapping[str, str], moved: Mapping[str, str]) -> str:
    """The text without its trust in these hashes. `moved` gives the new key of each other hook."""

    def rewrite(table: Json, written: str) -> str:
        header, _, body = written.partition("\n")
        key = text(next(iter(recorded(table)), "")) if recorded(tomllib.loads(f"{header}\n")) else ""
        if key in hashes:
            return ""
        if moved.get(key, key) == key:
            return written
        return _header(moved[key]) + header[header.rindex("]") + 1 :] + f"\n{body}"

    return tomltext.rewrite_tables(source, rewrite)


def _header(key: str) -> str:
    return f"[hooks.state.{tomltext.quoted(key)}]"
