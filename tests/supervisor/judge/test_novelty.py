"""What counts as news and as time, where the text of a call or an output once misled."""

import pytest

from guardrun.drivers.codex.records import polling
from guardrun.drivers.events import Action, Kind, StepStarted, Waiting
from tests.supervisor.judge.session import Session, name, page

STEER, BLOCK, STOP = Action.STEER, Action.BLOCK, Action.STOP


@pytest.fixture
def session():
    return Session()


def actions(session):
    return list(dict.fromkeys(action for action, _, _ in session.story))


class TestTime:
    @pytest.mark.parametrize("clock", [True, False])
    @pytest.mark.parametrize("args", [{"timeout": 30000}, {"timeout": 3600}, {"duration": 10**9}, {"seconds": 900}])
    def test_an_argument_is_no_time_waited(self, session, args, clock):
        for _ in range(30):
            session.call("TaskOutput", Kind.WAIT, {"task_id": "b1", **args}, "running")
            if clock:
                session.wait(30)
        assert session.story == []

    def test_nor_is_a_sleep_that_was_cut_short(self, session):
        for _ in range(5):
            session.sh("sleep 3600; ./status", "Command timed out")
            session.wait(120)
        assert session.story == []

    def test_a_long_timeout_that_returns_at_once_is_no_pace(self, session):
        for _ in range(30):
            session.call("TaskOutput", Kind.WAIT, {"task_id": "b1", "timeout": 600_000}, "running")
            session.wait(1)
        assert actions(session) == [STEER, BLOCK, STOP]

    def test_a_longer_timeout_is_the_way_out(self, session):
        while session.first(BLOCK) is None:
            session.call("TaskOutput", Kind.WAIT, {"task_id": "b1", "timeout_ms": 100}, "running")
            session.wait(1)
        assert session.call("TaskOutput", Kind.WAIT, {"task_id": "b1", "timeout_ms": 600_000}, "done") is None

    @pytest.mark.parametrize(("seconds", "polls", "steers"), [(1, True, 2), (30, True, 0), (1, False, 0)])
    def test_steps_that_poll_with_no_call(self, session, seconds, polls, steers):
        for _ in range(20):
            session.wait(seconds)
            session.send(StepStarted())
            session.send(Waiting(polls=polls))
        assert session.story == [(STEER, "polling", None)] * steers

    @pytest.mark.parametrize(
        ("item", "polls"),
        [
            ({"name": "wait", "arguments": '{"cell_id": "1"}'}, True),
            ({"name": "write_stdin", "arguments": '{"session_id": 1, "chars": ""}'}, True),
            ({"name": "write_stdin", "arguments": '{"session_id": 1, "chars": "next\\n"}'}, False),
            ({"name": "exec", "input": "await tools.write_stdin({session_id: 1, chars: ''})"}, True),
            ({"name": "exec", "input": "await tools.write_stdin({session_id: 1, chars: line})"}, False),
        ],
    )
    def test_typing_into_a_command_is_no_poll(self, item, polls):
        assert polling(item, "") == [Waiting("", polls)]


class TestSmallChanges:
    @pytest.mark.parametrize("new", ["heading {word}\ntextbox {word}", "Step {number} of 30"])
    @pytest.mark.parametrize("length", [40, 400])
    def test_a_wizard(self, session, new, length):
        for number in range(30):
            session.call("click", Kind.OTHER, {"ref": "next"}, "Clicked")
            session.call(
                "snapshot", Kind.OTHER, {}, f"{page(0, length)}\n{new.format(word=name(number), number=number)}"
            )
        assert session.story == []

    def test_two_logs_that_grow_by_a_line(self, session):
        lines = [f"compiling {name(number)}" for number in range(100)]
        for number in range(30):
            session.sh("tail -40 a.log", "\n".join(lines[number : number + 40]))
            session.sh("git status", f"{page(0)}\nmodified: {name(number)}")
        assert session.story == []

    def test_a_wizard_that_stays_on_one_page(self, session):
        for _ in range(30):
            session.call("click", Kind.OTHER, {"ref": "next"}, "Clicked")
            session.call("snapshot", Kind.OTHER, {}, page(0))
        assert actions(session) == [STEER, BLOCK, STOP]

    def test_looks_in_which_only_a_counter_moves(self, session):
        for number in range(30):
            session.sh(f"cat {'ab'[number % 2]}.status", f"{page(0)}\nuptime {number}")
        assert BLOCK in actions(session)


class TestSubagents:
    @pytest.mark.parametrize(
        "trailer",
        [
            "agentId: a{n}f3c9d (use it to resume)\n<usage>total_tokens: 1{n}\ntool_uses: {n}</usage>",
            "agent_id: agent-{n}\nstatus: completed",
            "task_id: ses_{word}\n<task_metadata>\nsession {n}\n</task_metadata>",
            '{{"thread_id": "{word}", "duration_ms": {n}}}',
        ],
    )
    def test_one_prompt_and_one_answer(self, session, trailer):
        for number in range(12):
            args = {"description": name(number), "prompt": "Find the bug."}
            session.call("Agent", Kind.SUBAGENT, args, f"No bug.\n{trailer.format(n=number, word=name(number))}")
        assert session.first(BLOCK) == ("repeat", 3)

    def test_one_prompt_and_new_answers(self, session):
        for number in range(12):
            session.call(
                "Agent",
                Kind.SUBAGENT,
                {"prompt": "Take the next issue."},
                f"Closed {name(number)}.\nagentId: a{number}",
            )
        assert session.story == []

    def test_the_ids_in_another_tools_output_are_news(self, session):
        for number in range(12):
            session.call("next_job", Kind.OTHER, {}, f"job_id: {name(number)}")
        assert session.story == []


class TestPlans:
    @pytest.mark.parametrize(
        "args",
        [
            lambda word: {"todos": [{"content": f"Fix {word}", "status": "in_progress"}]},
            lambda word: {"explanation": word, "plan": [{"step": word, "status": "pending"}]},
            lambda word: {"taskId": "1", "subject": word},
            lambda word: {"thought": word},
        ],
    )
    def test_rewording_a_plan(self, session, args):
        for number in range(60):
            session.call("plan", Kind.PLAN, args(name(number)), "Updated")
        assert actions(session) == [STEER, BLOCK, STOP]

    def test_making_a_long_plan_and_ticking_it_off(self, session):
        for number in range(12):
            session.call("TaskCreate", Kind.PLAN, {"subject": name(number)}, "Created")
        session.write("a.py", "all of it")
        for done in range(20):
            todos = [{"content": name(at), "status": "completed" if at < done else "pending"} for at in range(20)]
            session.call("TodoWrite", Kind.PLAN, {"todos": todos}, "Updated")
        assert session.story == []

    def test_a_new_item_is_never_refused(self, session):
        for number in range(60):
            session.call("TaskCreate", Kind.PLAN, {"subject": name(number)}, "Created")
        assert session.ran == 60

    def test_rewording_between_pieces_of_work(self, session):
        for number in range(30):
            session.call("TodoWrite", Kind.PLAN, {"todos": [{"content": name(number)}]}, "Updated")
            session.write("a.py", name(number))
        assert session.story == []


class TestRespelledRuns:
    @pytest.mark.parametrize("verdict", ["1 failed, 3 passed", "4 passed"])
    @pytest.mark.parametrize(
        "command",
        ["pytest | tail -{n}", "npm test 2>&1 | head -n {n}", "timeout {n} pytest -q", "pytest --maxfail={n}"],
    )
    def test_one_check_in_many_spellings(self, session, command, verdict):
        lines = [*map(name, range(80)), verdict]
        for number in range(1, 61):
            session.sh(command.format(n=number), "\n".join(lines[-number:] if "|" in command else lines))
        assert actions(session) == [STEER, BLOCK, STOP]

    @pytest.mark.parametrize("command", ["./report | tail -{n}", "./report | grep -A{n} total"])
    def test_any_command_with_many_filters(self, session, command):
        for number in range(1, 61):
            session.sh(command.format(n=number), "total: 3")
        assert actions(session) == [STEER, BLOCK, STOP]

    def test_a_check_whose_every_window_shows_more_is_only_steered(self, session):
        for number in range(12):
            session.sh(f"pytest | tail -{40 * number}", page(-40 * number))
        assert actions(session) == [STEER]

    @pytest.mark.parametrize(
        "command", ["pytest --shard={n}/20", "SEED={n} pytest", "env SEED={n} pytest", "cd p{n} && pytest | tail -3"]
    )
    def test_checks_that_differ(self, session, command):
        for number in range(20):
            session.sh(command.format(n=number), "4 passed")
        assert session.first(BLOCK) is None

    def test_asking_one_tool_about_many_things(self, session):
        for number in range(20):
            session.sh(f"pip list | grep {name(number)}; ./status | grep {name(number)}", f"{name(number)} 1.{number}")
        assert session.story == []

    def test_searching_one_log_for_many_things_that_are_not_there(self, session):
        for number in range(12):
            session.sh(f"docker logs app 2>&1 | grep {name(number)}", ok=False)
            session.read(name(number), page(40 * number))
        assert session.first(BLOCK) is None


class TestStubbornErrors:
    @pytest.mark.parametrize("tool", ["edit", "write"])
    @pytest.mark.parametrize("run_between", [True, False])
    @pytest.mark.parametrize("rounds", [4, 5, 7, 12])
    def test_real_edits_and_then_small_ones(self, session, rounds, run_between, tool):
        source = ""
        for number, new in enumerate([*(f"fn {name(at)}() {{}}" for at in range(rounds)), "fn fn", "fn() {}"]):
            source += f"{new}\n"
            session.edit("lib.rs", "// end", f"{new}\n// end") if tool == "edit" else session.write("lib.rs", source)
            if number < rounds or run_between:
                session.sh("cargo build", "error[E0046]: not all trait items implemented", ok=False)
        assert session.first(BLOCK) is None

    @pytest.mark.parametrize("tool", ["edit", "patch", "sed"])
    @pytest.mark.parametrize("moves_on", [True, False])
    def test_one_mistake_in_many_places(self, session, tool, moves_on):
        """The agent wrote the file, so no word of these edits is new."""
        session.write("a.ts", "\n".join(f"await load(client, {name(number)})" for number in range(12)))
        for number in range(12):
            session.sh("npm run build", f"./a.ts:{number + 1}:7\nType error: not assignable", ok=False)
            old = f"await load(client, {name(number if moves_on else 0)})"
            new = f"{old}{'!' * (number + 1)}"
            if tool == "edit":
                session.edit("a.ts", old, new)
            elif tool == "patch":
                session.sh(f"apply_patch <<'EOF'\n*** Update File: a.ts\n@@\n-{old}\n+{new}\nEOF")
            else:
                session.sh(f"sed -i 's/{old}/{new}/' a.ts")
        assert (BLOCK in actions(session)) != moves_on

    def test_a_loop_that_drifts(self, session):
        for lap in range(8):
            session.read("a.py", page(0) + f"\n{name(lap)}" * (lap % 2))
            session.call("insert", Kind.EDIT, {"path": "a.py", "line": 7, "text": "check(a, b)" + ";" * lap}, "ok")
            session.sh("./run", f"error: {name(lap % 2)}", ok=False)
            session.sh("./run -v", f"error: {name(lap % 2)}", ok=False)
        assert session.first(BLOCK)[0] == "rut"
