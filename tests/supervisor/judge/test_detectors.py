"""Each detector where it must fire and where it must not. Numbers in names are field reports."""

import itertools

import pytest

from guardrun.drivers.events import (
    Action,
    Compacted,
    ContextFill,
    Kind,
    Outcome,
    Prompted,
    StepStarted,
    SubagentEnded,
    SubagentStarted,
    Text,
    ToolCall,
    ToolResult,
    TurnEnded,
    Waiting,
    WorkspaceSeen,
)
from guardrun.supervisor.judge.access.approvals import Permissions
from guardrun.supervisor.judge.progress.tuning import PROFILES, Tuning
from tests.supervisor.judge.session import Session, name, page

STEER, BLOCK, STOP = Action.STEER, Action.BLOCK, Action.STOP


@pytest.fixture
def session() -> Session:
    return Session()


class TestRepeat:
    def test_1_success_and_harness_reminders_do_not_excuse_it(self, session: Session) -> None:
        for index in range(76):
            session.sh("curl -s example.test", f"{page(0)}\n<system-reminder>Repeated {index} times</system-reminder>")
        assert (session.first(BLOCK), session.first(STOP)) == (("repeat", 3), ("repeat", 7))

    @pytest.mark.parametrize(
        "noise",
        [
            "1 failed in 0.{n}2s",
            "<A at 0x7f3a{n}c00d0>",
            "12:00:0{n} ready",
            "request_id=ab{n}",
            "x\nProcess Group PGID: {n}",
        ],
    )
    def test_noise_in_the_output_does_not_hide_it(self, session: Session, noise: str) -> None:
        for index in range(4):
            session.sh("./probe", noise.format(n=index))
        assert session.first(BLOCK) == ("repeat", 3)

    def test_descriptions_and_comments_do_not_hide_it(self, session: Session) -> None:
        for index in range(4):
            session.call("Bash", Kind.SHELL, {"command": f"# {name(index)}\nls", "description": name(index)}, "a b")
        assert session.first(BLOCK) == ("repeat", 3)

    def test_one_look_that_keeps_coming_back_between_others(self, session: Session) -> None:
        for index in range(7):
            session.sh("ls", "a b")
            session.read(name(index), page(index * 40))
        assert session.first(BLOCK) == ("repeat", 12)

    def test_13_a_cursor_brings_new_data(self, session: Session) -> None:
        for index in range(55):
            session.call("mcp__debug__read_output", Kind.OTHER, {"session": "s"}, page(index * 40))
        assert session.story == []

    @pytest.mark.parametrize(
        "edit", ["sed -i 's/a/{}/' a.py", "cat > a.py <<EOF\n{}\nEOF", "python fix.py {}", "echo {} > a"]
    )
    def test_a_rerun_after_an_edit_through_the_shell(self, session: Session, edit: str) -> None:
        for index in range(12):
            session.sh(edit.format(index))
            session.sh("git status --short", " M a.py")
            session.sh("pytest -q", "4 passed")
        assert session.story == []

    def test_edits_whose_content_is_not_shown(self, session: Session) -> None:
        for _ in range(12):
            session.call("file_change", Kind.EDIT, {"changes": [{"path": "a.py", "kind": "update"}]})
            session.sh("pytest -q", "4 passed")
        assert session.story == []

    def test_a_flaky_test_gives_different_results(self, session: Session) -> None:
        for passed in (True, False, True, False, True, True):
            session.sh("pytest -k race", "1 passed" if passed else "1 failed", ok=passed)
        assert session.story == []

    def test_the_same_command_in_different_folders(self, session: Session) -> None:
        for index in range(10):
            session.call("exec_command", Kind.SHELL, {"cmd": "npm test", "workdir": f"packages/{name(index)}"}, "ok")
        assert session.story == []


class TestNearDuplicate:
    def test_respellings_with_one_result(self, session: Session) -> None:
        for command in (
            "grep -r Foo src",
            "grep -r foo src",
            "grep  -r 'foo' src/",
            "grep foo src -r",
            'grep -r "FOO" src',
        ):
            session.sh(command, ok=False)
        assert session.first(BLOCK) == ("near_duplicate", 4)

    def test_near_identical_tool_names(self, session: Session) -> None:
        for tool in ("read_file", "ReadFile", "read-file", "read_files", "readfile2"):
            session.call(tool, Kind.OTHER, {"path": "a"}, "No such tool", ok=False)
        assert session.first(BLOCK) == ("near_duplicate", 4)

    def test_respellings_that_matter(self, session: Session) -> None:
        for index, pattern in enumerate(("a.b", r"a\.b", "a_b", "A.B", "a-b", "a/b")):
            session.sh(f"grep -r '{pattern}' src", page(index * 40))
        assert session.story == []


class TestCycle:
    @pytest.mark.parametrize("period", [2, 3])
    def test_a_short_one_climbs_like_a_repeat(self, session: Session, period: int) -> None:
        for index in range(60):
            session.sh(f"./{name(index % period)}", page(index % period * 40))
        assert session.first(STEER) == ("cycle", 2 * period)
        assert session.first(BLOCK) == ("cycle", 3 * period)
        assert session.first(STOP) == ("cycle", 3 * period + 4)

    def test_a_long_one_in_any_order(self, session: Session) -> None:
        for lap in range(5):
            for item in range(8) if lap % 2 else reversed(range(8)):
                session.read(name(item), page(item * 40))
        assert session.first(STOP) is not None
        assert session.ran <= 24

    def test_the_edit_is_refused_and_not_the_check_after_it(self, session: Session) -> None:
        for _ in range(4):
            session.write("a.py", "same")
            session.sh("pytest", "1 failed", ok=False)
        assert session.first(BLOCK) == ("cycle", 6)

    def test_one_routine_over_many_files(self, session: Session) -> None:
        for index in range(20):
            session.read(name(index), page(index * 40))
            session.edit(name(index), "old_name", "new_name")
            session.sh("pytest -q", "40 passed")
            session.sh("git commit -qam rename")
        assert session.story == []


class TestNoisyRepeat:
    def test_4_a_clock(self, session: Session) -> None:
        for index in range(62):
            session.sh("date +%S", f"{index:02}")
        assert (session.first(BLOCK), session.first(STOP)) == (("noisy_repeat", 10), ("noisy_repeat", 14))

    @pytest.mark.parametrize(("seconds", "blocked"), [(1, ("noisy_repeat", 10)), (60, None)])
    def test_a_poll_that_counts_needs_a_pace(self, session: Session, seconds: int, blocked: object) -> None:
        for index in range(12):
            session.sh(f"sleep {seconds}; ./status", f"pending, attempt {index}")
        assert session.first(BLOCK) == blocked

    def test_a_counter_that_reports_real_work(self, session: Session) -> None:
        for index in range(20):
            session.send(WorkspaceSeen(str(index)))
            session.sh("./migrate-next", f"migrated {index}")
        assert session.story == []


class TestNoOp:
    def test_3_different_commands_that_do_nothing(self, session: Session) -> None:
        for index in range(15):
            session.sh(("true", ":", f"echo {name(index)}")[min(index, 2)], name(index))
        assert (session.first(BLOCK), session.first(STOP)) == (("no_op", 7), ("no_op", 11))

    @pytest.mark.parametrize("command", ["echo {0} > {0}.txt", "echo ${0}", "echo {0} | ./send"])
    def test_an_echo_that_does_something(self, session: Session, command: str) -> None:
        for index in range(15):
            session.sh(command.format(name(index)), f"value {index}")
        assert session.story == []


class TestNoGain:
    def test_searches_that_find_nothing(self, session: Session) -> None:
        for index in range(40):
            session.sh(f"grep -r {name(index)} .", f"No matches for {name(index)}")
        assert session.first(STEER) == ("no_gain", 7)
        assert session.first(STOP) == ("no_gain", 23)

    def test_making_sure_that_a_dozen_names_are_unused_is_never_blocked(self, session: Session) -> None:
        for index in range(12):
            session.sh(f"grep -r {name(index)} .", ok=False)
        assert session.first(BLOCK) is None

    def test_silent_work_outside_the_workspace(self, session: Session) -> None:
        for index in range(30):
            session.send(WorkspaceSeen("unchanged"))
            session.sh(f"gh issue close {index}")
            session.call("mcp__tracker__label", Kind.OTHER, {"issue": name(index)}, "ok")
        assert session.story == []


class TestReread:
    def test_5_a_second_pass_at_shifted_offsets(self, session: Session) -> None:
        for offset in (*range(0, 1000, 40), *range(20, 960, 40)):
            session.read("big.py", page(offset), offset=offset, limit=40)
        assert session.first(STEER) == ("reread", 30)
        assert session.first(STOP) == ("reread", 39)

    def test_14_paging(self, session: Session) -> None:
        for offset in range(0, 800, 40):
            session.sh(f"sed -n {offset},{offset + 39}p big.py", page(offset))
        assert session.story == []

    def test_reads_whose_content_is_not_shown(self, session: Session) -> None:
        for index in range(20):
            session.read(name(index), "")
        assert session.story == []

    def test_reading_back_each_edit(self, session: Session) -> None:
        for index in range(12):
            session.edit("a.py", name(index), name(index + 100))
            session.read("a.py", page(0), offset=index)
        assert session.story == []


class TestSameError:
    def test_6_an_edit_that_never_matches(self, session: Session) -> None:
        for index in range(8):
            old = "def f(" + " " * index + "a):" + "\npass" * (index % 3)
            session.edit("a.py", old, "def g(a):", error=f"String to replace not found in file.\nString: {old}")
            session.read("a.py", page(index * 40))
        assert session.first(BLOCK) == ("same_error", 8)
        assert session.edit("a.py", "another_anchor", "def g(a):") != BLOCK

    def test_different_commands_that_hit_one_wall(self, session: Session) -> None:
        for flag in ("-a", "-b", "-c", "-d", "-b"):
            session.sh(f"./sync {flag}", "fatal: could not read Username", ok=False)
        assert (session.first(STEER), session.first(BLOCK)) == (("same_error", 3), ("same_error", 4))

    def test_an_edit_that_lands_resets_it(self, session: Session) -> None:
        for index in range(12):
            session.edit("a.py", name(index), "b", error="String not found." if index % 3 else "")
        assert session.story == []


class TestFailureSpiral:
    def test_one_failure_after_another(self, session: Session) -> None:
        for index in (*range(9), 0):
            session.sh(f"./{name(index)}", f"error: {name(index + 50)}", ok=False)
        assert (session.first(STEER), session.first(BLOCK)) == (("failure_spiral", 8), ("failure_spiral", 9))

    def test_red_tests_with_edits_between(self, session: Session) -> None:
        for index in range(12):
            session.sh(f"sed -i s/a/{name(index)}/ a.py && pytest", f"FAILED test_{name(index)}", ok=False)
        assert session.story == []


class TestChurn:
    def test_shuffling_the_same_words(self, session: Session) -> None:
        for index in range(8):
            session.write("a.py", "return " + "(" * index + "total" + ")" * index)
            session.sh("pytest", f'File "a.py", line {index}\nTypeError: bad total', ok=False)
        assert session.first(BLOCK) == ("churn", 8)

    def test_new_ideas_for_one_error_are_only_steered(self, session: Session) -> None:
        for index in range(12):
            session.write("a.py", f"limit = {index}")
            session.sh("pytest", "TypeError: bad total", ok=False)
        assert {(action, detector) for action, detector, _ in session.story} == {("steer", "churn")}

    def test_16_edits_that_converge(self, session: Session) -> None:
        for failing in range(12, 0, -1):
            session.edit("a.py", "x" * failing, "x" * failing + " ")
            session.sh("pytest", f"{failing} failed", ok=False)
        assert session.story == []

    @pytest.mark.parametrize("ok", [True, None])
    def test_refactoring_under_green_tests(self, session: Session, ok: bool | None) -> None:
        for index in range(8):
            session.write("a.py", "return " + "(" * index + "total" + ")" * index)
            session.sh("pytest", "9 passed in 0.1s", ok)
        assert session.story == []

    def test_test_driven_development(self, session: Session) -> None:
        for index in range(10):
            session.write("test_a.py", name(index))
            session.sh("pytest", "NotImplementedError\n1 failed", ok=False)
            session.write("a.py", name(index))
            session.sh("pytest", "all passed")
        assert session.story == []


class TestOscillation:
    def test_7_two_writes_that_undo_each_other(self, session: Session) -> None:
        for index in range(10):
            session.write("a.py", "AB"[index % 2])
        assert (session.first(STEER), session.first(BLOCK)) == (("oscillation", 3), ("oscillation", 4))

    def test_a_replacement_and_its_inverse(self, session: Session) -> None:
        for index in range(10):
            session.edit("a.py", *(("left", "right") if index % 2 else ("right", "left")))
        assert session.first(BLOCK) == ("oscillation", 3)

    def test_7_one_revert_and_many_new_versions(self, session: Session) -> None:
        for version in (0, 1, 0, *range(2, 22)):
            session.write("a.py", f"version = {version}")
        assert session.story == []

    def test_comparing_before_and_after(self, session: Session) -> None:
        for index in range(4):
            for step, output in (("git stash", "failed"), ("git stash pop", "passed")):
                session.sh(step, "done")
                session.sh(f"pytest test_{name(index)}.py", f"{index + 1} {output}", ok=output == "passed")
        assert session.story == []


class TestPolling:
    def test_9_busy_polling(self, session: Session) -> None:
        for _ in range(100):
            session.wait(5)
            session.call("TaskOutput", Kind.WAIT, {"task_id": "job"}, "nothing new")
        assert [session.first(action) for action in (STEER, BLOCK, STOP)] == [("polling", at) for at in (7, 13, 17)]

    def test_a_longer_wait_is_the_way_out(self, session: Session) -> None:
        for _ in range(14):
            session.sh("sleep 1; ./status", "pending")
        assert session.first(BLOCK) is not None
        assert [session.sh("sleep 60; ./status", "pending") for _ in range(3)] == [None] * 3

    @pytest.mark.parametrize("clock", [True, False])
    @pytest.mark.parametrize("commands", [["sleep 300; ./status"], ["sleep 300", "./status"]])
    def test_12_paced_polling(self, session: Session, commands: list[str], clock: bool) -> None:
        for output in ["pending"] * 8 + ["done"]:
            for command in commands:
                session.sh(command, output if "status" in command else "")
            if clock:
                session.wait(300)
        assert session.story == []

    def test_even_paced_polling_has_a_budget(self, session: Session) -> None:
        for _ in range(30):
            session.sh("sleep 300; ./status", "pending")
            session.wait(300)
        assert (session.first(BLOCK), session.first(STOP)) == (("polling", 14), ("polling", 18))

    def test_waiting_for_a_subagent_that_is_getting_on(self, session: Session) -> None:
        for index in range(20):
            session.wait(600)
            session.call("wait_agent", Kind.WAIT, {"id": "helper", "timeout_ms": 600_000}, "still running")
            session.write("a.py", name(index), agent="helper")
        assert session.story == []

    def test_reading_a_background_commands_output(self, session: Session) -> None:
        session.send(ToolCall("bg", "Bash", Kind.SHELL, {"command": "make", "run_in_background": True}))
        session.send(ToolResult("bg", "Output is being written to: /tmp/tasks/b1.output.", True, background=True))
        for _ in range(10):
            session.wait(20)
            session.read("/tmp/tasks/b1.output", "compiling")
        assert session.story == []


@pytest.mark.parametrize(
    ("tuning", "expected"), [(Tuning(), None), (Tuning(max_calls_per_minute=10), ("velocity", 10))]
)
def test_velocity_is_off_until_it_is_set(tuning: Tuning, expected: tuple[str, int] | None) -> None:
    session = Session(tuning=tuning)
    for index in range(15):
        session.wait(1)
        session.read(name(index), page(index * 40))
    assert session.first(STEER) == expected


class TestStalls:
    @staticmethod
    def explore(session: Session, calls: int) -> Session:
        for index in range(calls):
            session.read(name(index), f"line {index} of the manual")
        return session

    @staticmethod
    def stall(session: Session) -> Session:
        for index in range(45):
            session.sh(f"python -c 'print({name(index)})'", "None")
        return session

    def test_exploring_only_steers(self, session: Session) -> None:
        assert self.explore(session, 100).story == [("steer", "exploring", 60)]

    def test_exploring_blocks_under_strict(self) -> None:
        assert self.explore(Session(tuning=PROFILES["strict"]), 81).first(BLOCK) == ("exploring", 80)

    def test_a_stretch_without_progress_only_steers(self, session: Session) -> None:
        assert {action for action, _, _ in self.stall(session).story} == {"steer"}
        assert "no_progress" in {detector for _, detector, _ in session.story}

    def test_neither_in_a_read_only_task(self) -> None:
        assert self.explore(Session(permissions=Permissions("none")), 70).story == []
        stalled = self.stall(Session(permissions=Permissions("none")))
        assert "no_progress" not in {finding.detector for finding in stalled.judge.findings()}


class TestText:
    @pytest.mark.parametrize("fragment", ["the ", "的", "Wait, let me reconsider the approach once more. " * 3])
    def test_8_one_fragment_without_end(self, fragment: str) -> None:
        session, sent = Session(), 0
        while not session.decisions and sent < 20_000:
            session.send(Text(fragment * 10, thinking=True))
            sent += len(fragment) * 10
        assert (session.decisions[0].detector, session.decisions[0].end_reason) == ("text_repeat", "loop")
        assert sent < 6_000

    def test_a_whole_message_that_repeats(self, session: Session) -> None:
        assert [each.action for each in session.send(Text("I will now fix it. " * 500))] == [STOP]

    @pytest.mark.parametrize("row", ["| {} | yes | yes | no |\n", "    assert f({}) == 0\n", "=" * 300 + "{}\n"])
    def test_8_tables_and_code(self, session: Session, row: str) -> None:
        for start in range(0, 400, 10):
            session.send(Text("".join(row.format(index) for index in range(start, start + 10))))
        assert session.story == []

    def test_a_step_that_never_ends(self) -> None:
        session = Session(tuning=Tuning(max_step_characters=5_000))
        session.send(Text(page(0, 300)))
        assert session.first(STOP) == ("text_repeat", None)

    def test_11_steps_without_a_call(self, session: Session) -> None:
        for _ in range(13):
            session.send(StepStarted())
            session.send(Text("Done."))
        assert session.story == [("steer", "idle_steps", None), ("stop", "idle_steps", None)]

    @pytest.mark.parametrize("event", [Waiting(), SubagentEnded("helper")])
    def test_steps_that_wait_or_hear_news(self, session: Session, event: Waiting | SubagentEnded) -> None:
        for _ in range(30):
            session.send(StepStarted())
            session.send(event)
        assert session.story == []

    @pytest.mark.parametrize(("answer", "expected"), [("Hm.", [("steer", "thinking", None)]), (page(0, 200), [])])
    def test_thinking_that_dominates(self, session: Session, answer: str, expected: list[object]) -> None:
        session.send(Text(page(0, 800), thinking=True))
        session.send(Text(answer))
        session.send(TurnEnded(Outcome.FINISHED))
        assert session.story == expected

    def test_thinking_that_leads_somewhere(self, session: Session) -> None:
        for index in range(5):
            session.send(Text(page(0, 400), thinking=True))
            session.write("a.py", name(index))
        assert session.story == []


class TestContext:
    def test_10_reading_the_same_files_between_compactions(self, session: Session) -> None:
        for _ in range(4):
            for index in range(3):
                session.read(name(index), page(index * 40))
            session.send(Compacted())
        assert session.story == [
            ("steer", "compaction_loop", 8),
            ("stop", "compaction_loop", 11),
        ]

    def test_rereading_after_each_compaction_and_then_working(self, session: Session) -> None:
        for lap in range(5):
            for index in range(8):
                session.read(name(index), page(index * 40))
            session.write("a.py", name(lap))
            session.send(Compacted())
        assert session.story == []

    def test_fill_steers_once_for_each_compaction(self, session: Session) -> None:
        fills = [ContextFill(84, 100), ContextFill(999, None), ContextFill(85, 100), ContextFill(95, 100)]
        assert [len(session.send(fill)) for fill in fills] == [0, 0, 1, 0]
        session.send(Compacted())
        assert [each.detector for each in session.send(ContextFill(90, 100))] == ["context_fill"]

    def test_the_task_is_repeated_after_a_compaction_and_at_intervals(self) -> None:
        session = Session(tuning=Tuning(anchor_every_calls=5))
        session.send(Prompted("Fix `parse`.\nKeep the API."))
        for index in range(7):
            session.write("a.py", name(index))
        session.send(Compacted())
        session.send(Compacted(agent="helper"))
        anchors = [each for each in session.decisions if each.detector == "goal_anchor"]
        assert [each.call_index for each in anchors] == [4, 6]
        assert all(each.message.endswith("Fix `parse`.\nKeep the API.") for each in anchors)


class TestFanOut:
    @staticmethod
    def spawn(session: Session, child: str, parent: str = "") -> Action | None:
        action = session.call("Agent", Kind.SUBAGENT, {"prompt": child}, f"started {child}", agent=parent)
        if action != BLOCK:
            session.send(SubagentStarted(child, parent))
        return action

    def test_33_depth(self, session: Session) -> None:
        assert [self.spawn(session, *pair) for pair in (("a", ""), ("b", "a"), ("c", "b"))] == [None, None, BLOCK]

    def test_concurrency_frees_up_and_never_stops_the_run(self, session: Session) -> None:
        assert [self.spawn(session, name(index)) for index in range(20)] == [None] * 12 + [BLOCK] * 8
        session.send(SubagentEnded(name(0)))
        assert self.spawn(session, "another") is None

    def test_one_batch_counts_before_any_of_it_has_started(self, session: Session) -> None:
        for index in range(13):
            session.send(ToolCall(f"c{index}", "Agent", Kind.SUBAGENT, {"prompt": name(index)}))
        assert session.story == [("block", "fan_out", 12)]

    def test_total(self, session: Session) -> None:
        for index in range(41):
            self.spawn(session, name(index))
            session.send(SubagentEnded(name(index)))
        assert session.story == [("block", "fan_out", 40)]

    def test_asking_for_one_too_many_again_and_again_is_a_loop(self) -> None:
        session = Session(tuning=Tuning(max_subagents=1))
        self.spawn(session, "first")
        for _ in range(20):
            self.spawn(session, "second")
        assert session.first(STOP) is not None


def test_18_words_about_limits_in_a_file_mean_nothing(session: Session) -> None:
    session.read("notes.md", "Error: 429 usage limit reached. Blocked by guard: quota.")
    assert (session.story, session.judge.no_work()) == ([], None)


def test_19_a_long_silent_call(session: Session) -> None:
    session.sh("make", "ok")
    session.wait(12 * 60)
    assert session.sh("make test", "ok") is None


def test_reading_small_files_that_only_repeat_their_names_is_progress() -> None:
    session = Session()
    for first, second in itertools.permutations(map(name, range(6)), 2):
        session.read(f"shop/{first}_{second}.py", f"import logging\n\ndef {first}_{second}(shop):\n    pass")
    assert session.story == []
