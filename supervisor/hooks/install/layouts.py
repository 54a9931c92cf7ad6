"""The two ways in which agents list hooks in a file: JSON groups under each event, and a flat TOML list."""

from __future__ import annotations

import tomllib
from collections.abc import Mapping
from typing import NamedTuple, Protocol

import tomlkit
from tomlkit.items import Array

from guardrun.drivers.common.dialect import Site
from guardrun.drivers.common.shapes import Json, obj, objs, text
from guardrun.supervisor.hooks.install import jsontext, tomltext
from guardrun.supervisor.hooks.install.command import is_hook_command


class Hook(NamedTuple):
    event: str
    position: tuple[int, int]  # Its group's place under the event, and its own in the group.
    handler: Json

    @property
    def is_guards(self) -> bool:
        return is_hook_command(self.handler.get("command"))


class Layout(Protocol):
    """How one kind of file lists hooks.

    Each method raises ValueError for a text that the agent could not use either.
    """

    def parse(self, source: str) -> Json: ...

    def hooks(self, source: str) -> list[Hook]: ...

    def add(self, source: str, handlers: Mapping[str, Json]) -> str: ...

    def remove_guards(self, source: str) -> str: ...


def layout_of(site: Site, file_name: str) -> Layout:
    return _Groups(site.allows_comments) if file_name.endswith(".json") else _List()


class _Groups:
    def __init__(self, comments: bool) -> None:
        self._comments = comments

    def parse(self, source: str) -> Json:
        settings = jsontext.loads(source, comments=self._comments) if source.strip() else {}
        if not isinstance(settings, dict) or not isinstance(settings.get("hooks", {}), dict):
            raise ValueError('it must be an object, and so must its "hooks"')
        return settings

    def hooks(self, source: str) -> list[Hook]:
        return [
            Hook(event, (at, place), obj(handler))
            for event, groups in self.parse(source).get("hooks", {}).items()
            for at, group in enumerate(_listed(groups))
            for place, handler in enumerate(_listed(obj(group).get("hooks")))
        ]

    def add(self, source: str, handlers: Mapping[str, Json]) -> str:
        source = source if source.strip() else "{}\n"
        present = self.parse(source).get("hooks")
        if present is None:
            return jsontext.add(source, [], {event: [{"hooks": [each]}] for event, each in handlers.items()}, "hooks")
        for event, handler in handlers.items():
            if event not in present:
                source = jsontext.add(source, ["hooks"], [{"hooks": [handler]}], event)
            elif isinstance(present[event], list):
                source = jsontext.add(source, ["hooks", event], {"hooks": [handler]})
            else:
                raise ValueError(f'"hooks.{event}" must be a list')
        return source

    def remove_guards(self, source: str) -> str:
        while hook := next((hook for hook in self.hooks(source) if hook.is_guards), None):
            events, (group, place) = self.parse(source)["hooks"], hook.position
            path: list[str | int] = ["hooks", hook.event, group, "hooks", place]
            # What held nothing else goes with it.
            for holder, depth in ((events[hook.event][group]["hooks"], 3), (events[hook.event], 2), (events, 1)):
                if len(holder) > 1:
                    break
                del path[depth:]
            source = jsontext.remove(source, path)
        return source


class _List:
    def parse(self, source: str) -> Json:
        return tomllib.loads(source)

    def hooks(self, source: str) -> list[Hook]:
        listed = self.parse(source).get("hooks", [])
        if not isinstance(listed, list):
            raise ValueError("`hooks` must be a list")
        return [Hook(text(handler.get("event")), (at, 0), handler) for at, handler in enumerate(objs(listed))]

    def add(self, source: str, handlers: Mapping[str, Json]) -> str:
        document = tomlkit.parse(source)
        if isinstance(inline := document.get("hooks"), Array):  # No `[[hooks]]` may follow a `hooks = []`.
            for handler in handlers.values():
                table = tomlkit.inline_table()
                table.update(handler)
                inline.add_line(table)
            inline.add_line(indent="")
            return _with_line_ends_of(source, document.as_string())
        for handler in handlers.values():
            source = tomltext.add_table(source, "[[hooks]]", handler)
        return source

    def remove_guards(self, source: str) -> str:
        guards = [hook.position[0] for hook in self.hooks(source) if hook.is_guards]
        document = tomlkit.parse(source)
        if guards and isinstance(inline := document.get("hooks"), Array):
            for index in reversed(guards):
                del inline[index]
            if not inline and "#" not in inline.as_string():
                inline.clear()
            return _with_line_ends_of(source, document.as_string())
        return tomltext.rewrite_tables(source, _unless_guards)


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else []


def _unless_guards(table: Json, written: str) -> str:
    return "" if any(is_hook_command(hook.get("command")) for hook in objs(table.get("hooks"))) else written


def _with_line_ends_of(source: str, edited: str) -> str:
    only_crlf = 0 < source.count("\r\n") == source.count("\n")
    return edited.replace("\r\n", "\n").replace("\n", "\r\n") if only_crlf else edited
