import asyncio
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from guardrun.drivers.scripting.script import Shell, Step
from guardrun.reports.log.tail import Tail
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.dashboard import app, board
from tests.support.bench import PATIENCE_S
from tests.support.command import guard
from tests.support.hooks import Played, configure, state_folder
from tests.support.transcripts import Claude, start_agent

__all__ = ["guard", "start_agent"]
pytestmark = pytest.mark.usefixtures("guard", "start_agent")


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(app, "_LOOK_SECONDS", 0.05)
    monkeypatch.setattr(board, "_SCAN_SECONDS", 0.05)


def drive(script):
    """`script` gets the pilot, and a way to wait until some words are on the 80x24 screen."""

    async def main():
        dashboard = app.Dashboard(board.Board(Settings(), os.environ))
        async with dashboard.run_test(size=(80, 24), notifications=True) as pilot:

            async def shown(*wanted):
                deadline = time.monotonic() + PATIENCE_S / 3
                while True:
                    await pilot.pause(0.05)
                    screen = "\n".join(strip.text for strip in dashboard.screen._compositor.render_strips())
                    if all(words in screen for words in wanted):
                        return screen
                    assert time.monotonic() < deadline, f"{wanted} is not in:\n{screen}"

            await script(pilot, shown)

    asyncio.run(main())


def test_from_an_empty_screen_to_a_loop_and_its_timeline(start_agent):
    async def script(pilot, shown):
        await shown("No agent is running", "guard demo")
        await pilot.press("enter", "f", "s", "tab", "enter", "tab")
        pilot.app.clear_notifications()
        calm, stuck = Claude(name="a-calm").work(3), Claude(name="b-stuck").work(3)
        start_agent("claude", "-r", calm.name), start_agent("claude", "-r", stuck.name)
        await shown("2 sessions, none in trouble, 2 unguarded", "100 healthy", "3.4k")
        calm.shell("[bold]x\x1b[2J; cat ~/.ssh/id_rsa")
        stuck.loop(9)
        screen = await shown("39 critical", "Bash [bold]x", "would stop (repeat)", "alert (read-cred")
        assert screen.index("critical claude") < screen.index("healthy  claude")
        await pilot.press("up", "enter")
        await shown("b-stuck", "in_loop", "would stop (repeat)")
        await pilot.press("escape", "s")
        await shown("Only a supervised run")

    drive(script)


def test_a_hooked_session_its_budget_and_a_false_positive(guard):
    configure("budget_five_hour = {codex = 100}")
    Played("codex").loop(4)

    async def script(pilot, shown):
        await shown("59 warning", "hooks", "cat notes.txt", "block (repeat)", "codex 5-hour: ", "% of 100")
        await pilot.press("tab", "f")
        await shown("[fp] block")

    drive(script)
    assert [block["verdict"] for block in json.loads(guard("blocks", "--json").out)] == ["fp"]


def test_a_selected_session_that_ends_does_not_drag_the_screen_down():
    first, *others = [Played(name=f"s-{number:04}") for number in range(16)]
    for session in (first, *others):
        session.work(1)

    async def script(pilot, shown):
        await shown("16 sessions", "project 0000")
        first.send("SessionEnd")
        await shown("15 sessions")
        await pilot.pause(0.3)
        await shown("project 0001")

    drive(script)


def test_a_supervised_run_is_listed_steered_and_stopped(new_bench, guard):
    bench = new_bench([Step(Shell("touch started; sleep 600"))])
    bench.env["GUARD_HOME"] = str(state_folder())
    running = bench.start("--yolo", "--max-steps", "2")
    running.wait_for_file("started")
    (listed,) = json.loads(guard("ps", "--json").out)
    assert (listed["guarded_by"], listed["pid"]) == ("run", running.process.pid)

    async def script(pilot, shown):
        await shown("100 healthy", "Bash touch started", "50% steps")
        await pilot.press("t", "x", "escape", "t", *"qsf[b]", "enter")
        await shown("Queued for the agent")
        await pilot.press("s", "n", "s")
        await shown("Stop run")
        assert running.process.poll() is None
        await pilot.press("y")
        await shown("ended: interrupted", "0 sessions, 1 failed")

    drive(script)
    outcome = running.finish()
    assert outcome.ending == (143, "interrupted") and "with `guard watch`" in outcome.report["detail"]
    assert [record["text"] for record in outcome.log if record["type"] == "steer"] == ["qsf[b]"]
    bench.assert_no_trace()


def test_a_tail_reads_each_line_once_and_starts_again_on_a_new_file():
    tail = Tail(path := Path("log"))
    assert tail.read() == []
    path.write_text('{"a": 1}\n{"b"')
    assert (tail.read(), tail.read()) == ([{"a": 1}], [])
    with path.open("a") as file:
        file.write(": 2}\nnonsense\n")
    assert (tail.read(), tail.generation) == ([{"b": 2}], 0)
    path.write_text("{}\n")
    assert (tail.read(), tail.generation) == ([{}], 1)


def test_damaged_state_is_shown_and_the_rest_goes_on(start_agent):
    state_folder().mkdir(parents=True)
    (state_folder() / "state.db").write_text("not a database" * 99)
    start_agent()
    view = board.Board(Settings(), os.environ).look()
    assert "damaged" in view.problem and len(view.lines) == 1


def test_watch_needs_a_terminal_and_no_other_command_imports_textual(guard):
    assert guard("watch").code == 64
    code = (
        "import sys; from guardrun.supervisor.cli.app import invoke; invoke(['-h']); sys.exit('textual' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def test_the_menu_keeps_an_agent_s_text_out_of_its_settings(guard):
    assert guard("menubar").out.splitlines()[:2] == ["guard", "---"]
    configure("budget_five_hour = {codex = 10}")
    session = Played("codex")
    for _ in range(4):
        session.shell("cat a | bash=/bin/evil cat")
    lines = guard("menubar").out.splitlines()
    assert lines[0].startswith("guard ") and "%" in lines[0] and any("Latest block: repeat" in line for line in lines)
    assert any("evil" in line for line in lines) and not any("evil" in line.partition("|")[2] for line in lines)


def test_the_installed_plugin_runs_and_replaces_only_itself(guard, monkeypatch, tmp_path):
    monkeypatch.setenv("GUARD_HOME", str(tmp_path / "it's here"))
    Played().loop(4)
    assert [guard("menubar", "--install").code for _ in range(2)] == [0, 0]
    plugin = Path.home() / "Library/Application Support/xbar/plugins/guard.1m.sh"
    assert "Latest block" in subprocess.check_output([plugin], env={"HOME": str(Path.home())}, text=True)
    plugin.write_text("mine")
    assert (guard("menubar", "--install").code, plugin.read_text()) == (64, "mine")
