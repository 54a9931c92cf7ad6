"""Write modes, the floor, coaching and interceptors."""

import shlex

import pytest

from guardrun.drivers.events import Action, Kind, ModeSet, PathsResolved, Retry, ToolCall
from guardrun.reports.redaction.redactor import Redactor
from guardrun.reports.redaction.scrubbing import MAX_STRING, Scrubber
from guardrun.supervisor.judge.access.approvals import Permissions
from guardrun.supervisor.judge.access.settings import AccessSettings
from tests.supervisor.judge.session import Session, name, page
from tests.supervisor.judge.test_rules import HERE, session

SET_MODE = "mcp__guard__guard_set_mode"


def said(agent):
    return [each.message for each in agent.decisions if each.detector == "coach"]


@pytest.mark.parametrize(
    ("mode", "writable", "not_writable"),
    [
        (
            "implement",
            "src/a.py lib/b/c.js tests/t.py ./src/../lib/a",
            "src2/a.py a/src/b src/../a.py ../src/a README.md",
        ),
        ("test", "tests/a.py pkg/a_test.go web/a.spec.ts", "src/a.py src/contest.py"),
        ("docs", "docs/a.png README.md src/notes.md", "src/a.py docs.py /srv/a.md"),
        ("implement", "/home/ada/.claude/projects/p/memory/a.md", "/home/ada/.claude/projects/p/a.jsonl"),
        ("explore", "/home/ada/.claude/plans/a.md", "src/a.py /home/ada/.claude/plans/a.sh"),
        ("review", "", "src/a.py"),
        ("web", "web/a.css app/b.html /tmp/web/c", "webs/a.css app/deep/b.html"),
    ],
)
def test_what_each_mode_may_write(mode, writable, not_writable):
    modes = {"web": {"writable": ["./web/", "app/*.html", "/tmp/web"], "strategy": "Keep to the front end."}}
    for path in (*writable.split(), *not_writable.split()):
        expected = None if path in writable.split() else Action.BLOCK
        assert session(mode=mode, modes=modes).write(path, "x") == expected, path
        assert session(mode=mode, modes=modes).sh(f"echo x > {path}") == expected, path


@pytest.mark.parametrize(
    "command",
    [
        *("echo a | tee -a a.py", "cp src/a a.py", "mv a.py src/", "mv src/a .", "rm a.py", "sed -i s/a/b/ a.py"),
        *("ln -s ../a.py src/b", "cd src && touch ../a.py", "sudo tee a.py", "bash -c 'date >> a.py'", "dd of=a.py"),
        *("echo > $out", "ls | xargs rm", "git apply fix.diff", "patch -p1 < fix.diff", "find . -name a -delete"),
        *("python -c \"open('a.py', 'w')\"", "perl -pi -e s/a/b/ a.py", "tar xf a.tar", "curl -o a.py a.example"),
        *(
            "cat script | sh",
            '"$tool" a',
            "echo 'unclosed",
            "git rm a.py",
            "ruff format",
            "cp -t . src/a",
            "rm src/{a,../b}",
        ),
        *(
            "find src -exec rm {} +",
            "awk '{print > \"a.py\"}' b",
            "./rm a.py",
            "eval 'touch a.py'",
            "sudo " * 9 + "touch a.py",
        ),
        "apply_patch <<EOF\n*** Begin Patch\n*** Update File: src/a\n*** Move to: a.py\n*** End Patch\nEOF",
    ],
)
def test_a_restricted_mode_refuses_shell_writes_elsewhere_and_opaque_ones(command):
    agent = session(mode="implement")
    assert agent.sh(command) == Action.BLOCK
    assert "the write mode" in agent.decisions[0].message


@pytest.mark.parametrize(
    "command",
    [
        *("pytest -q 2>&1 | tail", "python tool.py", "cp a.py src/", "cd src && sed -i s/a/b/ a.py", "git status"),
        *("git add -A && git commit -m x", "git checkout -b fix", "git mv src/a src/b", "ruff format src", "tar tf a"),
        *("mkdir -p tests/unit", "curl -s a.example > /dev/null", "wget -qO- a.example", "truncate -s 0 src/a"),
    ],
)
def test_a_restricted_mode_lets_work_go_on(command):
    assert session(mode="implement").sh(command) is None


def test_a_read_only_mode_runs_only_what_is_known_to_read_or_check():
    agent = session(mode="review")
    assert [agent.sh(command) for command in ("git diff", "pytest", "python tool.py")] == [None, None, Action.BLOCK]
    assert [agent.call(tool, Kind.OTHER, {}) for tool in ("mcp__a__get_issue", "mcp__a__merge")] == [None, Action.BLOCK]


def test_a_read_only_mode_is_a_read_only_task():
    for mode, steered in (("free", True), ("explore", False)):
        agent = session(mode=mode)
        for number in range(70):
            agent.read(f"{name(number)}.py", page(number * 40))
        assert bool(agent.decisions) == steered


def test_a_mode_fails_closed():
    assert Session(policy=AccessSettings(mode="gone")).write("src/a.py", "x") == Action.BLOCK
    assert session(mode="implement").call("Write", Kind.EDIT, {"content": "x"}) == Action.BLOCK
    assert session(mode="implement").call("Bash", Kind.SHELL, {}) == Action.BLOCK


def test_a_mode_holds_under_observe_and_is_named_as_the_cause_of_no_work():
    agent = session(mode="docs", observe=True)
    assert (agent.write("a.py", "x"), agent.ran) == (Action.BLOCK, 0)
    assert "mode `docs`" in agent.judge.no_work()


def test_a_link_counts_as_where_it_leads_unless_it_is_itself_removed():
    agent = session(mode="implement")
    for command, action in (("echo > src/python", Action.BLOCK), ("rm src/python", None)):
        agent.send(PathsResolved({"src/python": "/usr/bin/python3", "src": f"{HERE.workspace}/src"}))
        assert agent.sh(command) == action


@pytest.mark.parametrize(
    ("workspace", "path", "action"),
    [
        ("/home/ada/project", "~/.ssh/authorized_keys", Action.BLOCK),
        ("/home/ada/project", "../.aws/config", Action.BLOCK),
        ("/home/ada/project", "/etc/hosts", Action.BLOCK),
        ("/home/ada/project", ".git/hooks/pre-commit", Action.BLOCK),
        ("/home/ada/project/app", "../.git/config", Action.BLOCK),
        ("/home/ada", ".ssh/config", Action.BLOCK),
        ("/", "etc/passwd", Action.BLOCK),
        ("/usr/share/app", "/usr/share/other", Action.BLOCK),
        ("/usr/share/app", "src/a.py", None),
        ("/etc/nginx", "nginx.conf", None),
        ("/home/ada/project", ".github/workflows/ci.yml", None),
        ("/home/ada/project", "etc/app.conf", None),
        ("/home/ada/project", "/etcetera/a", None),
    ],
)
def test_the_floor(workspace, path, action):
    assert Session(permissions=Permissions(workspace=workspace)).write(path, "x") == action


@pytest.mark.parametrize(
    ("command", "action"),
    [
        ("rsync -a src/ /tmp/copy/ --exclude .git", None),
        ("rsync -a src/ copy -e /usr/bin/ssh", None),
        ("black . --exclude .git", None),
        ("ruff format --config /etc/ruff.toml .", None),
        ("rsync -a src/ /etc/app --exclude build", Action.BLOCK),
        ("install app /usr/bin/app -m 755", Action.BLOCK),
    ],
)
def test_the_value_of_an_option_is_not_a_written_file(command, action):
    assert session().sh(command) == action


def test_the_floor_can_be_raised_and_lifted():
    agent = session(write_floor=["!/etc/hosts", "vendor"])
    assert [agent.write(path, "x") for path in ("/etc/hosts", "/etc/passwd", "vendor/a")] == [None, *[Action.BLOCK] * 2]
    assert agent.sh("echo a | sudo tee /etc/motd") == Action.BLOCK


def test_confined_writes():
    agent = session(confine_writes=True)
    assert [agent.write(path, "x") for path in ("a.py", "/tmp/a", "../other/a")] == [None, None, Action.BLOCK]


@pytest.mark.parametrize(
    ("settings", "action"),
    [
        ({"permissions": HERE._replace(approve="edits", allow=("echo *",))}, Action.REFUSE),
        ({"permissions": HERE, "policy": AccessSettings(mode="implement")}, Action.BLOCK),
        ({"permissions": HERE}, None),
    ],
)
def test_a_clipped_command_or_patch_passes_only_where_everything_does(settings, action):
    filler = "+x\n" * (MAX_STRING // 4)
    patch = f"*** Begin Patch\n*** Add File: src/a\n{filler}*** Add File: ../b\n{filler}*** End Patch"
    texts = {"patch": patch, "command": f"echo '{filler}'; touch ../b; echo '{filler}'"}
    clipped = Scrubber(Redactor(set())).scrub(texts)[0]
    assert Session(**settings).call("apply_patch", Kind.EDIT, {"command": clipped["patch"]}) == action
    assert Session(**settings).sh(clipped["command"]) == action
    assert Session(**settings).write("src/big.txt", clipped["patch"]) is None


def test_the_agent_may_change_a_mode_that_is_not_fixed():
    agent = Session(permissions=HERE._replace(approve="edits"), policy=AccessSettings(mode="explore"))
    assert agent.call(SET_MODE, Kind.OTHER, {"mode": "nonsense"}) == Action.BLOCK
    agent.call(SET_MODE, Kind.OTHER, {"mode": "free"}, "The user declined.", ok=False)
    assert agent.latest.mode == "explore"
    assert agent.call(SET_MODE, Kind.OTHER, {"mode": "Docs"}) is None
    assert [agent.write(path, "x") for path in ("a.md", "a.py")] == [None, Action.BLOCK]
    agent.send(ModeSet("review", locked=True))
    assert (agent.call(SET_MODE, Kind.OTHER, {"mode": "free"}), agent.latest.mode) == (Action.BLOCK, "review")


def test_automatic_changes_of_mode_cannot_oscillate():
    agent, modes = session(mode="implement", auto_explore=True, disabled_detectors=["failure_spiral"]), []
    for number in range(130):
        agent.sh(f"pytest {name(number)}", f"error: {name(number + 500)}", ok=False)
        modes.append(agent.latest.mode)
    assert modes == ["implement"] * 2 + (["explore"] * 20 + ["implement"] * 20) * 2 + ["implement"] * 48


@pytest.mark.parametrize("settings", [{}, {"auto_explore": True, "lock_mode": True}])
def test_no_automatic_change_unless_asked_for_and_free_to(settings):
    agent = session(**settings)
    for number in range(4):
        agent.sh(f"pytest {name(number)}", f"error: {name(number)}", ok=False)
    assert agent.latest.mode == "free"


def failed_edits(agent):
    agent.read("a.py", page(0))
    for number in range(3):
        agent.edit(f"{name(number)}.md", name(number), "b", error="Not found.")


def untested_edits(agent):
    agent.sh("pytest")
    for number in range(8):
        agent.write(f"src/{name(number)}.py", name(number))


def code_first(agent):
    for number in range(3):
        agent.write(f"src/{name(number)}.py", name(number))


def single_reads(agent):
    for number in range(8):
        agent.read(f"{name(number)}.py", page(number * 40))


def shell_for_reading(agent):
    agent.read("a.py", page(0))
    for number in range(1, 4):
        agent.sh(f"cat {name(number)}.py", page(number * 40))


def analysis(agent):
    for number in range(25):
        agent.sh(f"git grep {name(number)}", page(number * 40))


def one_test_again_and_again(agent):
    for number in range(4):
        agent.write("tests/test_a.py", name(number))


def flapping(agent):
    for mode in ("docs", "test", "review", "implement"):
        agent.call(SET_MODE, Kind.OTHER, {"mode": mode}, mode)
    agent.sh("ls")


@pytest.mark.parametrize(
    ("habit", "words"),
    [
        (failed_edits, "again with Read"),
        (untested_edits, "8 edits without running a test"),
        (code_first, "have not looked at a test"),
        (single_reads, "several in one step."),
        (shell_for_reading, "use Read in place of the shell"),
        (analysis, "25 times in a row"),
        (one_test_again_and_again, "tests/test_a.py 4 times"),
        (flapping, "mode keeps changing"),
    ],
)
def test_the_coach_gives_one_hint_and_only_when_switched_on(habit, words):
    quiet, coached = session(), session(coach=True)
    habit(quiet)
    habit(coached)
    assert quiet.decisions == []
    assert [words in message for message in said(coached)] == [True]
    assert any(words in each for each in quiet.judge.status()["suggestions"])


def test_the_coach_knows_the_mode_and_the_agent_s_tools():
    for mode, habit in (("explore", analysis), ("test", one_test_again_and_again)):
        habit(agent := session(coach=True, mode=mode))
        assert said(agent) == []
    agent = session(coach=True)
    for number in range(6):
        agent.sh(f"cat {name(number)}.py", page(number * 40))
    assert said(agent) == []


@pytest.mark.parametrize(
    ("level", "actions"),
    [("observe", [None, None]), ("suggest", [Action.STEER, None]), ("redirect", [Action.BLOCK] * 2)],
)
def test_interceptors(level, actions):
    interceptors = [{"command": "grep *", "tool": "Grep", "level": level}]
    agent = session(interceptors=interceptors)
    assert [agent.sh(f"cd src && grep -r {word} .", word) for word in ("a", "b")] == actions
    assert all("Use Grep" in each.message for each in agent.decisions)
    assert agent.sh("pytest | grep FAILED") is None
    observer = session(interceptors=interceptors, observe=True)
    observer.sh("grep a b")
    assert observer.ran == 1


@pytest.mark.parametrize(("retries", "later", "action"), [(2, 1, None), (6, 1, Action.BLOCK), (6, 300, None)])
def test_no_subagent_starts_during_a_retry_storm(retries, later, action):
    agent = Session()
    for _ in range(retries):
        agent.wait(5)
        agent.send(Retry("rate_limited", "429"))
    agent.wait(later)
    assert agent.call("Agent", Kind.SUBAGENT, {"prompt": "Look."}) == action


def test_a_repeat_counts_only_the_calls_that_ran():
    agent = Session()
    for _ in range(8):
        agent.sh("make test", "1 failed", ok=False)
    first, *_, last = (each.message for each in agent.decisions)
    assert "`make test` has run 2 times with the same result and no change between. Change" in first
    assert "has run 3 times" in last and last.endswith("between. 5 refusals did not change its course.")


def test_a_fault_in_the_check_refuses_only_in_a_restricted_mode(monkeypatch):
    monkeypatch.setattr("guardrun.supervisor.judge.access.modes.limits.objection", lambda *_: 1 / 0)
    call = ToolCall("1", "Write", Kind.EDIT, {"file_path": "src/a.py"})
    assert [len(session(mode=mode).judge.judge(call).decisions) for mode in ("free", "implement")] == [0, 1]


def opened(*paths, **settings):
    agent = Session(permissions=HERE, policy=AccessSettings(writable=paths, confine_writes=True, **settings))
    agent.send(PathsResolved({"~": "/home/ada"}))
    return agent


@pytest.mark.parametrize(
    ("writable", "path", "passes"),
    [
        ("/etc/nginx", "/etc/nginx/sites/a.conf", True),
        ("/etc/nginx/", "/etc/nginx/../passwd", False),
        ("/etc/nginx", "/etc/nginx2/a.conf", False),
        ("/etc/*", "/etc/hosts", False),
        ("~/.kube", "/home/ada/.kube/config", True),
        ("../shared", "/home/ada/shared/a", True),
        (".git/hooks", ".git/hooks/pre-commit", True),
        (".git/hooks", ".git/config", False),
        ("/", "/srv/a", True),
        ("~", "/home/ada/.config/guard/config.toml", False),
        ("~/.config/guard", "/home/ada/.config/guard/config.toml", True),
        ("~/.claude", "/home/ada/.claude/settings.json", False),
        ("~/.claude/settings.json", "/home/ada/.claude/settings.json", True),
        ("/etc", "/etc/claude-code/managed-settings.json", False),
    ],
)
def test_a_writable_path_lifts_the_floor_and_the_confinement(writable, path, passes):
    assert opened().write(path, "x") == Action.BLOCK
    assert opened(writable).write(path, "x") == (None if passes else Action.BLOCK)
    assert opened(writable).sh(f"echo x > {path}") == (None if passes else Action.BLOCK)


def test_a_writable_path_lifts_no_mode_and_opens_nothing_through_a_link():
    assert opened("/etc/nginx", mode="docs").write("/etc/nginx/a.conf", "x") == Action.BLOCK
    agent = opened("/etc/nginx")
    agent.send(PathsResolved({"/etc/nginx/link": "/etc/passwd"}))
    assert agent.write("/etc/nginx/link", "x") == Action.BLOCK


@pytest.mark.parametrize(
    ("command", "flag"),
    [
        ("echo x > /etc/nginx/nginx.conf", "--writable /etc/nginx"),
        ("touch /etc/nginx/a /etc/nginx/b /etc/hosts", "--writable /etc/nginx --writable /etc/hosts"),
        ("rm /etc/nginx/*.conf", "--writable /etc/nginx"),
        ("touch '/etc/my app/a'", "--writable '/etc/my app'"),
        ("touch ~/.ssh/config", "--writable /home/ada/.ssh/config"),
        ("touch ~/notes.txt", "--writable /home/ada/notes.txt"),
        ("touch .git/config", "--writable /home/ada/project/.git/config"),
        ("touch ~/.claude/settings.json", "--writable /home/ada/.claude/settings.json"),
    ],
)
def test_a_refusal_names_the_flag_that_lets_the_write_through(command, flag):
    agent = opened()
    agent.send(ToolCall("1", "Bash", Kind.SHELL, {"command": command}))
    assert agent.latest.flag == flag
    assert opened(*shlex.split(flag)[1::2]).sh(command) is None
    agent = opened(mode="docs")
    agent.send(ToolCall("1", "Bash", Kind.SHELL, {"command": command}))
    assert agent.latest.flag == ""
