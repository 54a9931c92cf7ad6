"""Everything that a script may depend on, as plain data."""

import inspect
from pathlib import Path

import typer.main
import yaml

from guardrun.reports.endings import EXIT_CODES
from guardrun.supervisor import api
from guardrun.supervisor.cli.app import app_for
from guardrun.supervisor.config.keys import DEFAULTS, KEYS

ROOT = Path(__file__).parents[2]


def surface():
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    return {
        "commands": dict(_commands(typer.main.get_command(app_for("--help")), "guard")),
        "settings": {name: _setting(name) for name in KEYS},
        "exit_codes": {str(reason): code for reason, code in EXIT_CODES.items()},
        "action": {
            "inputs": {name: {"default": given.get("default")} for name, given in action["inputs"].items()},
            "outputs": dict.fromkeys(action["outputs"], True),
        },
        "api": {name: _offered(getattr(api, name)) for name in api.__all__},
    }


def _commands(command, path):
    arguments = [parameter for parameter in command.params if parameter.param_type_name == "argument"]
    options = [parameter for parameter in command.params if parameter.param_type_name == "option"]
    described = {f"argument {place}": {"required": each.required} for place, each in enumerate(arguments)}
    for option in options:
        shape = {"flag": option.is_flag, "repeats": option.multiple, "required": option.required}
        described |= dict.fromkeys([*option.opts, *option.secondary_opts], shape)
    yield path, described
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from _commands(subcommand, f"{path} {name}")


def _setting(name):
    return {"default": repr(DEFAULTS[name]), "choices": dict.fromkeys(KEYS[name].choices, True)}


def _offered(thing):
    if inspect.isfunction(thing):
        return _parameters(thing)
    if hasattr(thing, "__members__"):
        return {name: member.value for name, member in thing.__members__.items()}
    if issubclass(thing, tuple):  # People unpack tuples, so not even a last field may be added.
        return {"fields": list(thing._fields), "parameters": _parameters(thing)}
    members = {name: member for name, member in vars(thing).items() if name == "__init__" or name[0] != "_"}
    methods = {name: _parameters(each) if inspect.isfunction(each) else True for name, each in members.items()}
    return methods | {"bases": {base.__name__: True for base in thing.__mro__}}


def _parameters(function):
    described = {}
    for place, (name, parameter) in enumerate(inspect.signature(function).parameters.items()):
        described[name] = {
            "kind": parameter.kind.name,
            "place": place if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else None,
            "default": None if parameter.default is parameter.empty else repr(parameter.default),
        }
    return described
