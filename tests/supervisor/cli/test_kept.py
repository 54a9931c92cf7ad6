"""What `--resume` keeps of the earlier run's settings."""

import json

import pytest

from guardrun.reports.endings import UsageError
from guardrun.reports.log.recording import Recording
from guardrun.supervisor.config.kept import load_resumed
from guardrun.supervisor.config.settings import Settings
from tests.support.agents import CHECKOUT

CHECKS = {
    "verify": "make test",
    "protect": ("tests/",),
    "protect_tests": True,
    "require_change": True,
    "output_schema": "/schema.json",
    "mode": "web",
    "lock_mode": True,
    "modes": {"web": {"writable": ["web"]}},
}
CONFINED = {"approve": "workspace", "hide": ("/secret",)}
LOOSE = {"allow": ("rm *",), "writable": ("/etc",), "pass_env": ("TOKEN",), "max_steps": 0}


@pytest.fixture
def resume(tmp_path):
    def resumed(earlier, env=(), **flags):
        logged = json.loads(json.dumps(Settings.of(earlier).values()))
        header = {"workspace": "/old", "settings": logged}
        return load_resumed(header, tmp_path, {"XDG_CONFIG_HOME": str(tmp_path), **dict(env)}, None, flags)

    return resumed


def changed(config):
    return {name: value for name, value in config.settings.values().items() if value != Settings().values()[name]}


def test_checks_and_protections_last_over_a_chain_and_approvals_do_not(resume):
    second = resume(CHECKS | CONFINED | LOOSE)
    assert changed(second).keys() == {*CHECKS, "confine", "hide"}
    assert changed(resume(second.settings.values())) == changed(second)
    assert second.warnings == (
        "Kept from the run that is resumed: --verify 'make test' --protect tests/ --protect-tests --require-change"
        " --output-schema /schema.json --mode web --confine --hide /secret",
    )


@pytest.mark.parametrize(
    ("flags", "env", "expected"),
    [
        ({"verify": "pytest"}, {}, {"verify": "pytest", "protect_tests": True}),
        ({"verify": ""}, {}, {"verify": "", "protect_tests": False}),
        ({"protect": ["docs/"]}, {}, {"protect": ("docs/",)}),
        ({}, {"GUARD_PROTECT": "docs/"}, {"protect": ("tests/", "docs/")}),
        ({"protect": [""], "hide": [""]}, {}, {"protect": (), "hide": (), "confine": True}),
        ({"output_schema": "", "mode": "free"}, {}, {"output_schema": "", "mode": "free"}),
        ({}, {"GUARD_REQUIRE_CHANGE": "false"}, {"require_change": False}),
    ],
)
def test_what_is_given_again_stands(resume, flags, env, expected):
    assert resume(CHECKS | CONFINED, env, **flags).settings.values().items() >= expected.items()


@pytest.mark.parametrize(
    ("earlier", "flags", "env", "is_confined"),
    [
        (CONFINED, {"approve": "workspace"}, {}, True),
        (CONFINED, {}, {"GUARD_APPROVE": "all"}, True),
        (CONFINED, {"approve": "all", "confine": True}, {}, True),
        (CONFINED | {"approve": "all", "confine": True}, {"approve": "all"}, {}, True),
        (CONFINED, {"approve": "all"}, {}, False),
        (CONFINED, {}, {"GUARD_CONFINE": "false"}, False),
    ],
)
def test_confinement_ends_only_on_request_and_never_in_silence(resume, earlier, flags, env, is_confined):
    settings, _, warnings = resume(earlier, env, **flags)
    assert (settings.is_confined, bool(settings.hide)) == (is_confined, is_confined)
    assert any("not confined" in warning for warning in warnings) != is_confined


def test_paths_follow_the_workspace(resume, tmp_path):
    settings = resume(CONFINED | {"hide": ("/old/.env", "/older"), "protect": ("/old/tests",)}).settings
    assert (settings.hide, settings.protect) == ((f"{tmp_path}/.env", "/older"), (f"{tmp_path}/tests",))


def test_the_schema_follows_the_workspace(resume, tmp_path):
    assert resume({"output_schema": "/old/answer.json"}).settings.output_schema == f"{tmp_path}/answer.json"


def test_rules_that_are_not_given_again_do_not_go_in_silence(resume):
    earlier = {"rules": ({"id": "no-deploy"},), "write_floor": ("infra/",), "confine_writes": True}
    [warning] = resume(earlier, {"GUARD_WRITE_FLOOR": "infra/"}).warnings
    assert warning.startswith("Not kept from the run that is resumed: its rules, confine_writes.")


def test_a_redacted_check_must_be_given_again(resume):
    earlier = {"verify": "TOKEN=[redacted:1a2b3c] make test"}
    with pytest.raises(UsageError, match="cannot keep --verify"):
        resume(earlier)
    assert resume(earlier, verify="make").settings.verify == resume(earlier, {"GUARD_VERIFY": "make"}).settings.verify


def test_the_log_of_version_1_is_enough(tmp_path):
    header = Recording(CHECKOUT / "tests/formats/1/run").header
    header["settings"] |= {"verify": "make test", "protect": ["tests/"]}
    config = load_resumed(header, tmp_path, {"XDG_CONFIG_HOME": str(tmp_path)}, None, {})
    assert changed(config) == {"verify": "make test", "protect": ("tests/",)}
