"""`guard config`."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from guardrun.drivers.registry import HARNESSES
from guardrun.reports.endings import UsageError
from guardrun.reports.plain import printable
from guardrun.supervisor.cli.common import AsJson, ConfigFile, Profile, load_config, print_json, warn
from guardrun.supervisor.config import fallbacks, layers
from guardrun.supervisor.config import paths as config_paths
from guardrun.supervisor.config.keys import KEYS, without_secrets
from guardrun.supervisor.config.textfile import read_text
from guardrun.supervisor.config.values import checked, key_named

app = typer.Typer(help="Show and change settings.")
ForProject = Annotated[bool, typer.Option("--project", help="This project's .guard.toml, not your own file.")]


def _target(project: bool) -> Path:
    return config_paths.project_config(Path.cwd()) if project else config_paths.user_config(os.environ)


@app.command()
def init(project: ForProject = False) -> None:
    """Write a settings file with every key commented out."""
    from guardrun.supervisor.config import files

    path = _target(project)
    if path.exists():
        raise UsageError(f"{path} exists already. Edit it, or move it away first.")
    files.save(path, files.template(project=project))
    print(f"Wrote {path}")


@app.command()
def show(config: ConfigFile = None, profile: Profile = None, as_json: AsJson = False) -> None:
    """Show every setting, and where its value came from."""
    from guardrun.supervisor.config.files import toml_value

    settings, sources, _ = _with_known_agents(load_config(config, {"profile": profile}))
    values = without_secrets(settings.values(), "[hidden]")
    if as_json:
        print_json({name: {"value": value, "source": sources[name]} for name, value in values.items()})
        return
    for name, value in values.items():
        print(printable(f"{f'{name} = {toml_value(value)}':<40}  # {sources[name]}"))


@app.command()
def get(
    key: Annotated[str, typer.Argument(metavar="KEY", help="As `guard config show` names it.")],
    config: ConfigFile = None,
    profile: Profile = None,
) -> None:
    """Print one setting's value."""
    from guardrun.supervisor.config.files import toml_value

    value = load_config(config, {"profile": profile}).settings.values()[key_named(key, "config get")]
    print(printable(value if isinstance(value, str) else toml_value(value)))


@app.command("set")
def set_(
    key: Annotated[str, typer.Argument(metavar="KEY", help="As `guard config show` names it.")],
    value: Annotated[str, typer.Argument(metavar="VALUE", help="As in a GUARD_* variable: a list or table is JSON.")],
    project: ForProject = False,
) -> None:
    """Change one setting in your file. The rest stays as it is, comments too."""
    from guardrun.supervisor.config import files

    name, path = key_named(key, "config set"), _target(project)
    before = read_text(path, layers.MAX_FILE) if path.exists() else files.document({})
    layers.toml_table(before, str(path), "max_steps = 100")
    content = files.with_value(before, name, checked(name, value, name))
    layer = layers.text_layer(content, str(path))
    _with_known_agents(layers.merge([layer]))
    if project:
        own = layers.stored_layers(None, os.environ)
        if ignored := layers.merge([*own, layers.Layer(str(path), {name: layer.values[name]}, trusted=False)]).warnings:
            raise UsageError(ignored[-1])
    files.save(path, content, keep_old=False)
    print(f"Set {name} in {path}")


@app.command()
def export(
    file: Annotated[Path | None, typer.Argument(metavar="FILE", help="Where to write. The default is stdout.")] = None,
    config: ConfigFile = None,
) -> None:
    """Write the settings that you have set, from every layer, as one file."""
    from guardrun.supervisor.config import files

    settings, sources, _ = _with_known_agents(load_config(config))
    chosen = (name for name, source in sources.items() if source != "default" and not source.startswith("profile "))
    values = {name: settings.values()[name] for name in chosen}
    for name in [name for name in values if KEYS[name].secret]:
        warn(f"{name} is a secret, so it is left out. `guard config get {name}` prints it.")
        del values[name]
    document = files.document(values)
    if file is None:
        sys.stdout.buffer.write(document.encode())  # TOML is UTF-8, whatever the locale.
    else:
        _say_saved(file, files.save(file, document))


@app.command("import")
def import_(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A settings file, as `export` writes.")],
    project: ForProject = False,
) -> None:
    """Check a settings file and make it yours. The one that it replaces is kept as a backup."""
    from guardrun.supervisor.config import files

    content = read_text(file, layers.MAX_FILE)
    _with_known_agents(layers.merge([layers.text_layer(content, str(file))]))
    _say_saved(_target(project), files.save(_target(project), content))


def _with_known_agents(config: layers.Config) -> layers.Config:
    """Only a run needs these to be right, so loading lets them pass."""
    harness = config.settings.harness
    if harness.strip() and harness.strip().lower() not in HARNESSES:
        raise UsageError(
            f"{config.sources['harness']}: harness must be one of {', '.join(HARNESSES)}, not {harness!r}."
        )
    for name in config.settings.fallback:
        fallbacks.fallback_named(name)
    return config


def _say_saved(path: Path, backup: Path | None) -> None:
    print(f"Wrote {path}" + (f"\nThe earlier file is now {backup}" if backup else ""))
