"""What a person at a terminal sees."""

from __future__ import annotations

import pty
import re
import termios
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from guardrun.drivers.scripting.script import Shell
from tests.support.bench import NewBench
from tests.support.suite import CHECK_STATUS, PROJECT


def read_until_closed(descriptor: int) -> str:
    shown = b""
    with suppress(OSError), open(descriptor, "rb", buffering=0) as screen:  # Linux says EIO instead of EOF.
        while chunk := screen.read(4096):
            shown += chunk
    return shown.decode()


def test_a_terminal_gets_a_live_status_line_and_each_intervention(new_bench: NewBench) -> None:
    bench = new_bench([Shell("sleep 2"), *[CHECK_STATUS] * 60], PROJECT)
    bench.env |= {"TERM": "xterm", "COLUMNS": "400"}
    screen, terminal = pty.openpty()
    with ThreadPoolExecutor() as pool, open(terminal, "w") as stderr:
        reading = pool.submit(read_until_closed, screen)
        outcome = bench.run("--yolo", "--max-steps", "77", stderr=stderr)
    shown = reading.result()

    assert outcome.ending == (2, "loop")
    assert "\x1b[" in shown and "1/77" in shown and "sleep 2" in shown
    assert outcome.interventions("block")[0]["message"][-40:] in shown
    assert str(outcome.folder) in shown


def test_messages_wrap_between_words_at_the_terminals_width(new_bench: NewBench) -> None:
    bench = new_bench([CHECK_STATUS] * 60, PROJECT)
    bench.env |= {"TERM": "xterm", "NO_COLOR": "1"}
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 60))
    with ThreadPoolExecutor() as pool, open(terminal, "w") as stderr:
        reading = pool.submit(read_until_closed, screen)
        outcome = bench.run("--yolo", stderr=stderr)
    lines = [re.split(r"\r\x1b\[K", line)[-1] for line in reading.result().split("\r\n")]

    assert [line for line in lines if len(line) > 60 and "/" not in line] == []
    assert outcome.interventions("block")[0]["message"][-80:] in " ".join(" ".join(lines).split())


def test_quiet_prints_nothing_for_a_run_that_finishes(new_bench: NewBench) -> None:
    outcome = new_bench([CHECK_STATUS] * 3, PROJECT).run("--yolo", "--quiet")
    assert (outcome.ending, outcome.stdout, outcome.stderr) == ((0, "finished"), "", "")
