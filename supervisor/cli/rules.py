"""`guard rules`."""

from __future__ import annotations

import os
import sys
from typing import Annotated

import typer

from guardrun.drivers.events import Action, Kind, ToolCall
from guardrun.reports.endings import UsageError
from guardrun.reports.plain import one_line
from guardrun.reports.redaction.redactor import Redactor
from guardrun.reports.redaction.variables import secrets_in
from guardrun.supervisor.cli.common import AsJson, ConfigFile, load_config, print_json, terminal, warn
from guardrun.supervisor.config import layers
from guardrun.supervisor.config import paths as config_paths
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.config.textfile import read_stream, read_text
from guardrun.supervisor.judge.access import grants
from guardrun.supervisor.judge.access.rules import ruleset
from guardrun.supervisor.judge.access.rules.rule import BLOCK, STOP
from guardrun.supervisor.judge.judgement import Judgement
from guardrun.supervisor.resolving import resolved
from guardrun.supervisor.supervision import Supervision

app = typer.Typer(help="List and try the rules on what an agent may do.")

_MAX_TEXT = 2**20
_RULE_KEYS = ("rules", "ruleseverities")


@app.command("list")
def list_(config: ConfigFile = None, as_json: AsJson = False) -> None:
    """Show every rule, at the severity that it has here."""
    from rich.table import Table

    rules = ruleset.in_force(load_config(config).settings.policy)
    rows = [
        {"id": rule.id, "severity": rule.severity, "category": rule.category, "reason": rule.reason} for rule in rules
    ]
    if as_json:
        print_json([row | {"default": at < len(ruleset.DEFAULT_RULES)} for at, row in enumerate(rows)])
        return
    table = Table("Rule", "Severity", "Category", "Reason", box=None, pad_edge=False)
    for column in table.columns[:3]:
        column.no_wrap = True
    for row in rows:
        table.add_row(
            *(one_line(cell, 1000) for cell in row.values()), style="red" if row["severity"] in (BLOCK, STOP) else None
        )
    terminal().print(table)


@app.command()
def test(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="A shell command, or - for stdin. It is never run.")],
    result: Annotated[bool, typer.Option("--result", help="Take the text as a tool's output.")] = False,
    mode: Annotated[str | None, typer.Option(metavar="NAME", help="Try it in this write mode.")] = None,
    approve: Annotated[str | None, typer.Option(metavar="LEVEL", help="Try it under this level of approval.")] = None,
    allow: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Try it with this allowed. Repeatable.")
    ] = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Say what the rules would do about a command. With --approve or --allow, say what a run would."""
    flags = {"mode": mode, "approve": approve, "allow": allow or None}
    settings = as_run = load_config(config, flags).settings.with_known_mode()
    if only_rules := approve is None and not allow:
        settings = settings._replace(approve="all")
    text = read_stream(sys.stdin.buffer, _MAX_TEXT, "the text on stdin") if text == "-" else text
    redactor = Redactor(secrets_in(os.environ))
    text = redactor.redact(text)
    judgement = None if result else _judged(text, settings, redactor)
    hits = judgement.hits if judgement else ruleset.result_hits(text, settings.policy)
    hits = sorted(hits, key=lambda hit: -hit.rank)
    refusal = next((each for each in judgement.decisions if each.action is Action.REFUSE), None) if judgement else None
    flag = redactor.redact(grants.keeping(() if allow else settings.allow, judgement.flag)) if judgement else ""
    action = "allow" if not hits else BLOCK if hits[0].severity == STOP else hits[0].severity
    if as_json:
        matches = [{name: getattr(hit, name) for name in ("rule", "category", "severity", "reason")} for hit in hits]
        answer = {"action": action, "rule": hits[0].rule if hits else None, "matches": matches}
        refused = (
            {"action": BLOCK, "rule": refusal.detector, "message": refusal.gist, "flag": flag or None}
            if refusal
            else {}
        )
        print_json(answer | refused, indent=None)
        return
    if refusal:
        print(one_line(f"{BLOCK}: {refusal.detector}. {refusal.gist}", 2000))
    if flag:
        print(one_line(f"to allow: {flag}", 2000))
    for hit in hits:
        print(one_line(f"{hit.severity}: {hit.rule} ({hit.category}). {hit.reason}", 2000))
    if not hits and not refusal:
        print("allow: no rule matches.")
    if only_rules and not result and action != BLOCK:
        _say_what_a_run_needs(text, as_run, redactor)


def _say_what_a_run_needs(command: str, settings: Settings, redactor: Redactor) -> None:
    if flag := redactor.redact(grants.keeping(settings.allow, _judged(command, settings, redactor).flag)):
        warn(f"With your settings, `guard run` would still refuse it for want of approval. To allow it: {flag}")


@app.command()
def reset() -> None:
    """Take your own rules and severities out of your settings file. The file is kept as a backup."""
    import tomlkit
    from tomlkit.exceptions import TOMLKitError

    from guardrun.supervisor.config import files

    path = config_paths.user_config(os.environ)
    try:
        document = tomlkit.parse(read_text(path, layers.MAX_FILE) if path.exists() else "")
    except TOMLKitError as error:
        raise UsageError(f"{path} is not valid TOML: {error}. Correct it first.") from None
    own = [key for key in document if "".join(filter(str.isalpha, key)).lower() in _RULE_KEYS]
    if not own:
        print(f"{path} has no rules of yours, so nothing has changed.")
        return
    for key in own:
        del document[key]
    backup = files.save(path, tomlkit.dumps(document))
    print(f"Your rules are out of {path}\nThe earlier file is now {backup}")


def _judged(command: str, settings: Settings, redactor: Redactor) -> Judgement:
    folder = os.path.realpath(".")
    supervision = Supervision(
        settings._replace(allow=tuple(map(redactor.redact, settings.allow))),
        redactor.redact(folder),
        facts=lambda call: [resolved(call, folder, redactor, settings.policy.writable)],
    )
    return supervision.feed(ToolCall("test", "shell", Kind.SHELL, {"command": command}))
