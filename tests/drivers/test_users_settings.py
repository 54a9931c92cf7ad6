"""How each driver keeps to the user's own settings for its agent. The contract suite runs the main cases for real."""

import fnmatch
import json
import subprocess
import tomllib

import pytest

from guardrun.drivers.base import SOCKET, STDOUT
from guardrun.drivers.claude.tools import made_in, tool_call
from guardrun.drivers.common.refusals import WANTS_A_PERSON
from guardrun.drivers.common.trust import with_copies
from guardrun.drivers.events import Kind, Outcome, ToolCall, ToolResult, TurnEnded
from guardrun.drivers.kimi.users_hooks import overheard
from tests.support.driving import TASK, Driven

CLAUDE, CODEX = "/home/user/.claude/settings.json", "/home/user/.codex/config.toml"
CODEX_PROJECT = "/workspace/.codex/config.toml"
READ_ONLY, EDITS, YOLO = {"read_only": True}, {}, {"approves_all": True}


def launched(program, files, **task):
    task |= {"read": lambda path: files.get(path, ""), "find": lambda pattern: fnmatch.filter(files, pattern)}
    return Driven(program, TASK._replace(**task))


def after(flag, run):
    return [value for word, value in zip(run.launch.argv, run.launch.argv[1:], strict=False) if word == flag]


def claude_answers(run, **request):
    (reply,) = run.feed(STDOUT, {"type": "control_request", "request_id": "1", "request": request})
    return reply.frame["response"]["response"]


COMPOUND, SENSITIVE = {"decision_reason_type": "subcommandResults"}, {"classifier_approvable": True}
SAFETY = {"decision_reason_type": "safetyCheck", **SENSITIVE}


@pytest.mark.parametrize(
    ("settings", "level", "why", "behaviour"),
    [
        ({}, EDITS, {}, "allow"),
        ({}, EDITS, {"decision_reason_type": "workingDir"}, "allow"),
        ({}, READ_ONLY, {"tool_name": "Read", "decision_reason_type": "rule"}, "deny"),
        ({}, EDITS, SAFETY, "deny"),
        ({}, YOLO, SAFETY, "allow"),
        ({}, YOLO, SAFETY | {"matched_ask_rule": {"tool_name": "Bash"}}, "deny"),
        ({"permissions": {"blockReadsOutsideWorkingDirectories": True}}, YOLO, SAFETY, "deny"),
        ({}, YOLO, COMPOUND | {"permission_suggestions": [{"type": "addRules"}]}, "allow"),
        ({"permissions": {"ask": ["Bash(git push *)"]}}, YOLO, COMPOUND | {"permission_suggestions": [{}]}, "deny"),
        ({}, YOLO, COMPOUND | SENSITIVE, "allow"),
        ({"permissions": {"ask": ["Read(a)"]}}, YOLO, COMPOUND | SENSITIVE, "allow"),
        ({"permissions": {"ask": ["Bash(git push *)"]}}, YOLO, COMPOUND | SENSITIVE, "deny"),
        ({}, YOLO, {"input": {"dangerouslyDisableSandbox": True}}, "allow"),
        ({"sandbox": {"enabled": True}}, YOLO, {"input": {"dangerouslyDisableSandbox": True}}, "deny"),
        ({}, YOLO, {"tool_name": "SandboxNetworkAccess"}, "deny"),
    ],
)
def test_claude_is_refused_what_it_asks_about_for_a_reason(settings, level, why, behaviour):
    run = launched("claude", {CLAUDE: json.dumps(settings)}, **level)
    request = {"subtype": "can_use_tool", "tool_name": "Bash", "tool_use_id": "c"} | why
    assert claude_answers(run, **request)["behavior"] == behaviour


@pytest.mark.parametrize(
    ("files", "agent_args", "mode"),
    [
        ({CLAUDE: "bypassPermissions"}, (), "manual"),
        ({CLAUDE: "dontAsk"}, (), "dontAsk"),
        ({CLAUDE: "dontAsk", "/workspace/.claude/settings.local.json": "acceptEdits"}, (), "manual"),
        ({CLAUDE: "dontAsk"}, ("--setting-sources=project,local",), "manual"),
        ({"/etc/claude-code/managed-settings.d/10-ours.json": "dontAsk"}, (), "dontAsk"),
        ({"/workspace/mine.json": "dontAsk"}, ("--settings", "mine.json"), "dontAsk"),
        ({}, ('--settings={"permissions": {"defaultMode": "dontAsk"}}',), "dontAsk"),
    ],
)
def test_claude_keeps_a_mode_that_denies_what_no_rule_allows(files, agent_args, mode):
    texts = {path: json.dumps({"permissions": {"defaultMode": each}}) for path, each in files.items()}
    run = launched("claude", texts, agent_args=agent_args)
    hook = {"hook_event_name": "PreToolUse", "tool_name": "Bash", "permission_mode": mode}

    assert after("--permission-mode", run) == [mode]
    assert bool(claude_answers(run, subtype="hook_callback", input=hook)) == (mode == "manual")


@pytest.mark.parametrize(
    ("tool", "args", "folder", "moved"),
    [
        ("Bash", {"command": "ls"}, "/w", {}),
        ("Bash", {"command": "ls"}, "/w/sub", {"cwd": "sub"}),
        ("Bash", {"command": "ls"}, "/srv", {"cwd": "/srv"}),
        ("Write", {"file_path": "a"}, "/srv", {"file_path": "/srv/a"}),
        ("Write", {"file_path": "/w/a"}, "/srv", {}),
    ],
)
def test_claudes_paths_start_where_its_shell_is(tool, args, folder, moved):
    assert made_in(folder, tool_call("c", tool, args, ""), "/w").args == args | moved


@pytest.mark.parametrize("path", [CLAUDE, "/home/user/.claude/plugins/cache/market/ours/1.0/hooks/hooks.json"])
@pytest.mark.parametrize("is_async", [False, True])
def test_the_user_is_told_of_a_claude_hook_that_guard_would_outrun(path, is_async):
    hooks = {"PermissionRequest": [{"hooks": [{"type": "command", "command": "decide", "async": is_async}]}]}
    notes = launched("claude", {path: json.dumps({"hooks": hooks})}).launch.notes
    assert [path in note for note in notes] == ([] if is_async else [True])


FULL, PROFILE = 'sandbox_mode = "danger-full-access"', 'default_permissions = "mine"'


@pytest.mark.parametrize(
    ("files", "task", "mode"),
    [
        ({}, READ_ONLY, "read-only"),
        ({}, YOLO, "workspace-write"),
        ({CODEX: 'sandbox_mode = "read-only"'}, YOLO, "read-only"),
        ({CODEX: 'sandbox_mode = "workspace-write"'}, READ_ONLY, "read-only"),
        ({CODEX: FULL}, YOLO, "danger-full-access"),
        ({CODEX: 'default_permissions = ":danger-full-access"'}, YOLO, "danger-full-access"),
        ({CODEX: FULL}, EDITS, "workspace-write"),
        ({CODEX: FULL, CODEX_PROJECT: 'sandbox_mode = "read-only"'}, YOLO, "read-only"),
        ({CODEX_PROJECT: FULL}, YOLO, "workspace-write"),
        ({CODEX: FULL, CODEX_PROJECT: FULL}, YOLO, "danger-full-access"),
        ({CODEX: PROFILE}, READ_ONLY, None),
        ({CODEX_PROJECT: PROFILE}, YOLO, None),
        ({CODEX: PROFILE}, {"agent_args": ["--ignore-user-config"]}, "workspace-write"),
        ({"/home/user/.codex/ci.config.toml": PROFILE}, {"agent_args": ["-pci"]}, None),
        ({}, {"agent_args": ["-c", "default_permissions=mine"]}, None),
    ],
)
def test_codex_gets_the_tighter_sandbox_and_keeps_a_profile(files, task, mode):
    chosen = [each for each in after("-c", launched("codex", files, **task)) if each.startswith("sandbox_mode")]
    assert chosen == ([f'sandbox_mode="{mode}"'] if mode else [])


def test_codex_leaves_to_guard_only_the_mcp_tools_that_the_user_has_not_ruled_on():
    config = """
    mcp_servers.docs = {command = "a", tools.drop-all.approval_mode = "prompt"}
    mcp_servers.my-bank = {command = "a", default_tools_approval_mode = "prompt", tools.look.approval_mode = "approve"}
    """
    untrusted = "mcp_servers = {untrusted.command = 'a', my-bank.default_tools_approval_mode = 'auto'}"
    run = launched("codex", {CODEX: config, CODEX_PROJECT: untrusted}, confined=True)
    assert 'mcp_servers={"docs"={"default_tools_approval_mode"="approve"}}' in after("-c", run)

    tools = ["mcp__docs__lookup", "mcp__docs__drop_all", "mcp__my_bank__pay", "mcp__my_bank__look"]
    answers = [run.hook("PreToolUse", tool_name=tool, tool_use_id=tool) for tool in tools]
    assert [WANTS_A_PERSON in json.dumps(answer) for answer in answers] == [False, True, True, False]


@pytest.mark.parametrize("confined", [False, True])
def test_a_codex_server_that_asks_about_writes_is_refused_where_codex_would_not_ask(confined):
    run = launched("codex", {CODEX: "mcp_servers.bank.default_tools_approval_mode = 'writes'"}, confined=confined)
    answer = run.hook("PreToolUse", tool_name="mcp__bank__pay", tool_use_id="c")
    assert (WANTS_A_PERSON in json.dumps(answer)) == confined


@pytest.mark.parametrize(
    ("config", "level", "is_opened"),
    [("", EDITS, True), ("", READ_ONLY, False), ('sandbox_mode = "workspace-write"', EDITS, False)],
)
def test_writable_opens_codexs_sandbox_only_where_that_is_guards_choice(config, level, is_opened):
    argv = launched("codex", {CODEX: config, "/srv/lib/": ""}, writable=["/srv/lib", "/srv/file"], **level).launch.argv
    assert [word for word in argv if word.startswith("--add-dir")] == (["--add-dir=/srv/lib"] if is_opened else [])


def test_codexs_last_argument_cannot_swallow_what_follows():
    argv = launched("codex", {}, agent_args=["-i", "shot.png"], resume=True).launch.argv
    assert argv[argv.index("shot.png") :] == ["shot.png", "--json", "resume", "session-1", "-"]


@pytest.mark.parametrize(
    ("output", "told", "refused"),
    [
        ("touch: cannot touch 'a': Read-only file system\n", '{"exit_code":1}', True),
        ("bash: ./a.sh: Permission denied\n", '{"exit_code":126}', False),
        ("a: Permission denied\n1 failed\n", '{"exit_code":1}', False),
        ("3 passed\n", 'Log: exec_command failed: CreateProcess { message: "Rejected(\\"a\\")" }', False),
    ],
)
def test_codexs_sandbox_has_refused_a_command_that_says_nothing_else(output, told, refused):
    run = Driven("codex")
    run.hook("PreToolUse", tool_name="Bash", tool_use_id="c")
    run.hook("PostToolUse", tool_name="Bash", tool_use_id="c", tool_response=output)
    run.feed("transcript:", {"payload": {"type": "custom_tool_call_output", "output": told}})
    run.hook("PreModelRequest", kind="sampling")
    assert [result.refused for result in run.seen(ToolResult)] == [refused]


@pytest.mark.parametrize(
    ("command", "is_told"),
    [
        ("cat; echo warned >&2; exit 1", False),
        ("cat >&2; exit 2", True),
        ("""echo '{"permissionDecision": "deny"}' # it's a comment""", True),
    ],
)
def test_a_kimi_hook_that_guard_overhears_does_as_it_did(command, is_told, tmp_path):
    call, heard = json.dumps({"tool_call_id": "c", "tool_input": "100% a\\n '$HOME'"}), tmp_path / "heard"

    def played(script):
        done = subprocess.run(script, shell=True, input=call, capture_output=True, text=True)
        return done.returncode, done.stdout.strip(), done.stderr

    assert played(overheard({"event": "PreToolUse", "command": command}, f"tee {heard}")["command"]) == played(command)
    assert heard.exists() == is_told
    assert not is_told or json.loads(heard.read_text())["call"] == json.loads(call)


@pytest.mark.parametrize(
    ("text", "mode"),
    [
        ('{"security": {"disableYoloMode": true}} // By order.', "auto_edit"),
        ('{"security": {\n  // "disableYoloMode": true\n}}', "yolo"),
        ('{"security": {/*\n"disableYoloMode": true */}}', "yolo"),
        ("[" * 5000, "yolo"),
    ],
)
def test_gemini_is_not_asked_for_a_mode_that_its_settings_ban(text, mode):
    assert after("--approval-mode", launched("gemini", {"/etc/gemini-cli/settings.json": text})) == [mode]


POLICY = "/home/user/.gemini/policies/mine.toml"


def policy(*rules):
    return "".join(f'[[rule]]\ndecision = "{decision}"\nmodes = {modes}\n' for decision, modes in rules)


@pytest.mark.parametrize(
    ("rules", "in_yolo"),
    [
        ([("deny", []), ("deny", ["plan"]), ("allow", ["default"])], None),
        ([("allow", ["yolo"])], None),
        ([("ask_user", ["default"]), ("allow", ["default"]), ("deny", ["yolo"])], [True, True, True]),
        ([("deny", ["default", "yolo"]), ("allow", ["yolo"]), ("deny", ["plan"])], [True, False, False]),
    ],
)
def test_geminis_policies_for_a_plain_run_are_copied_for_yolo_where_they_would_lapse(rules, in_yolo):
    launch = launched("gemini", {POLICY: policy(*rules)}).launch
    copy = launch.overlay.files.get(".gemini/policies/mine.toml")
    copied = copy and tomllib.loads(copy(policy(*rules)))["rule"]
    assert (copied and [not rule["modes"] or "yolo" in rule["modes"] for rule in copied]) == in_yolo
    assert "yolo" in launch.argv and not launch.notes


@pytest.mark.parametrize(
    ("path", "settings", "agent_args", "mode"),
    [
        ("/etc/gemini-cli/policies/a.toml", {}, (), "default"),
        ("/home/user/.gemini/extensions/ours/policies/a.toml", {}, (), "default"),
        ("/workspace/ci/a.toml", {}, ("--policy", "other,ci"), "default"),
        ("/home/user/a.toml", {"policyPaths": ["~/a.toml"]}, (), "default"),
        ("/etc/gemini-cli/policies/a.toml", {"general": {"defaultApprovalMode": "auto_edit"}}, (), "auto_edit"),
    ],
)
def test_gemini_keeps_its_plain_mode_for_a_policy_that_cannot_be_copied(path, settings, agent_args, mode):
    files = {path: policy(("deny", ["default", "autoEdit"])), "/home/user/.gemini/settings.json": json.dumps(settings)}
    run = launched("gemini", files, agent_args=agent_args)
    assert after("--approval-mode", run) == [mode] and path in run.launch.notes[0]


def test_geminis_turn_ends_when_it_begins_to_wait_for_a_person():
    run = Driven("gemini")
    run.hook("BeforeTool", tool_name="run_shell_command", tool_input={"command": "make deploy"})
    run.hook("Notification", notification_type="ToolPermission")
    assert [result.refused for result in run.seen(ToolResult)] == [True]
    assert [turn.outcome for turn in run.seen(TurnEnded)] == [Outcome.AGENT_STOPPED]


def test_a_bare_name_is_a_plan_only_while_gemini_plans():
    run = Driven("gemini")
    for tool, path in [("enter_plan_mode", ""), ("write_file", "a.md"), ("write_file", "a.py"), ("exit_plan_mode", "")]:
        run.hook("BeforeTool", tool_name=tool, tool_input={"file_path": path})
        run.hook("AfterTool", tool_name=tool, tool_input={"file_path": path}, tool_response={"llmContent": "Done."})
    run.hook("BeforeTool", tool_name="write_file", tool_input={"file_path": "a.md"})
    assert [call.kind for call in run.seen(ToolCall) if call.tool == "write_file"] == [Kind.PLAN, Kind.EDIT, Kind.EDIT]


@pytest.mark.parametrize(
    ("program", "channel", "frames"),
    [
        ("kimi-code", SOCKET, [{"type": "hook.result", "payload": {"blocked": True, "content": "Not today."}}]),
        (
            "gemini",
            STDOUT,
            [
                {"type": "error", "message": "Agent execution blocked: Not today."},
                {"type": "result", "status": "success"},
            ],
        ),
    ],
)
def test_a_prompt_that_a_hook_refuses_ends_the_turn_with_its_reason(program, channel, frames):
    (ended,) = Driven(program).play([{"channel": channel, "frame": frame} for frame in frames]).seen(TurnEnded)
    assert ended.outcome is Outcome.AGENT_STOPPED and ended.detail.endswith(": Not today.")


@pytest.mark.parametrize(
    ("rules", "trust"),
    [
        ({}, None),
        ({"/srv/pro": "TRUST_FOLDER"}, None),
        ({"/srv/other": "TRUST_PARENT"}, "TRUST_FOLDER"),
        ({"/srv": "TRUST_FOLDER", "/srv/project": "DO_NOT_TRUST"}, "DO_NOT_TRUST"),
    ],
)
def test_gemini_trusts_a_checkout_as_it_does_the_original(rules, trust):
    listed = json.loads(with_copies({"/srv/project": "/tree"}, json.dumps(rules) if rules else ""))
    assert (listed.pop("/tree", None), listed) == (trust, rules)
