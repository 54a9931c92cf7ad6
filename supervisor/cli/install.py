"""`guard install`, `guard uninstall`, and the help of `guard hook`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from guardrun.drivers.common.shapes import Json
from guardrun.reports.endings import USAGE_ERROR, UsageError
from guardrun.reports.plain import printable
from guardrun.reports.redaction.redactor import Redactor
from guardrun.reports.redaction.variables import secrets_in
from guardrun.supervisor.cli.common import AsJson, HookedHarnesses, print_json, warn
from guardrun.supervisor.cli.modes import require_mcp

if TYPE_CHECKING:
    from guardrun.supervisor.hooks.install.installation import Installation
    from guardrun.supervisor.hooks.install.programs import Found

InProject = Annotated[bool, typer.Option("--project", help="For this repository alone, where the agent allows it.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the changes, and make none.")]


def install(
    harness: HookedHarnesses = None,
    project: InProject = False,
    agent_path: Annotated[str, typer.Option(metavar="PATH", help="The agent's executable, if not on PATH.")] = "",
    mcp: Annotated[bool, typer.Option("--mcp", help="Also register `guard mcp`, for status and modes.")] = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> int:
    """Add guard's hooks to the agents on PATH, for the sessions that you start yourself."""
    from guardrun.supervisor.hooks.install import programs

    if mcp:
        require_mcp()
    names = programs.harnesses(harness or ())
    if agent_path and len(names) != 1:
        raise UsageError("--agent-path needs one --harness, to say which agent it is.")
    found = programs.detect(names, os.environ, agent_path)
    for name in names:
        if harness and all(each.program.harness != name for each in found):
            found += programs.presumed(name, os.environ)
    if not found:
        raise UsageError(f"none of {', '.join(names)} is on PATH. Install one, or name it with --harness.")
    possible = [each for each in found if each.site.has_project_hooks or not project]
    for each in found:
        if each not in possible:
            warn(f"{each.program.title} has no hooks for one project. Leave out --project to install them for you.")
    code = _change(possible, installing=True, project=project, dry_run=dry_run, as_json=as_json, mcp=mcp)
    return code if possible and (possible == found or not harness) else USAGE_ERROR


def uninstall(
    harness: HookedHarnesses = None, project: InProject = False, dry_run: DryRun = False, as_json: AsJson = False
) -> int:
    """Take guard's hooks out again, and leave everything else as it is."""
    from guardrun.supervisor.hooks.install import programs

    sites = programs.sites_of(programs.harnesses(harness or ()))
    found = [programs.Found(site) for site in sites if site.has_project_hooks or not project]
    return _change(found, installing=False, project=project, dry_run=dry_run, as_json=as_json)


def hook(
    harness: Annotated[str, typer.Option(metavar="NAME", help="Whose payload it is. The default is to guess.")] = "",
    scope: Annotated[str, typer.Option(metavar="NAME", help="Tells apart hooks that are installed twice.")] = "user",
) -> None:
    """Judge one hook payload from stdin. Agents run this, and it always exits 0."""
    from guardrun.supervisor.hooks import entry

    entry.main(["--harness", harness, "--scope", scope])


def _change(
    found: list[Found], *, installing: bool, project: bool, dry_run: bool, as_json: bool, mcp: bool = False
) -> int:
    """Change each agent's files, and return the exit code.

    One agent's broken file does not keep the others from their hooks.
    """
    from guardrun.supervisor.config.paths import project_root
    from guardrun.supervisor.hooks.install.installation import Installation

    outcomes: list[Json] = []
    for each in found:
        outcome: Json = {"harness": each.program.harness, "program": each.site.program, "version": each.version}
        try:
            installation = Installation(each.site, os.environ, project_root(Path.cwd()) if project else None)
            notes = _install(each, installation, project, mcp) if installing else []
            if not installing:
                installation.unregister_mcp()
                installation.uninstall()
            if not dry_run:
                installation.save()
        except UsageError as error:
            warn(str(error))
            outcomes.append(outcome | {"error": str(error), "changed_files": [], "events": [], "notes": []})
            continue
        changed = [str(file.path) for file in installation.changed_files]
        outcomes.append(outcome | {"error": None, "changed_files": changed, "notes": notes})
        outcomes[-1]["events"] = list(installation.handlers())
        if not as_json and (installing or changed):
            _show(each, installation, notes, dry_run=dry_run)
    failed = any(outcome["error"] for outcome in outcomes)
    if as_json:
        print_json(outcomes)
    elif not any(outcome["changed_files"] for outcome in outcomes):
        if not installing and not failed:
            print("No hooks of guard's were found.")
    elif installing and not dry_run:
        print("Sessions that start from now on are guarded. `guard canary` shows a block.")
    return USAGE_ERROR if failed else 0


def _install(found: Found, installation: Installation, project: bool, mcp: bool) -> list[str]:
    from guardrun.supervisor.hooks.install.command import guard_executable, hook_command
    from guardrun.supervisor.hooks.install.installation import handlers_for
    from guardrun.supervisor.hooks.install.mcp_entry import entry_for

    program = found.program
    command = hook_command(guard_executable(), program.harness, "project" if project else "user")
    handlers = handlers_for(found.site, found.version, command)
    if not handlers or (found.version and program.is_broken(found.version)):
        raise UsageError(f"{program.title} {found.version} cannot run hooks. Run `{program.install_command}`.")
    installation.install(handlers)
    if mcp:
        installation.register_mcp(entry_for(guard_executable(), os.environ))
    notes = [
        "It has the MCP server `guard` too." if mcp else "",
        "" if found.version else "Its version is unknown, so it gets only the events that every version has.",
        (setting := installation.switched_off()) and f"No hook runs until you remove {setting}.",
        found.site.project_note if project else "",
    ]
    return list(filter(None, notes))


def _show(found: Found, installation: Installation, notes: list[str], *, dry_run: bool) -> None:
    import difflib

    installed, files = bool(installation.handlers()), installation.changed_files
    done, planned = ("installed in", "would install in") if installed else ("removed from", "would remove from")
    what = "already installed in" if not files else planned if dry_run else done
    lines = [f"{found.program.title} {found.version or ''}".strip() + f": {what} {installation.file.path}"]
    for file in files:
        if dry_run:  # With no context: the lines around may hold a key.
            before, after = ((content or "").splitlines() for content in (file.original, file.text))
            lines += difflib.unified_diff(before, after, str(file.path), str(file.path), n=0, lineterm="")
        elif installed and file.clean is not None:
            lines.append(f"  {file.path.name} as it was: {file.backup}")
    shown = "\n".join([*lines, *(f"  {note}" for note in notes)])
    print(printable(Redactor(secrets_in(os.environ)).redact(shown)))
