"""What a run's policy grants, hides and withholds, by how the user has set things up."""

import json
import os
import subprocess
from types import SimpleNamespace

import pytest

from guardrun.drivers.registry import PROGRAMS
from guardrun.reports.endings import UsageError
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.live.confinement import credentials
from guardrun.supervisor.live.confinement.layout import RunLayout
from guardrun.supervisor.live.confinement.placeholders import Placeholders
from guardrun.supervisor.live.confinement.policy import Access
from guardrun.supervisor.live.spec import RunSpec

NONE, READ, WRITE = Access
OPENCODE = ".config/opencode/opencode.json"
LOGINS = {
    "claude": ".claude/.credentials.json",
    "codex": ".codex/auth.json",
    "gemini": ".gemini/oauth_creds.json",
    "kimi-code": ".kimi-code/credentials/kimi.json",
    "kimi-wire": ".kimi/credentials/kimi.json",
    "opencode": ".local/share/opencode/auth.json",
    "copilot": ".copilot/config.json",
    "qwen": ".qwen/oauth_creds.json",
}


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home/project").mkdir(parents=True)
    return tmp_path.resolve() / "home"


@pytest.fixture
def lay_out(home):
    def build(program="claude", files=None, env=None, **values):
        for name, text in (files or {}).items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text)
        env = {"HOME": str(home), "PATH": "", **{name: v.replace("~", str(home)) for name, v in (env or {}).items()}}
        settings = Settings.of({"approve": "workspace", **values})
        spec = RunSpec("", home / "project", settings, env, home / "state").with_absolute_paths()
        scratch = home / "state/scratch"
        scratch.mkdir(parents=True, exist_ok=True)
        processes = SimpleNamespace(scratch=scratch, agent_scratch=scratch / "agent")
        return RunLayout(spec, PROGRAMS[program], processes, Placeholders(home / "state"))

    return build


@pytest.mark.parametrize("program", LOGINS)
def test_an_agent_has_its_own_login_and_no_other_agents(lay_out, home, program):
    policy = lay_out(program, dict.fromkeys(LOGINS.values(), "{}")).policy()
    others = [name for name in LOGINS if PROGRAMS[name].harness != PROGRAMS[program].harness]
    assert policy.access_to(str(home / LOGINS[program])) is WRITE
    assert {policy.access_to(str(home / LOGINS[name])) for name in others} == {NONE}


@pytest.mark.parametrize(
    ("path", "given", "access"),
    [
        (".aws/credentials", {}, NONE),
        (".config/gh/hosts.yml", {}, NONE),
        (".aws/credentials", {"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}, READ),
        (".aws/credentials", {"files": {".claude/settings.json": '{"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}'}}, READ),
        (
            ".aws/credentials",
            {"files": {"project/.claude/settings.json": '{"env": {"CLAUDE_CODE_USE_BEDROCK": 1}}'}},
            NONE,
        ),
        (".aws/credentials", {"writable": ("../.aws",)}, WRITE),
        (".aws/credentials", {"writable": ("..",)}, NONE),
        ("state/journals/x", {"writable": ("..",)}, NONE),
        (".codex/auth.json", {"env": {"CODEX_HOME": "~/elsewhere"}}, NONE),
        ("docker/config.json", {"env": {"DOCKER_CONFIG": "~/docker"}}, NONE),
        ("clusters/prod", {"env": {"KUBECONFIG": "/nowhere:~/clusters/prod"}}, NONE),
        ("clusters/prod", {"env": {"KUBECONFIG": "~/clusters/prod"}, "pass_env": ("KUBECONFIG",)}, READ),
        ("Documents/x", {"env": {"TMPDIR": "~", "XDG_CACHE_HOME": "~", "CLAUDE_CONFIG_DIR": "~"}}, READ),
        ("fast/uv/x", {"env": {"UV_CACHE_DIR": "~/fast/uv"}}, WRITE),
        (".cargo/bin/cargo", {}, READ),
        (".cargo/registry/x", {}, WRITE),
        ("project/x", {"hide": ("..",)}, WRITE),
        ("project/x", {"approve": "none"}, READ),
        ("project/out/x", {"approve": "none", "writable": ("out",)}, WRITE),
    ],
)
def test_access(lay_out, home, path, given, access):
    policy = lay_out(**given | {"files": {path: "", **given.get("files", {})}}).policy()
    assert policy.access_to(str(home / path)) is access


def test_a_key_is_hidden_where_its_link_leads(lay_out, home):
    (home / ".ssh").mkdir()
    (home / ".ssh/id").symlink_to(home / "dotfiles/id")
    assert lay_out(files={"dotfiles/id": ""}).policy().access_to(str(home / "dotfiles/id")) is NONE


@pytest.mark.parametrize(
    "values",
    [{"writable": ("../state",)}, {"writable": ("../state/runs",)}, {"hide": (".",)}, {"writable": ("../d*",)}],
)
def test_flags_that_cannot_be_honoured_are_refused(lay_out, values):
    with pytest.raises(UsageError):
        lay_out(**values).policy()


@pytest.mark.parametrize(
    ("program", "files", "kept"),
    [
        ("claude", {}, {"ANTHROPIC_API_KEY"}),
        ("gemini", {}, {"GEMINI_API_KEY"}),
        ("codex", {".codex/config.toml": '[model_providers.own]\nenv_key = "OWN_KEY"'}, {"OPENAI_API_KEY", "OWN_KEY"}),
        ("codex", {"project/.codex/config.toml": '[model_providers.own]\nenv_key = "GH_TOKEN"'}, {"OPENAI_API_KEY"}),
        ("kimi-wire", {".kimi/config.toml": '[providers.own]\ntype = "openai_legacy"'}, {"OPENAI_API_KEY"}),
        ("opencode", {}, {"ANTHROPIC_API_KEY", "GEMINI_API_KEY", "OPENAI_API_KEY"}),
        ("opencode", {OPENCODE: '{"model": "openai/a", "key": "{env:OWN_KEY}"}'}, {"OPENAI_API_KEY", "OWN_KEY"}),
        ("opencode", {OPENCODE: '{"model": "a/b"}', "project/opencode.json": '{"key": "{env:GH_TOKEN}"}'}, set()),
        ("copilot", {}, set()),
        (
            "qwen",
            {".qwen/settings.json": '{"selectedType": "gemini", "envKey": "OWN_KEY"}'},
            {"GEMINI_API_KEY", "OWN_KEY"},
        ),
    ],
)
def test_of_the_secret_variables_an_agent_gets_only_its_own(lay_out, program, files, kept):
    secret = dict.fromkeys(("ANTHROPIC_API_KEY", "GEMINI_API_KEY", "OPENAI_API_KEY", "OWN_KEY", "GH_TOKEN"), "made-up")
    secret |= {"DATABASE_URL": "postgres://app:hunter2hunter2@db/app", "SSH_AUTH_SOCK": os.devnull}
    plain = {"HTTPS_PROXY": "http://me:hunter2hunter2@proxy:3128", "EDITOR": "vi"}
    assert set(credentials.withheld(secret | plain, lay_out(program, files).passed)) == secret.keys() - kept


@pytest.mark.parametrize(
    ("program", "files", "arguments", "objects"),
    [
        ("codex", {".codex/config.toml": 'default_permissions = "careful"'}, (), True),
        ("codex", {".codex/config.toml": '\ufeffsandbox_mode = "workspace-write"\r\n'}, (), True),
        ("codex", {"project/.codex/config.toml": 'sandbox_mode = "read-only"'}, (), True),
        ("codex", {".codex/config.toml": 'profile = "p"\n[profiles.p]\nsandbox_mode = "read-only"'}, (), True),
        ("codex", {".codex/p.config.toml": 'sandbox_mode = "read-only"'}, ("--profile", "p"), True),
        ("codex", {".codex/p.config.toml": 'sandbox_mode = "read-only"'}, (), False),
        ("codex", {".codex/config.toml": "[sandbox_workspace_write]\nnetwork_access = false"}, (), True),
        ("codex", {}, ("-s", "read-only"), True),
        ("codex", {".codex/config.toml": 'sandbox_mode = "danger-full-access"'}, (), False),
        ("claude", {".claude/settings.json": json.dumps({"sandbox": {"enabled": True}})}, (), True),
        (
            "claude",
            {".claude/settings.json": '{"sandbox": {"enabled": true}}'},
            ('{"sandbox":{"enabled":false}}',),
            False,
        ),
    ],
)
def test_a_sandbox_that_the_user_chose_is_not_replaced(lay_out, program, files, arguments, objects):
    assert bool(lay_out(program, files, agent_args=arguments).footprint.objection) is objects


def test_the_last_run_out_removes_the_placeholders_that_nothing_used(home, tmp_path):
    first, second = Placeholders(tmp_path / "state"), Placeholders(tmp_path / "state")
    for name in ("unused/deep/", "unused.json", "used/", "used.json"):
        first.make(f"{home}/{name}", b"{}")
    (home / "used/wheel").touch()
    (home / "used.json").touch()
    first.remove_unused()
    assert (home / "unused/deep").exists()
    second.remove_unused()
    assert {path.name for path in home.iterdir()} == {"project", "used", "used.json"}


def test_git_folders_of_submodules_are_pinned_at_any_depth(lay_out, home, tmp_path):
    subprocess.run(["git", "init", "-q", home / "project"], check=True)
    inner = "project/.git/modules/libs/one/modules/two"
    layout = lay_out(files={f"{inner}/HEAD": "", f"{inner}/config": ""})
    assert str(home / inner / "config") in layout.pins(tmp_path / "out")


def test_a_tracked_folder_of_credentials_is_hidden_file_by_file(lay_out, home):
    (home / ".config").mkdir()
    (home / ".config/gh").symlink_to(home / "project/gh")
    lay_out(files={"project/gh/hosts.yml": ""})
    subprocess.run("git init -q && git add .", shell=True, cwd=home / "project", check=True)
    policy = lay_out().policy()
    assert [policy.access_to(str(home / "project" / name)) for name in ("gh", "gh/hosts.yml")] == [WRITE, NONE]
