"""Each case has a process of its own, since pytest's has threads and so must not fork."""

import subprocess
import sys

import pytest

from tests.support.bench import PATIENCE_S

START = """
import multiprocessing, os, signal, time
from guardrun.supervisor import parallel
parallel._cores = lambda: 2
multiprocessing.set_start_method({!r})
"""


@pytest.fixture(params=["fork", "spawn"])
def printed_by(request):
    def run(code):
        command = [sys.executable, "-c", START.format(request.param) + code]
        done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)
        return done.stdout.split(), done.stderr.splitlines()[-1:]

    return run


def test_results_keep_the_order_of_their_items(printed_by):
    code = "print(*parallel.in_order(eval, ['__import__(\"time\").sleep(0.3)', '1', '2', '3']))"
    assert printed_by(code) == (["None", "1", "2", "3"], [])


def test_a_failure_comes_after_the_results_before_it(printed_by):
    code = "for each in parallel.in_order(int, ['1', '2', 'x', '4']): print(each)"
    assert printed_by(code) == (["1", "2"], ["ValueError: invalid literal for int() with base 10: 'x'"])


def test_it_can_be_left_while_workers_are_answering(printed_by):
    code = """
for _ in range(5):
    results = parallel.in_order(bytes, [2_000_000] * 50)
    print(len(next(results)))
    results.close()
print(multiprocessing.active_children())
"""
    assert printed_by(code) == (["2000000"] * 5 + ["[]"], [])


def test_a_killed_worker_is_a_failure(printed_by):
    code = "list(parallel.in_order(signal.raise_signal, [signal.SIGKILL] * 3))"
    assert printed_by(code) == ([], ["RuntimeError: a worker process was killed, perhaps for lack of memory"])
