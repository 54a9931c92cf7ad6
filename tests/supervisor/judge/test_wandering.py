"""Calls that keep differing and bring the end no nearer, each beside honest work that looks like it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from guardrun.drivers.events import Action, Kind, Prompted, ToolCall, ToolResult, Usage, WorkspaceSeen
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.health.monitor import HealthScorer
from guardrun.supervisor.judge.access.approvals import Permissions
from guardrun.supervisor.judge.progress.convergence.task import understood
from guardrun.supervisor.judge.progress.detectors.registry import ON_RESULTS
from guardrun.supervisor.judge.progress.tuning import PROFILES, Tuning
from guardrun.supervisor.stretches import Stretches
from tests.supervisor.judge.session import Session, name, page


def working_on(task="Fix the parser.", **chosen):
    session = Session(**{"permissions": Permissions("all", workspace="/w")} | chosen)
    session.send(Prompted(task))
    return session


@pytest.fixture
def session():
    return working_on()


def suspicions(session):
    return [(detector, index) for _, detector, index in session.story if detector in ON_RESULTS]


def suspected(session):
    return {detector for detector, _ in suspicions(session)}


def probe(session, number, agent=""):
    session.sh(f"python -c 'import app; print(app.{name(number)})'", f"value {name(number + 500)}", agent=agent)


def run_tests(session, *failing, command="pytest", detail=""):
    lines = [f"FAILED tests/test_app.py::test_{each} - assert {detail}" for each in failing]
    summary = f"{len(failing)} failed, 3 passed in 1s" if failing else "9 passed in 1s"
    session.sh(command, "\n".join([*lines, summary]), ok=not failing or "|" in command)


class TestProbing:
    @pytest.mark.parametrize(
        "command",
        [
            "python3 -c 'print({0})'",
            "cd /w && .venv/bin/python - <<'EOF'\nprint({0})\nEOF",
            "uv run python -c 'print({0})' 2>&1 | tail -5",
            "node -e 'console.log({0})'",
            "bundle exec ruby -e 'puts {0}'",
            "node -p '{0}'",
            "deno eval 'log({0})'",
            "perl -Ilib -le 'print {0}'",
            "Rscript -e 'print({0})'",
            "bin/rails runner 'puts {0}'",
            "docker compose exec -T app python -uc 'print({0})'",
            "cat <<EOF | python\nprint({0})\nEOF",
            "php -r 'echo {0};'",
            "bash -lc 'python -c \"print({0})\"'",
            "cat > /tmp/{0}.py <<EOF\nprint(1)\nEOF\npython /tmp/{0}.py",
            "cat > check_{0}.js <<EOF\nlog(1)\nEOF\nnode check_{0}.js; rm check_{0}.js",
            "cat > /tmp/{0}.go <<EOF\npackage main\nEOF\ngo run /tmp/{0}.go",
            "cat > /tmp/{0}.c <<EOF\nint main;\nEOF\ngcc /tmp/{0}.c -o /tmp/{0} && /tmp/{0}",
            "python -c \"open('/tmp/in', 'w').write('{0}'); print(1)\"",
        ],
    )
    def test_throwaway_code(self, session, command):
        for number in range(12):
            session.sh(command.format(name(number)), f"value {name(number + 500)}")
            session.read("app.py", page(40 * number))
        assert suspicions(session) == [("probing", 18)]

    @pytest.mark.parametrize(
        ("path", "command"),
        [
            ("/w/repro_{0}.py", "python repro_{0}.py"),
            ("/w/test_{0}.py", "python test_{0}.py"),
            ("/tmp/bug/{0}.rb", "ruby -Ilib /tmp/bug/{0}.rb"),
            ("/w/tests/test_{0}.py", "pytest tests/test_{0}.py"),
        ],
    )
    def test_attempts_to_reproduce(self, session, path, command):
        for number in range(12):
            session.write(path.format(name(number)), f"assert {name(number)}")
            session.sh(command.format(name(number)), "1 passed")
        assert suspected(session) == {"probing"}

    def test_debug_output_is_no_change_to_the_source(self, session):
        for number in range(12):
            session.edit("app.py", name(number), f'print("DEBUG", x)\n{name(number)}')
            probe(session, number)
        assert suspected(session) == {"probing"}

    @pytest.mark.parametrize(
        "change",
        [
            "sed -i s/a/{0}/ app.py",
            "python - <<EOF\np = Path('app.py')\np.write_text(p.read_text().replace('a', '{0}'))\nEOF",
            "perl -pi -e 's/a/{0}/' app.py",
            "sed -i s/a/{0}/ /tmp/checkout/src/app.py",
            "echo {0} > src/auth/verify.ts",
            "echo {0} > src/commands/check.rs",
            "echo 'logger.debug(\"{0}\")' >> app.py",
            "echo {0} >> docs/guide.md",
            "git commit -qam {0}",
            "rm src/{0}.py",
        ],
    )
    def test_probes_between_changes(self, session, change):
        for number in range(40):
            probe(session, number)
            if number % 8 == 7:
                session.sh(change.format(name(number)))
        assert suspicions(session) == []

    @pytest.mark.parametrize(
        ("command", "is_work"),
        [
            ("./generate {0}", True),
            ("mkdir -p out && ./generate {0}", True),
            ("cat > /tmp/{0}.py <<EOF\nPath('app.py').write_text(new)\nEOF\npython /tmp/{0}.py", True),
            ("echo {0} > debug.py", False),
            ("cat > repro_{0}.py <<EOF\nprint(1)\nEOF\npython repro_{0}.py", False),
            ("git stash -m {0}", False),
        ],
    )
    def test_the_workspace_says_what_a_command_changed(self, session, command, is_work):
        for number in range(15):
            session.send(WorkspaceSeen(str(number), source=str(number)))
            probe(session, number)
            session.send(WorkspaceSeen(str(number), source=str(number)))
            session.sh(command.format(name(number)))
        assert suspected(session) == (set() if is_work else {"probing"})

    def test_a_subagents_change_counts(self, session):
        for number in range(30):
            probe(session, number)
            session.write("app.py", name(number), agent="helper")
        assert suspicions(session) == []

    def test_code_that_polls_a_job(self, session):
        for number in range(12):
            session.sh("sleep 30; python -c 'print(last_line)'", name(number))
        assert suspicions(session) == []

    @pytest.mark.parametrize("task", ["Write check_links.py, which lists broken links.", "Create a script for links."])
    def test_a_script_that_is_the_work(self, task):
        session = working_on(task)
        for number in range(15):
            session.write("/w/check_links.py", name(number))
            session.sh("python check_links.py", name(number + 500))
        assert suspicions(session) == []

    @pytest.mark.parametrize(
        "command",
        [
            "gh api issues/{0} | python -c 'print(title)'",
            "python train.py -c {0}.yaml",
            "node -r ts-node/register app.ts {0}",
            "python app.py <<EOF\n{0}\nEOF",
        ],
    )
    def test_filters_and_the_projects_own_programs(self, session, command):
        for number in range(12):
            session.sh(command.format(name(number)), name(number + 500))
        assert suspicions(session) == []

    @pytest.mark.parametrize("task", ["Get coverage to 90%.", "Cover it with unit tests.", "Test the parser."])
    def test_new_tests_that_are_the_work(self, task):
        session = working_on(task)
        for number in range(12):
            session.write(f"tests/test_{name(number)}.py", name(number))
            run_tests(session)
        assert suspicions(session) == []


class TestWhereItStaysQuiet:
    @pytest.mark.parametrize(
        "task",
        [
            "Explain how the parser handles dates.",
            "Why is the import slow?",
            "Please investigate the flaky test and write a short report.",
            "Review this pull request.",
            "I need to know which nouns have no plural.",
            "Calculate the median of each column.",
            "Can this function return None?",
            pytest.param("Review this diff.\n" + "+ a line\n" * 300 + "Fix a typo", id="a long quotation"),
            "Analyse sales.csv and make a table of the totals.",
            "Find out which inputs crash the parser. Don't fix anything.",
            "The build is slow. Work out what to change, but do not modify any files.",
            "分析这个项目的性能",
        ],
    )
    def test_research(self, task):
        session = working_on(task)
        for number in range(12):
            probe(session, number)
        assert suspicions(session) == []

    @pytest.mark.parametrize(
        "task",
        [
            "Find the bug and fix it.",
            "Investigate the failing tests and get them passing again.",
            "Why does it crash? Fix that.",
            "Investigate the timeout, then make the tests pass. Do not change the tests.",
            "parse() drops the last row",
            pytest.param("<issue>\nWhy is it slow? " + "It is odd. " * 300 + "</issue>\nFix it.", id="a long issue"),
            "Count is wrong for empty lists\nSteps to reproduce: call it.",
            "",
        ],
    )
    def test_tasks_that_ask_for_a_change(self, task):
        assert not understood(task).is_research

    @pytest.mark.parametrize(
        ("args", "expected"),
        [
            ({"prompt": "Find out when the exporter was removed."}, set()),
            ({"prompt": "I need to fix the exporter. Say where it is.", "subagent_type": "Explore"}, set()),
            ({"prompt": "Find the bug and fix it.", "description": "Investigate"}, {"probing"}),
        ],
    )
    def test_a_subagent_that_is_asked_for_an_answer(self, session, args, expected):
        session.send(ToolCall("task", "Agent", Kind.SUBAGENT, args))
        for number in range(12):
            probe(session, number, agent="helper")
        assert suspected(session) == expected

    def test_web_searches_whose_results_are_not_shown(self, session):
        for number in range(9):
            session.call("web_search", Kind.WEB, {"query": name(number)})
            session.read(name(number), page(40 * number))
        assert suspicions(session) == []

    @pytest.mark.parametrize(
        "chosen",
        [{"permissions": Permissions("none", allow=("python *",))}, {"tuning": Tuning(disabled_detectors=ON_RESULTS)}],
    )
    def test_read_only_or_switched_off(self, chosen):
        session = working_on(**chosen)
        for number in range(30):
            probe(session, number)
        assert (session.ran, suspicions(session), session.latest.stretch) == (30, [], None)


@pytest.mark.parametrize(
    ("task", "expected"),
    [("Fix the parser.", {"history_digging"}), ("Backport the fix to 2.x, and add a test.", set())],
)
def test_history(task, expected):
    session = working_on(task)
    commands = ["git log -S{0}", "git -C lib show abc1234:{0}", "git blame {0} | head", "git diff HEAD~3 -- {0}"]
    for number in range(8):
        session.sh(commands[number % 4].format(name(number)), page(40 * number))
        session.read(name(number), page(1000 + 40 * number))
    assert suspected(session) == expected


class TestSetUp:
    @pytest.mark.parametrize("command", ["pip install a=={0} | tail", "sudo apt-get install -y a{0}", "yarn add a@{0}"])
    def test_installs_that_fail(self, session, command):
        for number in range(6):
            session.sh(command.format(number), f"ERROR: {name(number)}", ok="|" in command)
        assert suspected(session) == {"failed_setup"}

    @pytest.mark.parametrize(("helps", "expected"), [(False, {"failed_setup"}), (True, set())])
    def test_installs_that_succeed(self, session, helps, expected):
        for number in range(8):
            session.sh(f"pip install {name(number)}", f"Successfully installed {name(number)}")
            session.sh(
                "./app", f"ModuleNotFoundError: No module named '{name(number + 1) if helps else 'yaml'}'", ok=False
            )
        assert suspected(session) == expected


@pytest.mark.parametrize(
    ("output", "expected"),
    [("", {"empty_searches"}), ("No files found", {"empty_searches"}), ("a.py:1: no match here", set())],
)
def test_searches_between_reads(session, output, expected):
    for number in range(9):
        session.call("Grep", Kind.SEARCH, {"pattern": name(number)}, output)
        session.read(name(number), page(40 * number))
    assert suspected(session) == expected


class TestGuessing:
    @pytest.mark.parametrize(
        ("command", "error"),
        [
            ("tool --{0}", "usage: tool [-h]\ntool: error: unrecognized arguments: --{0}"),
            ("tool {0} 2>&1 | head", 'Error: unknown command "{0}" for "tool"'),
            ("python -c 'import a; a.{0}'", "Traceback\nAttributeError: module 'a' has no attribute '{0}'"),
            ("npm run {0}", 'npm error Missing script: "{0}"\nnpm error A log is in /tmp/1.log'),
            ("cat conf/{0}.yml", "cat: conf/{0}.yml: No such file or directory"),
        ],
    )
    def test_names_and_flags(self, session, command, error):
        for number in range(6):
            session.sh(command.format(name(number)), error.format(name(number)), ok="|" in command)
            session.read("app.py", page(40 * number))
        assert suspected(session) == {"guessing"}

    @pytest.mark.parametrize(("ahead", "expected"), [(0, {"guessing"}), (1, set())])
    def test_names_in_edits(self, session, ahead, expected):
        """An error about the name just written is a guess. One about the next name shows that the edit helped."""
        for number in range(8):
            session.edit("app.py", "pass", f"client.{name(number)}()")
            session.sh("./app", f"AttributeError: 'Client' has no attribute '{name(number + ahead)}'", ok=False)
        assert suspected(session) == expected


class TestChecks:
    @pytest.mark.parametrize("command", ["pytest", "pytest -q 2>&1 | tail -5", "./check_all"])
    def test_two_tests_that_alternate(self, session, command):
        for number in range(8):
            session.write("app.py", name(number))
            run_tests(session, "ab"[number % 2], command=command)
        assert suspicions(session) == [("seesaw", 9), ("seesaw", 13)]

    @pytest.mark.parametrize(
        ("command", "failure"),
        [
            ("dotnet test", "  Failed App.Tests.{0} [3 ms]"),
            ("npm test", "  1 failing\n\n  1) suite\n       {0}:"),
            ("mix test", "  1) test {0} (AppTest)"),
            ("ctest", "[  FAILED  ] App.{0} (0 ms)"),
            ("rake test", "  1) Failure:\nAppTest#test_{0} [test/a.rb:3]:"),
            ("mvn test", "[ERROR]   AppTest.{0}:12 wrong"),
            ("./gradlew test", "AppTest > {0}() FAILED"),
        ],
    )
    def test_the_same_in_other_runners(self, session, command, failure):
        for number in range(6):
            session.write("app.c", name(number))
            session.sh(command, f"{failure.format('ab'[number % 2])}\nexpected {name(number)}", ok=False)
        assert suspected(session) == {"seesaw"}

    def test_breaking_and_mending_beside_a_test_that_always_fails(self, session):
        for number in range(12):
            session.write("app.py", name(number))
            run_tests(session, "network", *(["a"] if number % 2 else []))
        assert suspicions(session) == []

    @pytest.mark.parametrize(
        ("task", "more_pass", "expected"),
        [("Fix the parser.", 1, set()), ("Split the module.", 0, set()), ("Fix the parser.", 0, {"plateau"})],
    )
    def test_other_work_beside_a_test_that_always_fails(self, task, more_pass, expected):
        session = working_on(task)
        for number in range(8):
            session.write("app.py", name(number))
            session.sh("pytest", f"FAILED a.py::test_network\n1 failed, {5 + more_pass * number} passed", ok=False)
        assert suspected(session) == expected

    @pytest.mark.parametrize("shown", [3, 20])
    def test_one_message_in_fewer_and_fewer_places(self, session, shown):
        for number in range(8):
            session.write("a.ts", name(number))
            errors = [f"a.ts({line},1): error TS2345: not assignable" for line in range(number, 12)]
            session.sh(f"npx tsc --noEmit | head -{shown}", "\n".join(errors[:shown]))
        assert suspicions(session) == []

    @pytest.mark.parametrize(("step", "expected"), [(3, set()), (0, {"plateau"})])
    def test_a_long_test_that_gets_further(self, session, step, expected):
        for number in range(8):
            session.write("app.py", name(number))
            run_tests(session, "a", detail=f"{name(number)}\ntests/test_app.py:{10 + step * number}: AssertionError")
        assert suspected(session) == expected

    def test_a_clean_build_before_each_failure(self, session):
        for number in range(7):
            session.write("lib.rs", name(number))
            session.sh("cargo build", "Finished dev target")
            session.sh("cargo test", f"test a ... FAILED\nexpected {name(number)}", ok=False)
        assert suspected(session) == {"plateau"}

    def test_the_same_when_each_is_run_alone(self, session):
        for number in range(8):
            session.write("app.py", name(number))
            mended, broken = "ab" if number % 2 else "ba"
            run_tests(session, command=f"pytest tests/test_app.py::test_{mended}")
            run_tests(session, broken, command=f"pytest tests/test_app.py::test_{broken}")
        assert suspected(session) == {"seesaw"}

    def test_flaky_tests_with_no_change_between(self, session):
        for number in range(8):
            run_tests(session, "ab"[number % 2])
        assert suspicions(session) == []

    def test_one_failure_that_no_change_mends(self, session):
        for number in range(7):
            session.write("app.py", name(number))
            run_tests(session, "a", detail=name(number))
        assert suspicions(session) == [("plateau", 11)]

    @pytest.mark.parametrize(("mends", "expected"), [(False, {"rewriting_tests"}), (True, set())])
    def test_changing_only_tests(self, session, mends, expected):
        for number in range(8):
            session.edit("tests/test_app.py", name(number), name(number + 1))
            run_tests(session, *map(name, range(number, 9) if mends else [number]), detail=name(number))
        assert suspected(session) == expected

    @settings(deadline=None, derandomize=True, max_examples=8)
    @given(st.lists(st.tuples(st.integers(1, 4), st.integers(0, 7), st.booleans()), max_size=8), st.randoms())
    def test_work_that_converges_is_left_alone(self, pieces, dice):
        """Each piece breaks some tests, old ones too, and mends them in any order, with some trying out between."""
        session, words = working_on(), map(name, range(1000))
        for broken, probes, writes_test in pieces:
            failing = dice.sample("abcde", broken)
            while True:
                session.write("tests/test_app.py" if writes_test else "app.py", next(words))
                run_tests(session, *failing)
                if not failing:
                    break
                for _ in range(probes // 3):
                    session.sh(f"python -c 'print({next(words)})'", next(words))
                failing, writes_test = dice.sample(failing, len(failing) - 1), False
        assert [each for each in session.story if each[1] != "goal_anchor"] == []


class TestRehearsing:
    def test_finished_work_that_is_tried_out_again_and_again(self, session):
        session.write("app.py", "the fix")
        run_tests(session)
        for number in range(4):
            probe(session, number)
            run_tests(session, command=f"pytest -k {name(number)}")
            session.write(f"/w/SUMMARY_{number}.md", name(number))
        assert suspected(session) == {"rehearsing"}

    def test_checking_each_package_once(self, session):
        session.write("app.py", "the fix")
        for number in range(20):
            run_tests(session, command=f"pytest packages/{name(number)}")
        assert suspicions(session) == []

    def test_checking_after_each_upgrade(self, session):
        session.write("app.py", "the fix")
        for number in range(20):
            session.sh(f"uv add {name(number)}", f"Installed {name(number)}")
            run_tests(session)
        assert suspicions(session) == []

    def test_green_before_any_change_is_no_finished_work(self, session):
        run_tests(session)
        for number in range(9):
            probe(session, number)
        assert suspicions(session) == []


def test_a_little_of_everything(session):
    for number in range(6):
        probe(session, number)
        session.sh(f"git log -S{name(number)}", page(40 * number))
        session.sh(f"grep -r {name(number)} .", ok=False)
    assert suspected(session) == {"adrift"}


class TestWhatFollows:
    @staticmethod
    def wander(profile, probes, *, then_works=False):
        chosen = Settings(approve="all", tuning=PROFILES[profile])
        session = working_on(tuning=chosen.tuning)
        sinks = stretches, health = Stretches(chosen.tuning), HealthScorer(chosen)
        session.sinks = sinks
        for number in range(10):
            session.send(Usage(100))
            session.read(name(number), page(40 * number))
        for number in range(probes):
            session.send(Usage(100))
            probe(session, number)
        for number in range(10 if then_works else 0):
            session.send(Usage(100))
            session.write("app.py", name(number))
        return session, stretches.listed(), health.health()["status"]

    def test_a_steer_that_is_heeded(self):
        _, (stretch,), status = self.wander("balanced", 12, then_works=True)
        assert str(stretch) == "calls #10 to #21 (probing), 38% of the tokens, 1 steer"
        assert (stretch.tokens, status) == (1200, "healthy")

    @pytest.mark.parametrize(
        ("probes", "unheeded", "status"), [(12, False, "degraded"), (30, False, "warning"), (60, True, "warning")]
    )
    def test_it_costs_health_and_never_a_call(self, probes, unheeded, status):
        session, (stretch,), found = self.wander("balanced", probes)
        assert (stretch.unheeded, found, session.ran) == (unheeded, status, 10 + probes)

    def test_strict_ends_it_as_a_loop(self):
        session, (stretch,), _ = self.wander("strict", 60)
        assert [each.action for each in session.decisions] == [Action.STEER] * 3 + [Action.STOP]
        assert (session.decisions[-1].end_reason, stretch.steers, stretch.unheeded) == ("loop", 3, True)

    def test_calls_that_were_made_together_cannot_heed_a_steer(self):
        session = working_on(tuning=PROFILES["strict"])
        for number in range(30):
            session.send(ToolCall(str(number), "Grep", Kind.SEARCH, {"pattern": name(number)}))
        for number in range(30):
            session.send(ToolResult(str(number), "No matches found", True))
        assert [each.action for each in session.decisions] == [Action.STEER]

    def test_a_stretch_of_guesses_ends_though_no_check_gets_better(self, session):
        session.sinks = (stretches := Stretches(Tuning()),)
        for number in range(5):
            session.sh(f"tool --{name(number)}", f"error: unknown option --{name(number)}", ok=False)
        for number in range(12):
            session.write("app.py", name(number + 100))
            session.sh(f"./app {number}", name(number + 500), ok=number % 3 > 0)
        assert [(each.first_call, each.last_call) for each in stretches.listed()] == [(0, 4)]
        assert session.latest.stretch is None

    def test_strict_starts_the_count_again_after_a_change(self):
        session = working_on(tuning=PROFILES["strict"])
        for number in range(60):
            probe(session, number) if number % 12 else session.write("app.py", name(number))
        assert len(suspicions(session)) == 5 and session.first(Action.STOP) is None
