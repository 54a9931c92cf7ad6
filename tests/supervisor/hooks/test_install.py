"""Installing and removing hooks, in files as people really keep them, and what doctor and canary make of them."""

import json
import os
import shutil
import stat
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guardrun.drivers.registry import dialect_of
from guardrun.supervisor.hooks.install import jsontext
from guardrun.supervisor.hooks.install.command import hook_command
from guardrun.supervisor.hooks.install.installation import handlers_for
from tests.support.agents import CHECKOUT
from tests.support.hooks import Played, configure, state_folder

BANNERS = {
    "claude": "2.1.358 (Claude Code)",
    "codex": "codex-cli 0.177.3",
    "kimi-code": "2.1.0",
    "kimi-wire": "kimi, version 1.51.0",
    "gemini": "0.72.0",
}
FILES = {
    "claude": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "kimi-code": ".kimi-code/config.toml",
    "kimi-wire": ".kimi/config.toml",
    "gemini": ".gemini/settings.json",
}
THEIRS = '{"hooks": [{"type": "command", "command": "tdd-guard hook"}]}'
KEPT = [
    ("claude", "{}"),
    ("claude", '{"hooks": {}}\n'),
    ("claude", '\ufeff{\r\n\t"model":   "opus",\r\n\r\n\t"env": {"A": "é // no comment"}\r\n}\r\n'),
    (
        "claude",
        f'{{\n    "hooks": {{\n        "PreToolUse": [\n            {THEIRS}\n        ],\n"Stop": []\n    }}\n}}',
    ),
    ("codex", f'{{"hooks":{{"PreToolUse":[{THEIRS}]}}}}'),
    ("gemini", '// mine\n{\n  /* "hooks": {} */\n  "theme": "dark" // for now\n}\n'),
    ("gemini", "{ // nothing yet\n}"),
    ("kimi-wire", "# mine\nhooks = []\n\n[providers.a]\napi_key = 'k'\n"),
    ("kimi-wire", 'hooks = [\r\n  {event = "Stop", command = "say done"}, # aloud\r\n]\r\n'),
    ("kimi-code", '[[hooks]]\nevent = "Stop"\ncommand = "say done"\n\n[models.a] # last\nmodel = "a"'),
    ("kimi-code", '\ufeffa = """\r\n[[hooks]]\r\n"""\r\n'),
]


@pytest.fixture(autouse=True)
def agents(guard, tmp_path, monkeypatch):
    """Puts stand-ins on PATH that only tell their version."""

    def put(program, banner=None):
        path = tmp_path / program / program.split("-")[0]
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\necho '{banner or BANNERS[program]}'\n")
        path.chmod(0o700)

    monkeypatch.setenv("PATH", os.pathsep.join(str(tmp_path / program) for program in BANNERS))
    return put


def write(name, content):
    path = Path.home() / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def everything():
    return {path: path.read_bytes() for path in Path.home().rglob("*") if path.is_file() and ".local" not in path.parts}


def parsed(path):
    source = path.read_text(encoding="utf-8-sig")
    return tomllib.loads(source) if path.suffix == ".toml" else jsontext.loads(source)


def test_every_agent_on_path_is_found_guarded_and_left_as_it_was(guard, agents):
    for program in BANNERS:
        agents(program)
    assert "+++" in guard("install", "--dry-run").out and not Path.home().exists()
    assert {each["program"] for each in json.loads(guard("install", "--json").out)} == set(BANNERS)
    installed = everything()
    assert guard("install").out.count("already installed") == 5 and everything() == installed

    assert {check["status"] for check in json.loads(guard("doctor", "--json").out)["checks"]} == {"ok"}
    sung = guard("canary")
    assert (sung.code, sung.out.count("Blocked by guard")) == (0, 5)
    assert not (state_folder() / "state.db").exists()

    assert guard("uninstall").code == 0 and everything() == {}
    assert guard("canary").code == 1


@pytest.mark.parametrize(("program", "content"), KEPT, ids=range(len(KEPT)))
@pytest.mark.parametrize("backup", ["kept", "lost"])
def test_what_was_there_survives(guard, agents, program, content, backup):
    agents(program)
    path = write(FILES[program], content)
    path.chmod(0o644)
    assert guard("install").code == 0
    installed = path.read_bytes().decode()
    remaining = iter(installed)
    assert all(character in remaining for character in content), "text may only be added"
    assert "hook --harness" in str(parsed(path)["hooks"]) and stat.S_IMODE(path.stat().st_mode) == 0o644
    assert "\r\n" not in content or installed.count("\n") == installed.count("\r\n")

    if backup == "lost":
        shutil.rmtree(state_folder())
    assert guard("uninstall").code == 0
    assert "hook --harness" not in path.read_text() and parsed(path) is not None
    if backup == "kept":
        assert path.read_bytes() == content.encode()
    else:
        assert all(
            word in path.read_text() for word in ("mine", "for now", "tdd-guard", "aloud", "last") if word in content
        )


@pytest.mark.parametrize(
    ("program", "before", "after"), [("claude", '{\n  "a": 1\n}\n', ""), ("kimi-code", "a = 1\n", "\n# mine\n[b]\n")]
)
def test_changes_since_the_install_survive_its_removal(guard, agents, program, before, after):
    agents(program)
    path = write(FILES[program], before)
    guard("install")
    path.write_text(path.read_text().replace(" 1", " 2", 1) + after)
    guard("uninstall")
    assert path.read_text() == before.replace("1", "2") + after


@pytest.mark.parametrize(
    ("program", "name", "content"),
    [
        ("claude", FILES["claude"], '{"a": 1,}'),
        ("claude", FILES["claude"], "// Claude Code drops a file with a comment\n{}"),
        ("claude", FILES["claude"], '{"hooks": []}'),
        ("claude", FILES["claude"], '{"hooks": {"Stop": "x"}}'),
        ("claude", FILES["claude"], "{}".encode("utf-16")),
        ("kimi-wire", FILES["kimi-wire"], "a = "),
        ("kimi-wire", FILES["kimi-wire"], "[hooks]\n"),
        ("codex", ".codex/config.toml", "a = "),
        ("codex", ".codex/config.toml", "hooks = {state = {}}"),
    ],
    ids=range(9),
)
def test_a_file_that_cannot_be_read_is_left_alone_and_holds_up_no_other(guard, agents, program, name, content):
    agents(program)
    agents("gemini")
    path, before = write(name, content), everything()
    result = guard("install")
    assert result.code == 64 and f"{path} was left alone" in result.err
    after = everything()
    assert after.pop(Path.home() / FILES["gemini"]) and after == before


def test_an_empty_file_is_filled_and_given_back_with_no_copy_left(guard, agents):
    agents("claude")
    path = write(FILES["claude"], "")
    assert guard("install").code == 0 and "hooks" in parsed(path) and list(state_folder().glob("backups/*"))
    assert guard("uninstall").code == 0 and path.read_bytes() == b"" and not list(state_folder().glob("backups/*"))


def test_a_linked_file_stays_a_link(guard, agents):
    agents("claude")
    real, link = write("dotfiles/claude.json", "{}\n"), Path.home() / FILES["claude"]
    link.parent.mkdir()
    link.symlink_to(real)
    guard("install")
    assert link.is_symlink() and "hooks" in parsed(real)


@pytest.mark.parametrize("with_hooks", [["codex"], []])
def test_the_doctor_fails_an_agent_that_is_too_old_to_run(guard, agents, monkeypatch, with_hooks):
    monkeypatch.setattr("guardrun.supervisor.hooks.install.doctor.INSTALLED_HARNESSES", with_hooks)
    agents("codex", "codex-cli 0.155.0")
    result = guard("doctor", "--json", "--harness", "codex")
    (failed,) = [check for check in json.loads(result.out)["checks"] if check["status"] == "fail"]
    assert result.code == 1 and "too old" in failed["finding"] and "npm install" in failed["fix"]


def test_the_doctor_only_warns_of_an_old_agent_that_has_working_hooks(guard, agents):
    agents("claude", "2.0.10 (Claude Code)")
    guard("install", "--harness", "claude")
    result = guard("doctor", "--json", "--harness", "claude")
    (old,) = [check for check in json.loads(result.out)["checks"] if "too old" in check["finding"]]
    assert (result.code, old["status"]) == (0, "warn")


def test_only_events_that_the_version_knows_are_registered(guard, agents):
    agents("claude", "2.0.10 (Claude Code)")
    agents("kimi-code")
    agents("kimi-wire")
    events = {each["program"]: each["events"] for each in json.loads(guard("install", "--json").out)}
    assert "PostToolBatch" not in events["claude"]
    assert set(events["kimi-code"]) - set(events["kimi-wire"]) == {"Interrupt"}

    agents("claude")
    assert "lack PostToolUseFailure" in guard("doctor").out
    guard("install")
    assert len(parsed(Path.home() / FILES["claude"])["hooks"]["PreToolUse"]) == 1 and guard("doctor").code == 0


@pytest.mark.parametrize("version", ["1.27.0", "1.52.0"])
def test_a_version_that_cannot_run_hooks_is_refused(guard, agents, version):
    agents("kimi-wire", f"kimi, version {version}")
    result = guard("install")
    assert result.code == 64 and "kimi-cli==1.51.0" in result.err and everything() == {}


def test_another_tools_hook_keeps_its_trust_when_it_moves_up(guard, agents):
    agents("codex")
    config = write(".codex/config.toml", "model = 'm'\n")
    guard("install")
    hooks = Path.home() / FILES["codex"]
    hooks.write_text(jsontext.add(hooks.read_text(), ["hooks", "Stop"], json.loads(THEIRS)))
    config.write_text(f'{config.read_text()}\n[hooks.state."{hooks}:stop:1:0"] # theirs\ntrusted_hash = "h"\n')
    guard("uninstall")
    assert parsed(hooks) == {"hooks": {"Stop": [json.loads(THEIRS)]}}
    assert config.read_text() == f'model = \'m\'\n\n[hooks.state."{hooks}:stop:0:0"] # theirs\ntrusted_hash = "h"\n'


def test_project_hooks_go_to_the_repositorys_root(guard, agents, monkeypatch):
    agents("claude")
    agents("kimi-code")
    root = Path.cwd()
    (root / ".git").mkdir()
    (root / ".git/HEAD").touch()
    monkeypatch.chdir(root / ".git")
    result = guard("install", "--project")
    assert result.code == 0 and "Kimi Code has no hooks for one project" in result.err
    assert "--scope project" in (root / FILES["claude"]).read_text() and everything() == {}
    assert guard("install", "--project", "--harness", "kimi").code == 64
    guard("uninstall", "--project")
    assert [path.name for path in root.iterdir()] == [".git"]


def test_an_agent_must_be_found_or_named(guard):
    assert guard("install").code == guard("install", "--harness", "vim").code == 64
    assert guard("install", "--harness", "Claude").code == 0 and (Path.home() / FILES["claude"]).exists()


@pytest.mark.parametrize(
    ("program", "name", "old", "new", "finding"),
    [
        ("codex", ".codex/config.toml", "sha256:", "sha256:0", "not trusted"),
        ("codex", ".codex/config.toml", "[hooks", "features.hooks = false\n[hooks", "switched off"),
        ("claude", FILES["claude"], "{", '{"disableAllHooks": true,', "switched off"),
        ("gemini", FILES["gemini"], "/guard hook", "/moved/guard hook", "which is gone"),
    ],
)
def test_doctor_and_canary_notice_hooks_that_would_not_run(guard, agents, program, name, old, new, finding):
    agents(program)
    guard("install")
    path = Path.home() / name
    path.write_text(path.read_text().replace(old, new, -1 if program == "gemini" else 1))
    result = guard("doctor", "--json")
    (failed,) = (check for check in json.loads(result.out)["checks"] if check["status"] == "fail")
    assert result.code == 1 and finding in failed["finding"] and failed["fix"]
    assert guard("canary").code == 1


def test_doctor_reports_bad_settings_damaged_state_and_hook_faults(guard):
    configure("max_repeat = 3")
    Played().prompt()
    (state_folder() / "state.db").write_bytes(b"rubbish" * 1000)
    found = {check["subject"]: check for check in json.loads(guard("doctor", "--json").out)["checks"]}
    assert [found[subject]["status"] for subject in ("settings", "state", "hooks")] == ["fail", "fail", "warn"]
    assert "Delete it" in found["state"]["fix"] and guard("status").code == 64


def test_the_plugin_holds_the_hooks_that_install_would_write():
    (plugin,) = json.loads((CHECKOUT / ".claude-plugin/marketplace.json").read_text())["plugins"]
    folder = CHECKOUT / plugin["source"]
    handlers = handlers_for(dialect_of("claude").sites[0], "99", hook_command("guard", "claude", "plugin"))
    assert parsed(folder / "hooks/hooks.json")["hooks"] == {
        name: [{"hooks": [each]}] for name, each in handlers.items()
    }
    assert (
        parsed(folder / ".claude-plugin/plugin.json")["version"]
        == parsed(CHECKOUT / "pyproject.toml")["project"]["version"]
    )


VALUES = st.recursive(
    st.none() | st.integers() | st.text('a"\\/*,{ \n'),
    lambda inner: st.lists(inner) | st.dictionaries(st.text("ab/"), inner),
    max_leaves=6,
)


@given(st.dictionaries(st.text("ab/"), VALUES), VALUES, st.sampled_from([None, 0, 4, "\t"]), st.booleans())
def test_json_text_is_edited_as_its_data_would_be(data, value, indent, comments):
    source = json.dumps(data, indent=indent)
    source = source.replace("\n", " // a, b}\n") if comments else source
    added = jsontext.add(source, [], value, "new")
    assert jsontext.loads(added) == data | {"new": value}
    assert jsontext.remove(added, ["new"]) == source
    for key in data:
        assert jsontext.loads(jsontext.remove(source, [key])) == {name: data[name] for name in data if name != key}


def test_uninstalling_keeps_the_servers_that_share_a_table_with_guards(guard):
    others = '[mcp_servers]\n# Mine.\ndocs = { command = "docs-server" }\n'
    write(".codex/config.toml", others + 'guard = { command = "guard", args = ["mcp"] }\n')
    assert guard("uninstall", "--harness", "codex").code == 0
    assert (Path.home() / ".codex/config.toml").read_text() == others
