"""Telling people what happened: by webhook, and on the desktop. Hooks use it too, so it imports little.

Nothing here redacts: give it only text that has been.
"""

from __future__ import annotations

import json
import re
import sys
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from guardrun.drivers.common.shapes import Json, text
from guardrun.drivers.events import Decision
from guardrun.reports.plain import one_line, printable
from guardrun.reports.render import aftermath, summary

TIMEOUT_S = 3.0
MAX_TEXT = 2000  # Discord's limit, in UTF-16 units. Slack's is higher.
_HEADING_BEFORE_COMMANDS = 300  # Escaping for Slack can make it five times as long.


class Notice(NamedTuple):
    event: str  # block, stop or end
    kind: str  # The detector, or the end reason.
    text: str
    tool: str | None = None
    session: str | None = None


def of_decision(decision: Decision, session: str | None, place: str) -> Notice:
    words = f"guard in {place}: {summary.label(decision)} {summary.said(decision)}"
    return Notice(decision.action.value, decision.detector, words, decision.tool, session)


def of_ending(report: Json) -> Notice:
    heading, urgent = f"guard in {text(report.get('workspace'))}: {summary.verdict(report)}", aftermath.lines(report)
    facts = [*urgent, *summary.facts(report), ("run", text(report.get("run_id")))]
    # A channel cuts off the end, which must never reach a command.
    lines = [one_line(heading, _HEADING_BEFORE_COMMANDS) if urgent else heading, *map(": ".join, facts)]
    return Notice("end", summary.outcome(report), "\n".join(lines), None, text(report.get("session_id")) or None)


def payload(notice: Notice) -> Json:
    """Slack reads `text` and Discord `content`. Each passes over the fields that it does not know."""
    # A zero-width space keeps a mention or a masked link readable and inert.
    words = re.sub(r"@|\](?=\()|<(?=[#!])", "\\g<0>\u200b", printable(notice.text))
    for_slack = words.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return {
        "text": _clipped(for_slack),
        "content": _clipped(words),
        "allowed_mentions": {"parse": []},
        "event": notice.event,
        "kind": notice.kind,
        "tool": notice.tool,
        "session": notice.session,
        "ts": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
    }


def post(url: str, notice: Notice) -> str | None:
    """Why the webhook failed, or None. It returns within TIMEOUT_S, and never names the URL, which is a secret."""
    outcome: list[str | None] = []
    # A socket's timeout covers neither the name look-up nor an answer that drips.
    thread = threading.Thread(target=lambda: outcome.append(_request(url, payload(notice))), daemon=True)
    thread.start()
    thread.join(TIMEOUT_S)
    return outcome[0] if outcome else f"no answer in {TIMEOUT_S:g} seconds"


def show_on_desktop(notice: Notice) -> str | None:
    """Why it could not be shown, or None. It returns within TIMEOUT_S."""
    import subprocess

    command = desktop_command(notice, sys.platform)
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=TIMEOUT_S)
    except subprocess.TimeoutExpired:
        return f"{command[0]} did not answer"
    except OSError as error:
        return f"{command[0]} cannot be run: {error.strerror}"
    return f"{command[0]} exited with status {done.returncode}" if done.returncode else None


def desktop_command(notice: Notice, platform: str) -> list[str]:
    title, body = f"guard: {notice.event} ({notice.kind})", printable(notice.text)[:300]
    if platform == "darwin":
        script = ["on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run"]
        return ["osascript", *(part for line in script for part in ("-e", line)), title, body]
    # notify-send expands backslashes in the body, and the desktop then reads it as markup.
    markup = body.replace("\\", "\\\\").replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return ["notify-send", "--app-name=guard", "--", title, markup]


def senders(webhook_url: str, desktop: bool) -> dict[str, Callable[[Notice], str | None]]:
    """The channels that are switched on, by name."""
    channels: dict[str, Callable[[Notice], str | None]] = {"desktop notification": show_on_desktop} if desktop else {}
    return channels | ({"webhook": lambda notice: post(webhook_url, notice)} if webhook_url else {})


def _request(url: str, body: Json) -> str | None:
    import urllib.error
    import urllib.request  # A fraction of httpx's import time.

    # Without a redirect handler: a redirected POST would become a GET, and look delivered.
    opener = urllib.request.OpenerDirector()
    for handler in (urllib.request.ProxyHandler(), urllib.request.HTTPHandler(), urllib.request.HTTPSHandler()):
        opener.add_handler(handler)
    headers = {"Content-Type": "application/json", "User-Agent": "guardrun"}  # Discord refuses urllib's own.
    try:
        with opener.open(
            urllib.request.Request(url, json.dumps(body).encode(), headers), timeout=2 * TIMEOUT_S
        ) as reply:
            return None if 200 <= reply.status < 300 else f"HTTP {reply.status}"
    except Exception as error:
        cause = error.reason if isinstance(error, urllib.error.URLError) else error
        return getattr(cause, "strerror", None) or type(cause).__name__


def _clipped(words: str) -> str:
    units = words.encode("utf-16-le")
    return words if len(units) <= 2 * MAX_TEXT else units[: 2 * MAX_TEXT - 2].decode("utf-16-le", "ignore") + "…"
