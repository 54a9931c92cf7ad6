"""Nothing here is run: the commands are only judged."""

import shlex
from typing import Any

import pytest

from guardrun.drivers.events import Action, Kind, PathsResolved, ToolCall
from guardrun.supervisor.judge.access.approvals import Permissions
from guardrun.supervisor.judge.access.settings import AccessSettings
from guardrun.supervisor.judge.analysis.call import analyse
from guardrun.supervisor.judge.judge import Judge
from guardrun.supervisor.judge.progress.tuning import Tuning

NONE, EDITS, ALL = (Permissions(approve, workspace="/w") for approve in ("none", "edits", "all"))


def sh(command: object, **args: Any) -> ToolCall:
    return ToolCall("c", "Bash", Kind.SHELL, {"command": command, **args})


def write(path: str) -> ToolCall:
    return ToolCall("c", "Write", Kind.EDIT, {"file_path": path, "content": ""})


def refusal(call: ToolCall, permissions: Permissions) -> str:
    judge = Judge(permissions=permissions, policy=AccessSettings(writable=permissions.writable))
    decisions = judge.judge(call).decisions
    assert judge.faults == []
    return "".join(each.message for each in decisions if (each.action, each.detector) == (Action.REFUSE, "approval"))


def flag(call: ToolCall, permissions: Permissions) -> str:
    """What the user is told to add. With it, the same call must be approved."""
    told = Judge(permissions=permissions).judge(call).flag
    words = shlex.split(told)
    for option, value in zip(words[::2], words[1::2], strict=True):
        if option == "--approve":
            permissions = permissions._replace(approve=value.replace("workspace", "all"))
        elif option == "--allow":
            permissions = permissions._replace(allow=(*permissions.allow, value))
        else:
            permissions = permissions._replace(writable=(*permissions.writable, value))
    assert not told or refusal(call, permissions) == ""
    return told


@pytest.mark.parametrize(
    "command",
    [
        "cat a | grep -n b | sort | uniq -c | head -5",
        "cd src && ls -la 2>&1",
        "git status --short; git diff HEAD~1 -- a; git branch -a",
        "sed -n '1,20p;/^def w/,+3p' a",
        "sed 's/a/b/g' a",
        "awk 'NR>3 {print $1}' a",
        "find . -name '*.py' | xargs wc -l",
        "find . -name '*.py' -exec grep -l x {} +",
        'for f in $(ls); do echo "$f"; wc -l "$f"; done',
        "LC_ALL=C grep x a 2>/dev/null || echo none",
        "[ -f a ] && cat < a",
        "cat <<'EOF'\n$(rm a)\nEOF",
        "echo 'rm a > b'",
        "command -v python",
        "python3 --version",
        ["bash", "-lc", "rg foo"],
        "git branch --merged main; git branch -r --contains $sha",
        "git branch --sort=-committerdate --format '%(refname)'",
        "git submodule status --recursive; git config user.name; git config --global --get-regexp '^alias'",
        "git tag -n5; git tag --points-at HEAD; git symbolic-ref --short HEAD; git remote -v; git clean -nd",
        "pip list; pip3 show -f rich; python -I -m pip freeze; uv pip list --format=json; dpkg -l",
        "npm ls --depth=0; pnpm why react; go env GOPATH; gem list; conda env list; poetry show --tree",
        "tar -tzf a.tgz; tar tvf a.tar; tar --list --file=a.tar; unzip -l a.zip; gzip -dc a.gz",
        "awk '/^a/ {printf \"%s -> %s|\", $1, $2}' a",
    ],
)
def test_reading_always_passes(command: object) -> None:
    assert refusal(sh(command), NONE) == ""


@pytest.mark.parametrize(
    "command",
    [
        "make",
        "pytest",
        "./cat a",
        "$TOOL a",
        "ls; ./x",
        "ls\n./x",
        "ls & ./x",
        "echo $(./x)",
        "echo `./x`",
        "A=$(./x) ls",
        "cat <(./x)",
        "cat < $(./x)",
        "cat <<EOF\n$(./x)\nEOF",
        "cat <<EOF\n`./x`\nEOF",
        "cat <<EOF | ./x\na\nEOF",
        "cat <<EOF && ./x\na\nEOF",
        "f() { ./x; }",
        "bash -c './x'",
        "env A=1 timeout 5 ./x",
        "ls | xargs ./x",
        "ls | xargs rm",
        "PATH=. ls",
        "PATH=.; ls",
        "export GIT_EXTERNAL_DIFF=./x; git diff",
        "find . -delete",
        "find . -exec ./x {} +",
        "find . 2>/dev/null -delete",
        "sort -o /srv/a b",
        "uniq a /srv/b",
        "sed -n 'w /srv/a' b",
        "sed 's/a/b/e' c",
        "sed -f script a",
        "awk '{print > \"/srv/a\"}' b",
        "awk 'BEGIN {system(\"x\")}'",
        "rg --pre ./x a",
        "git -c core.pager=./x log",
        "git diff --output=/srv/a",
        "git branch new",
        "git stash",
        "git commit -m a",
        "python -c 'print(1)'",
        "echo a > /srv/b",
        "echo a > ../b",
        "echo a > ~/b",
        "echo a > $HOME/b",
        "echo a >& /srv/b",
        "{ echo a; } > /srv/b",
        "> /srv/b",
        "cd /srv && echo a > b",
        "cd $X && echo a > b",
        "(cd sub); echo a > ../b",
        "echo a | tee /srv/b",
        "cp a /srv/b",
        "cp -t /srv a",
        "mv /srv/a b",
        "rm -rf .",
        "echo 'unclosed",
        "echo new | xargs git branch",
        "git branch -v new",
        "git config user.name $NAME",
        "git config user.{name,email}",
        "git config user.name me",
        "git symbolic-ref HEAD refs/heads/b",
        "git submodule update",
        "git grep -nOvim a",
        "pip install rich",
        "pip list --log /srv/a",
        "PIP_LOG=/srv/a pip list",
        "npm config set a b",
        "go env -w A=b",
        "cargo tree",
        "tar -tf a.tar --to-command=./x",
        "tar -tf host:a.tar",
        "unzip a.zip",
        "source .venv/bin/activate",
        "gh pr diff 7",
        None,
    ],
)
@pytest.mark.parametrize("permissions", [NONE, EDITS])
def test_the_rest_is_refused_with_the_flag_that_allows_it(command: object, permissions: Permissions) -> None:
    assert "--a" not in refusal(sh(command), permissions)
    assert flag(sh(command), permissions)
    assert refusal(sh(command), ALL) == ""


@pytest.mark.parametrize(
    "call",
    [
        write("a.py"),
        write("/w/src/a.py"),
        sh("mkdir -p src && cat > src/a.py <<'EOF'\nx\nEOF"),
        sh("cd src && sed -i 's/a/b/' ../a.py"),
        sh("cp /etc/hosts a; mv a b; rm b"),
        sh("apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: a\n+x\n*** End Patch\nEOF"),
        ToolCall("c", "apply_patch", Kind.EDIT, {"command": "*** Begin Patch\n*** Update File: a.py\n"}),
    ],
)
def test_edits_in_the_workspace_need_approve_edits(call: ToolCall) -> None:
    assert flag(call, NONE) == "--approve edits"
    assert refusal(call, EDITS) == ""


@pytest.mark.parametrize(
    "call",
    [
        write("/w2/a.py"),
        write("src/../../a.py"),
        sh("echo a > b", workdir="/srv"),
        ToolCall("c", "apply_patch", Kind.EDIT, {"command": "*** Update File: a\n*** Move to: /srv/a\n"}),
        ToolCall("c", "Write", Kind.EDIT, {}),
    ],
)
def test_other_places_need_a_wider_flag(call: ToolCall) -> None:
    assert flag(call, EDITS).startswith(("--approve edits --writable", "--approve workspace", "--approve all"))


def test_a_link_out_of_the_workspace() -> None:
    judge, call = Judge(permissions=EDITS), sh("cd src && echo a > link")
    assert analyse(call).written_paths == ["src/link"]
    judge.judge(PathsResolved({"src/link": "/srv/a"}))
    assert [each.action for each in judge.judge(call).decisions] == [Action.REFUSE]


@pytest.mark.parametrize(
    ("command", "passes"),
    [
        ("pytest", True),
        ("cd a && timeout 9 pytest -q 2>&1 | tail", True),
        ("npm test && pytest", True),
        ("npm test -- -u", False),
        ("pytest; ./x", False),
        ("pytest $(./x)", False),
        ("pytest > a.py", False),
    ],
)
def test_every_command_of_a_compound_must_be_allowed(command: str, passes: bool) -> None:
    assert (refusal(sh(command), NONE._replace(allow=("pytest *", "npm test"))) == "") == passes


def test_questions_and_escapes_are_always_refused() -> None:
    assert "Decide for yourself" in refusal(ToolCall("c", "Ask", Kind.QUESTION, {}), ALL)
    assert "foreground" in refusal(ToolCall("c", "Agent", Kind.SUBAGENT, {}, escapes=True), ALL)


def test_approvals_hold_under_observe_and_for_exempt_tools() -> None:
    judge = Judge(Tuning(exempt_tools=("Write",)), NONE, observe=True)
    assert [(each.action, each.enforced) for each in judge.judge(write("a")).decisions] == [(Action.REFUSE, True)]


def test_a_user_can_say_what_a_tool_does() -> None:
    judge = Judge(Tuning(tool_kinds={"mcp__docs__get": "read"}), NONE)
    assert judge.judge(ToolCall("c", "mcp__docs__get", Kind.OTHER, {})).decisions == []


def test_a_crash_refuses() -> None:
    judge = Judge(Tuning(tool_kinds={"Bash": "no such kind"}), NONE)
    assert [each.action for each in judge.judge(sh("ls")).decisions] == [Action.REFUSE]
    assert judge.faults[0].startswith("tool_kinds: ValueError")


@pytest.mark.parametrize("glob", ["*.[oa]", "*.[0-9]", "*/*.[ch]", "*.?"])
def test_removing_files_by_their_extension_is_an_edit(glob: str) -> None:
    assert not refusal(sh(f"rm -f {glob}"), EDITS)


@pytest.mark.parametrize("glob", ["*", "./*", "*/*", "*.*", "*.?*", "[a-z]*", "*.[!o]"])
def test_removing_files_of_any_name_takes_the_workspace(glob: str) -> None:
    assert "the workspace itself" in refusal(sh(f"rm -rf {glob}"), EDITS)


TESTING = EDITS._replace(allow=("pytest *", "jest *", "install *"))


@pytest.mark.parametrize(
    "command",
    [
        "python -m pytest -q",
        "python3.12 -X dev -m pytest",
        ".venv/bin/pytest",
        "/opt/env/bin/python -m pytest",
        "uv run pytest",
        "uv run --frozen --extra dev python -m pytest",
        "uv run --with pytest pytest",
        "poetry run pytest",
        "conda run -n dev pytest",
        "coverage run -m pytest",
        "npx --yes jest",
        "yarn jest",
        "pnpm exec jest",
        "node_modules/.bin/jest",
        "source .venv/bin/activate && pytest",
        ". venv/bin/activate",
        "cd x && env A=1 timeout 60 uv run timeout 5 pytest > /tmp/out 2>&1",
        ".venv/bin/pip list",
        "cargo tree",
    ],
)
def test_a_glob_sees_through_launchers_and_environments(command: str) -> None:
    assert refusal(sh(command), TESTING) == ""


@pytest.mark.parametrize(
    "command",
    [
        "uv run rm -rf x",
        "uv run python -c 'import pytest'",
        "uv run --env-file pytest ./x",
        "uv run --with other pytest",
        "uv run -n ./x pytest",
        "uv run --no-group pytest ./x",
        "npx --extra ./x jest",
        "npx -p other jest",
        "npx -c ./x jest",
        "npx pip list",
        "yarn install",
        "python pytest",
        "python -cx -m pytest",
        "bash pytest",
        "./pytest",
        "./uv run pytest",
        "docker run image pytest",
        "sudo pytest",
        "source evil.sh && pytest",
        "source evil.sh bin/activate",
        "source $X/bin/activate",
        "PATH=. pip list",
        "uv run pytest > ../out",
    ],
)
def test_a_launcher_approves_nothing_else(command: str) -> None:
    assert flag(sh(command), TESTING)


@pytest.mark.parametrize(
    ("glob", "tool", "passes"),
    [
        ("mcp__github__*", "mcp__github__create_issue", True),
        ("mcp_github_*", "mcp_github_create_issue", True),
        ("Deploy", "Deploy", True),
        ("mcp__github__*", "mcp__db__drop", False),
        ("*", "mcp__db__drop", False),
        ("m*", "mcp__db__drop", False),
        ("python*", "python_repl", False),
    ],
)
def test_a_glob_may_name_a_tool(glob: str, tool: str, passes: bool) -> None:
    assert flag(ToolCall("c", tool, Kind.OTHER, {}), NONE._replace(allow=(glob,))) == (
        "" if passes else f"--allow {tool}"
    )


def test_a_named_edit_tool_stays_in_the_workspace_and_a_named_shell_approves_no_command() -> None:
    named = NONE._replace(allow=("Write", "Bash"))
    assert not refusal(write("a"), named)
    assert refusal(write("/srv/a"), named)
    assert refusal(sh("./x"), named)


@pytest.mark.parametrize(
    ("command", "wanted"),
    [
        ("gh pr diff 7", "--allow 'gh pr diff *'"),
        ("git commit -m 'a b'", "--allow 'git commit *'"),
        ("npm run build", "--allow 'npm run build *'"),
        ("source .venv/bin/activate && uv run pytest tests", "--allow 'pytest *'"),
        ("uv run tool.py a", "--allow 'uv run tool.py *'"),
        ("python -m http.server 80", "--allow 'python -m http.server *'"),
        ("python -c 'print(1)'", "--allow 'python -c *'"),
        ("make test > log; ./x", "--approve edits --allow 'make test *' --allow './x *'"),
        ("python -m pip install rich", "--allow 'python -m pip install *'"),
        ("python <<EOF\nprint(1)\nEOF", "--allow python"),
        ("$TOOL", "--approve workspace"),
        ("rm -rf /tmp/build", "--approve workspace"),
        ("./x > '/srv/my data/a'", "--approve edits --allow './x *' --writable '/srv/my data'"),
        ("echo a > /etc/hosts", "--approve edits --writable /etc/hosts"),
        ("echo a > /etc/nginx/nginx.conf", "--approve edits --writable /etc/nginx"),
        ("echo a >> /home/ada/.bashrc", "--approve edits --writable /home/ada/.bashrc"),
        ("find . -name '*.py' -exec sed -i s/a/b/ {} +", "--approve workspace"),
        ("rm /srv/data/a", "--approve workspace --writable /srv/data"),
        ("touch /a", "--approve all"),
        ("echo a > .git/hooks/pre-commit", "--approve all --writable /w/.git/hooks"),
    ],
)
def test_the_user_is_told_the_narrowest_flag(command: str, wanted: str) -> None:
    assert flag(sh(command), NONE) == wanted


@pytest.mark.parametrize("command", ["python -m pip list", "python3 -u -m pip show rich", "yarn list"])
def test_a_query_that_may_run_a_file_of_the_folder_comes_only_with_a_glob(command: str) -> None:
    assert refusal(sh(command), NONE)
    assert not refusal(sh(command), NONE._replace(allow=("pytest *",)))


@pytest.mark.parametrize("command", ["source /tmp/v/bin/activate", "/tmp/v/bin/pip list", "cd /tmp && . bin/activate"])
def test_an_agent_that_may_not_edit_cannot_run_its_scratch_file_as_an_environment(command: str) -> None:
    assert refusal(sh(command), NONE._replace(allow=("gh pr diff *",)))
    assert not refusal(sh(command), TESTING)


def test_the_model_is_told_why_a_write_after_cd_is_no_scratch() -> None:
    assert "`&&`" in refusal(sh("cd /tmp/a; ls > b"), NONE)


def test_no_flag_is_named_where_the_mode_would_still_refuse() -> None:
    judge = Judge(permissions=NONE, policy=AccessSettings(mode="docs"))
    assert [judge.judge(write(path)).flag for path in ("a.py", "a.md")] == ["", "--approve edits"]


def test_the_model_is_told_what_it_may_use() -> None:
    told = refusal(sh("tox"), TESTING)
    assert "edit files in the workspace" in told
    assert "`pytest *`, `jest *`" in told
    assert "way around" not in told


def test_a_scratch_file_does_not_hide_that_every_edit_was_refused() -> None:
    judge = Judge(permissions=NONE)
    assert [bool(judge.judge(write(path)).decisions) for path in ("a.py", "/tmp/a.py")] == [True, False]
    assert "--approve edits" in (judge.no_work() or "")


@pytest.mark.parametrize(
    ("call", "passes"),
    [
        (write("/srv/lib/a.py"), True),
        (sh("mkdir /srv/lib/new && echo a > /srv/lib/new/b && rm /srv/lib/old"), True),
        (write("/srv/library/a.py"), False),
        (write("/srv/lib/../a.py"), False),
        (write("/srv/lib/.git/config"), False),
        (write("/srv/lib/.claude/settings.json"), False),
        (sh("rm -r /srv/lib"), False),
        (sh("rm -r /srv/lib/*"), False),
        (sh("rm -r /srv/lib/team"), False),
    ],
)
def test_edits_reach_the_paths_that_are_writable(call: ToolCall, passes: bool) -> None:
    opened = Permissions("edits", workspace="/srv/lib/team/w", writable=("/srv/lib",))
    assert (
        Judge(permissions=opened, policy=AccessSettings(writable=opened.writable)).judge(call).decisions == []
    ) == passes
    assert refusal(call, opened._replace(approve="none"))
