"""The released commands, flags, settings, exit codes, Action and API keep their names and meanings."""

import json
import pickle
import tomllib

import pytest

from guardrun.supervisor import api
from guardrun.supervisor.hooks.install.command import hook_command
from tests.formats.comparing import lost
from tests.formats.surface import ROOT, surface


def test_everything_released_is_still_offered(samples):
    assert lost(json.loads((samples / "surface.json").read_text()), surface()) == []


def test_a_removed_flag_or_a_changed_default_would_be_noticed(samples):
    today = surface()
    del today["commands"]["guard run"]["--yolo"]
    today["settings"]["max_steps"]["default"] = "100"

    assert lost(json.loads((samples / "surface.json").read_text()), today) == [
        ("commands", "guard run", "--yolo"),
        ("settings", "max_steps", "default"),
    ]


def test_values_that_users_pickled_still_load(samples):
    decision, finding, call = pickle.loads((samples / "values.pickle").read_bytes())

    assert [type(value) for value in (decision, finding, call)] == [api.Decision, api.Finding, api.Call]
    assert decision == api.Guard().check("bash", {"command": "rm -rf /"})
    assert finding.severity is api.Severity.HIGH


def test_the_hook_command_keeps_its_text():
    """Codex trusts it by its hash, and `guard uninstall` knows it by its shape."""
    assert hook_command("/bin/guard", "codex") == "/bin/guard hook --harness codex 2>/dev/null || true"


def test_the_installed_script_keeps_its_entry_point():
    scripts = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]

    assert scripts == {"guard": "guardrun.supervisor.cli.main:main"}


@pytest.mark.parametrize("path", ["supervisor/live/keeper.py", "supervisor/live/transport/relay.py"])
def test_a_run_that_outlasts_an_upgrade_still_finds_its_scripts(path):
    assert (ROOT / path).is_file()
