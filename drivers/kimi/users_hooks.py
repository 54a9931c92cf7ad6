"""Hearing that a hook of the user's refused a call. Kimi Code reports that exactly as it does a tool that failed."""

from __future__ import annotations

import shlex

from guardrun.drivers.common.shapes import obj, text

REFUSED = "UsersHookRefused"


def overheard(hook: object, relay: str) -> object:
    """The same hook, with the same input, output and status, which also tells guard of each call that it refuses."""
    command = text(obj(hook).get("command"))
    if obj(hook).get("event") != "PreToolUse" or not command:
        return hook
    script = f"""\
call=$(cat)
said=$(printf %s "$call" | /bin/sh -c {shlex.quote(command)})
status=$?
printf %s "$said"
case $status:$said in 2:* | *'"deny"'*)
  printf '{{"hook_event_name": "{REFUSED}", "call": %s}}' "$call" | {relay} >/dev/null 2>&1
esac
exit $status"""
    return obj(hook) | {"command": script}
