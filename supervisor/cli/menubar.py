"""`guard menubar`: a plugin for xbar and SwiftBar."""

from __future__ import annotations

import contextlib
import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from guardrun.drivers.common.shapes import Json
from guardrun.reports.endings import UsageError
from guardrun.reports.folders import write_atomically
from guardrun.reports.plain import one_line
from guardrun.reports.render.summary import gist
from guardrun.supervisor.cli.budget import current_windows
from guardrun.supervisor.cli.stored import local_time, stored
from guardrun.supervisor.dashboard.wording import budget_line
from guardrun.supervisor.hooks.install.command import guard_executable
from guardrun.supervisor.state import statistics

_PLUGIN = "guard.1m.sh"  # The name tells the host how often to run it.
_MARK = "# <xbar.title>guard</xbar.title>"
_COLOURS = {"warn": " color=orange", "reserve": " color=red"}
_PASSED_ON = ("GUARD_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME")  # A menu bar has none of the shell's variables.


def menubar(
    install: Annotated[bool, typer.Option("--install", help="Install a plugin that shows this menu.")] = False,
    folder: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The plugin folder. The default is SwiftBar's, or else xbar's.")
    ] = None,
) -> None:
    """Print the budget windows and the latest block as an xbar or SwiftBar menu."""
    if folder and not install:
        raise UsageError("--folder says where to install. Add --install.")
    if install:
        print(f"Installed {_install((folder or _plugin_folder()).expanduser())}. Refresh xbar or SwiftBar to see it.")
        return
    try:
        windows = current_windows()
        with stored() as db:
            blocks = statistics.interventions(db, actions=statistics.REFUSING, limit=1)
    except UsageError as error:
        print(_item("guard !", "reserve"), "---", _item(str(error)), sep="\n")  # Nobody sees a plugin's stderr.
        return
    print(*_menu(windows, blocks), sep="\n")


def _menu(windows: list[Json], blocks: list[Json]) -> list[str]:
    known = [row for row in windows if row["used_percent"] is not None]
    fullest = max(known, key=lambda row: row["used_percent"], default=None)
    lines = [_item(f"guard {fullest['used_percent']:.0f}%", fullest["state"]) if fullest else "guard", "---"]
    lines += [_item(budget_line(row), row["state"]) for row in windows] or ["No requests counted yet"]
    lines.append("---")
    for block in blocks:
        action = block["action"] if block["enforced"] else f"{block['action']} (observed)"
        lines.append(_item(f"Latest {action}: {block['detector']}, {block['harness']}, {local_time(block['at'])}"))
        lines.append(_item(gist(block, 100)))
        lines.append(_item(f"If it was wrong: guard feedback fp {block['id']}"))
    return lines if blocks else [*lines, "No blocks yet"]


def _item(words: str, state: str | None = None) -> str:
    """One line of the menu, with its words made harmless.

    After a `|` come settings, which can name a command to run, and a leading `--` makes a submenu.
    """
    plain = one_line(words, 300).replace("|", "¦").lstrip("-~ ")
    return f"{plain} | emojize=false symbolize=false{_COLOURS.get(state or '', '')}"


def _plugin_folder() -> Path:
    import plistlib

    with contextlib.suppress(Exception):  # plistlib has no one error for a bad file.
        preferences = Path.home() / "Library/Preferences/com.ameba.SwiftBar.plist"
        return Path(plistlib.loads(preferences.read_bytes())["PluginDirectory"])
    return Path.home() / "Library/Application Support/xbar/plugins"


def _install(folder: Path) -> Path:
    path = folder / _PLUGIN
    exports = [
        f"export {name}={shlex.quote(os.path.abspath(os.path.expanduser(os.environ[name])))}"
        for name in _PASSED_ON
        if os.environ.get(name)
    ]
    script = ["#!/bin/sh", _MARK, *exports, f"exec {shlex.quote(guard_executable())} menubar", ""]
    try:
        if path.exists() and _MARK.encode() not in path.read_bytes():
            raise UsageError(f"{path} is not guard's plugin. Move it away, or choose another --folder.")
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(path, os.fsencode("\n".join(script)))
        path.chmod(0o700)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}. Choose another --folder.") from None
    return path
