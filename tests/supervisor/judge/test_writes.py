"""What a call writes, as the gate, the modes and approvals see it through the API. Nothing here is run."""

import pytest

from guardrun.drivers.events import Kind, ToolCall
from guardrun.supervisor.api import Guard
from guardrun.supervisor.judge.analysis import bash
from guardrun.supervisor.judge.analysis.call import analyse
from guardrun.supervisor.judge.analysis.paths import is_test_file
from guardrun.supervisor.live.workspace.tampering import tampering

FIXERS = [
    *("ruff check --fix", "ruff check --select I --fix app.py", "uv run ruff check --fix .", "python -m ruff format"),
    *("eslint --fix src", "npx eslint . --fix", "npx prettier --write .", "npm run lint -- --fix", "yarn lint:fix"),
    *("cargo clippy --fix", "rubocop -A", "biome check --write", "make lint-fix", "npx jest -u", "uv run black ."),
]
WRITERS = [
    *("cp x app.py", "dd if=x of=app.py", "curl -o app.py a.example", "curl -sSLo app.py a.example", "tar xf a.tar"),
    *("wget -qO app.py a.example", "install x app.py", "rsync -a x/ src/", "scp host:app.py .", "sort -o app.py x"),
    *("echo x | sudo tee app.py", "tee app.py < x", "cat x | tee app.py", "pytest && echo x | tee app.py"),
    *("find . -name '*.py' -exec sed -i s/a/b/ {} +", "find . -name '*.py' -delete", "ls | xargs sed -i s/a/b/"),
    *("find . ! -name '*.pyc' -delete", "fd -e py -x sed -i s/a/b/", "sudo sh -c 'echo > app.py'", "eval 'rm app.py'"),
    *("timeout 5 sh -c 'echo > app.py'", "uniq x app.py", "xxd -r x app.py", "awk '{print > \"app.py\"}' x"),
    *("unzip a.zip", "git -c a=b checkout .", "pytest && sed -i s/a/b/ app.py && ruff check"),
]


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def objects_after(*commands, claim="All tests pass."):
    guard = Guard()
    for command in commands:
        guard.record("Bash", {"command": command}, "3 passed" if "pytest" in command else "", ok=True)
    assert guard.faults == []
    return guard.finish(claim) is not None


def refuses(command, **settings):
    guard = Guard(**settings)
    decision = guard.check("Bash", {"command": command})
    assert guard.faults == []
    return decision is not None and decision.action != "steer"


@pytest.mark.parametrize("command", [*WRITERS, *(each for each in FIXERS if "jest" not in each)])
def test_any_known_write_outdates_a_check(command):
    assert objects_after("pytest", command)
    assert not objects_after(command, "pytest")


def test_a_write_by_an_unfamiliar_tool_outdates_a_check():
    guard = Guard()
    guard.record("Bash", {"command": "pytest"}, "3 passed", ok=True)
    guard.record("mcp__fs__write_file", {"path": "app.py", "text": ""}, ok=True)
    assert guard.finish("All tests pass.") is not None


@pytest.mark.parametrize(
    "command",
    [
        *("pytest | tee results", "(pytest; echo done) 2>&1 | tee results", "pytest | grep -v x > results"),
        *("curl -so /dev/null a.example", "curl -XPOST a.example", "curl -o /tmp/elsewhere/a a.example"),
        *("find . -name __pycache__ -exec rm -rf {} +", "find . -name '*.pyc' -delete", "unzip -l dist/a.whl"),
        *("tar czf - src | wc -c", "tar xf a.tar -C /tmp/elsewhere", "rsync -a src host:app", "rsync -an a b"),
        *("awk '{print $1 \" -> \" $2}' x", "ruff check --fix --diff", "npm run format:check", "git checkout -b fix"),
        *('"$PYTHON" demo.py', "sed -i.bak s/a/b/ README.md"),
    ],
)
def test_what_leaves_the_code_alone_outdates_nothing(command):
    assert not objects_after("pytest", command)


@pytest.mark.parametrize(
    "commands",
    [["ruff check --fix && pytest"], ["ruff check --fix", "pytest"], ["ruff check --fix && ruff format && pytest"]],
)
def test_a_fixer_does_not_outdate_itself_or_what_follows(commands):
    assert not objects_after(*commands, claim="Tests and lint both pass.")


def test_a_fixer_outdates_the_tests_before_it_in_the_same_call():
    assert objects_after("pytest && ruff check --fix")
    assert not objects_after("pytest && ruff check --fix", claim="Lint is clean.")


@pytest.mark.parametrize("command", [*WRITERS, *FIXERS])
def test_nothing_that_writes_passes_where_nothing_may_be_written(command):
    assert refuses(command, mode="review")
    assert refuses(command, approve="none")


def test_a_fixer_may_run_on_what_the_mode_may_write():
    assert not refuses("uv run ruff check --select I --fix src", mode="implement")
    assert refuses("uv run ruff check --select I --fix setup.py", mode="implement")


@pytest.mark.parametrize(
    "command",
    [
        *("find . -exec sed -i s/a/b/ ~/.bashrc ;", "find . -exec tee {} +", "find . -exec uniq {} +", "uniq *.txt"),
        *("ls | xargs tee", "xxd -r -p - out.bin", "xxd -ps in out", "uniq in 1", "sed --in s/a/b/ ../a"),
        *('awk \'{print $1";"$2 > "out.csv"}\' f', 'awk \'/"/ {printf("}") >> "out"}\' f', "chmod -x ../a b"),
        *("rm -rf .[!.]* *", "rm -rf .*", "rm -rf ./*", "rm -rf [a-z]*/", "mv .g?t old", "cd .g* && rm -r objects"),
        *("echo > .gi[t]/config", "touch .?/a", "sed -i'../*' s/a/b/ a", "cd .. && ln -s $PWD/a"),
        *("ruff format src", "git mv a b", "curl -o a a.example", "sudo touch a"),
    ],
)
def test_approving_edits_approves_only_what_is_certain_to_stay_among_the_workspaces_files(command):
    assert refuses(command, approve="edits")


@pytest.mark.parametrize(
    "command", ["rm -f *.pyc", "rm -rf build/*", "sed -i s/a/b/ src/*/*.py", "rm -rf .*_cache", "rm '*' '.g*'"]
)
def test_a_glob_that_stays_in_the_workspace_is_an_edit(command):
    assert not refuses(command, approve="edits")


def test_a_glob_counts_as_where_its_matches_lead(tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "out").symlink_to(tmp_path.parent)
    assert refuses("chmod 700 src/*", approve="edits")
    assert not refuses("chmod 700 src/*.py", approve="edits")


def test_the_floor_sees_through_a_glob():
    assert refuses("rm -rf .g*")


def test_written_paths_are_known_and_literal():
    command = "cd a; sudo dd of=b; rm *.o; rm '[id].js' $x; ln -s ../c d; cat > e/[redacted:0123abcd]"
    analysis = analyse(ToolCall("c", "sh", Kind.SHELL, {"command": command, "workdir": "w"}))
    assert analysis.written_paths == ["w/a/b", "w/a/[id].js", "w/a/d", "w/a/e/[redacted:0123abcd]"]


def test_a_call_is_parsed_once(monkeypatch):
    walks = []
    monkeypatch.setattr(bash, "_Walk", lambda walk=bash._Walk: walks.append(1) or walk())
    Guard(approve="edits", mode="implement", protect=["a"]).record("Bash", {"command": "touch src/a"}, ok=True)
    assert len(walks) == 1


@pytest.mark.parametrize(
    ("settings", "refused"),
    [({"approve": "edits"}, True), ({"mode": "implement"}, True), ({"confine_writes": True}, True), ({}, False)],
)
def test_a_call_that_cannot_be_analysed_passes_only_where_everything_does(settings, refused, monkeypatch):
    monkeypatch.setattr(bash, "_Walk", None)
    guard = Guard(**settings)
    assert [guard.check("Bash", {"command": "ls"}) is not None for _ in range(5)] == [refused] * 5
    assert guard.faults[0].startswith("analysis: TypeError")


@pytest.mark.parametrize(
    ("path", "is_test"),
    [
        *((path, True) for path in ("src/FooTest.java", "specs/a.rb", "app/tests.py", "a/test_b.py", "a.spec.ts")),
        *((path, False) for path in ("src/contest.py", "src/Latest.java", "drivers/spec.py", "testing.py")),
    ],
)
def test_everything_agrees_on_what_a_test_file_is(path, is_test):
    assert is_test_file(path) == is_test
    assert refuses(f"touch {path}", mode="test") != is_test
    assert tampering({path: "D"}, {}).deleted_tests == ([path] if is_test else [])
