"""guard's hooks in one agent's configuration. Changes are made in memory, and reach the disk only with `save`."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Mapping
from pathlib import Path

from guardrun.drivers.common.dialect import Site
from guardrun.drivers.common.shapes import Json
from guardrun.reports.endings import UsageError
from guardrun.supervisor.config import paths as config_paths
from guardrun.supervisor.hooks.install import mcp_entry, trust
from guardrun.supervisor.hooks.install.configfile import ConfigFile
from guardrun.supervisor.hooks.install.layouts import Hook, layout_of


def handlers_for(site: Site, version: str | None, command: str) -> dict[str, Json]:
    """The hooks to register, by event. If the version is unknown, those that every version with hooks has."""
    numbers = tuple(map(int, re.findall(r"\d+", version))) if version else min(site.events.values())
    return {event: site.handler(event, command) for event, since in site.events.items() if numbers >= since}


class Installation:
    def __init__(self, site: Site, env: Mapping[str, str], project: Path | None = None) -> None:
        home, state = Path(site.home(env)).absolute(), config_paths.state_folder(env)
        self.site = site
        self.file = ConfigFile((project / site.home_folder if project else home) / site.file_name, state)
        self._settings = ConfigFile(home / site.settings_name, state) if site.settings_name else self.file
        servers = Path(site.mcp_file(env, str(project) if project else None)).absolute()
        self._files = {file.path: file for file in (self._settings, self.file)}
        self._servers_path, self._state = servers, state
        self._layout = layout_of(site, site.file_name)
        self._trusted_path = os.path.join(os.path.realpath(self.file.path.parent), site.file_name)

    @property
    def changed_files(self) -> list[ConfigFile]:
        return [file for file in self._files.values() if file.is_changed]

    def hooks(self) -> list[Hook]:
        with self.file.understood():
            return self._layout.hooks(self.file.text or "")

    def handlers(self) -> dict[str, Json]:
        """guard's own registered hooks, by event."""
        return {hook.event: hook.handler for hook in self.hooks() if hook.is_guards}

    def is_trusted(self) -> bool:
        hashes = trust.needed(self.site, self._trusted_path, self.hooks())
        with self._settings.understood():
            return not hashes or trust.is_granted(self._settings.text or "", hashes)

    def switched_off(self) -> str | None:
        with self._settings.understood():
            settings = layout_of(self.site, self._settings.path.name).parse(self._settings.text or "")
        setting = self.site.switched_off(settings)
        return setting and f"`{setting}` in {self._settings.path}"

    def install(self, handlers: Mapping[str, Json]) -> None:
        present = [hook for hook in self.hooks() if hook.is_guards]
        if len(present) == len(handlers) and self.handlers() == handlers and self.is_trusted():
            return
        self.uninstall()
        others = [hook.handler for hook in self.hooks()]
        with self.file.understood():
            self.file.text = self._layout.add(self.file.text or "", handlers)
            if [hook.handler for hook in self.hooks() if not hook.is_guards] != others or self.handlers() != handlers:
                raise ValueError("its hooks are written in a form that guard cannot add to")
        if hashes := trust.needed(self.site, self._trusted_path, self.hooks()):
            with self._settings.understood():
                self._settings.text = trust.grant(self._settings.text or "", hashes)

    def uninstall(self) -> None:
        before, handlers = self.hooks(), self.handlers()
        with self.file.understood():
            self.file.take_out(self._layout.remove_guards, lambda earlier: self._layout.add(earlier, handlers))
        if hashes := trust.needed(self.site, self._trusted_path, before):
            keys = (trust.needed(self.site, self._trusted_path, each, guards=False) for each in (before, self.hooks()))
            moved = dict(zip(*keys, strict=True))
            self.is_trusted()  # For its error, if the settings cannot be read.
            self._settings.take_out(
                lambda source: trust.revoke(source, hashes, moved), lambda earlier: trust.grant(earlier, hashes)
            )

    def register_mcp(self, entry: Json) -> None:
        if mcp_entry.registered(file := self._servers()) != entry:
            mcp_entry.register(file, entry)

    def unregister_mcp(self) -> None:
        """Take guard's MCP server out.

        Before the hooks go, since it came after them. A file that cannot be read holds no server that works.
        """
        with contextlib.suppress(UsageError):
            mcp_entry.unregister(self._servers())

    def _servers(self) -> ConfigFile:
        if self._servers_path not in self._files:
            self._files[self._servers_path] = ConfigFile(self._servers_path, self._state)
        return self._files[self._servers_path]

    def save(self) -> None:
        installed, files = bool(self.handlers()), self.changed_files
        if installed:
            for file in files:
                file.back_up()
        for file in files:
            file.save()
            file.drop_equal_backup()
