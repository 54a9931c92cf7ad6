"""Nothing here is run: the commands are only judged."""

from typing import Any

import pytest

from guardrun.drivers.events import Action, Kind, PathsResolved, ToolCall
from guardrun.supervisor.judge.access.approvals import Permissions
from guardrun.supervisor.judge.analysis.call import analyse
from guardrun.supervisor.judge.judge import Judge
from guardrun.supervisor.judge.progress.tuning import Tuning

NONE, EDITS, ALL = (Permissions(approve, workspace="/w") for approve in ("none", "edits", "all"))


def sh(command: object, **args: Any) -> ToolCall:
    return ToolCall("c", "Bash", Kind.SHELL, {"command": command, **args})


def write(path: str) -> ToolCall:
    return ToolCall("c", "Write", Kind.EDIT, {"file_path": path, "content": ""})


def refusal(call: ToolCall, permissions: Permissions) -> str:
    judge = Judge(permissions=permissions)
    decisions = judge.judge(call).decisions
    assert judge.faults == []
    return "".join(each.message for each in decisions if (each.action, each.detector) == (Action.REFUSE, "approval"))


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
        "sort -o /etc/a b",
        "uniq a /etc/b",
        "sed -n 'w /etc/a' b",
        "sed 's/a/b/e' c",
        "sed -f script a",
        "awk '{print > \"/etc/a\"}' b",
        "awk 'BEGIN {system(\"x\")}'",
        "rg --pre ./x a",
        "git -c core.pager=./x log",
        "git diff --output=/etc/a",
        "git branch new",
        "git stash",
        "git commit -m a",
        "python -c 'print(1)'",
        "echo a > /etc/b",
        "echo a > ../b",
        "echo a > ~/b",
        "echo a > $HOME/b",
        "echo a >& /etc/b",
        "{ echo a; } > /etc/b",
        "> /etc/b",
        "cd /etc && echo a > b",
        "cd $X && echo a > b",
        "(cd sub); echo a > ../b",
        "echo a | tee /etc/b",
        "cp a /etc/b",
        "cp -t /etc a",
        "mv /etc/a b",
        "echo a > .git/hooks/pre-commit",
        "rm -rf .",
        "echo 'unclosed",
        None,
    ],
)
@pytest.mark.parametrize("permissions", [NONE, EDITS])
def test_the_rest_is_refused_with_the_flag_that_allows_it(command: object, permissions: Permissions) -> None:
    assert "--approve" in refusal(sh(command), permissions)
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
    assert "--approve edits" in refusal(call, NONE)
    assert refusal(call, EDITS) == ""


@pytest.mark.parametrize(
    "call",
    [
        write("/w2/a.py"),
        write("src/../../a.py"),
        sh("echo a > b", workdir="/etc"),
        ToolCall("c", "apply_patch", Kind.EDIT, {"command": "*** Update File: a\n*** Move to: /etc/a\n"}),
        ToolCall("c", "Write", Kind.EDIT, {}),
        ToolCall("c", "mcp__db__drop", Kind.OTHER, {}),
        ToolCall("c", "Monitor", Kind.WAIT, {"command": "./x"}),
    ],
)
def test_other_places_and_unknown_tools_need_approve_all(call: ToolCall) -> None:
    assert "--approve all" in refusal(call, EDITS)


def test_a_link_out_of_the_workspace() -> None:
    judge, call = Judge(permissions=EDITS), sh("cd src && echo a > link")
    assert analyse(call).written_paths == ["src/link"]
    judge.judge(PathsResolved({"src/link": "/etc/a"}))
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
