"""The control socket and its client in one process, with no agent."""

import fcntl
import json
import os
import subprocess
import tempfile
from pathlib import Path

import pytest
import trio

from guardrun.drivers.common.delivery import Mailbox
from guardrun.drivers.events import MAIN
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.live.control import client, server
from guardrun.supervisor.live.control.inbox import Inbox
from guardrun.supervisor.live.limits.alarm import Alarm
from guardrun.supervisor.live.sinks.console import Console
from guardrun.supervisor.live.sinks.recorder import RunRecorder
from guardrun.supervisor.live.spec import RunSpec
from tests.support.command import guard
from tests.support.driving import TASK

__all__ = ["guard"]

RUBBISH = [
    b"",
    b"\xff\x00\n",
    b"[]\n",
    b"[" * 5000 + b"\n",
    b"x" * 2**16,
    b'{"do": ["stop"]}\n',
    b'{"do": "steer"}\n',
    b'{"do": "steer", "text": 7}\n',
    b'{"do": "steer", "text": "%s"}\n' % (b"x" * 5000),
]


def test_silence_and_rubbish_change_nothing_and_keep_nobody_out(tmp_path, monkeypatch):
    monkeypatch.setattr(server, "_MOST_CLIENTS", 2)
    monkeypatch.setattr(server, "_REQUEST_SECONDS", 0.5)
    spec = RunSpec("Do it.", tmp_path, Settings(), {}, tmp_path / "state", counts=False)
    recorder, alarm = RunRecorder(spec, Console({}, quiet=True)), Alarm()

    async def state_after(request):
        async with await trio.open_unix_socket(recorder.state.control_socket) as stream:
            await stream.send_all(request)
            await stream.send_eof()
            return json.loads(await stream.receive_some())["state"]

    async def main(scratch, keeper):
        async with trio.open_nursery() as nursery:
            await nursery.start(server.ControlServer(recorder, alarm, scratch, keeper.pid).serve)
            silent = [await trio.open_unix_socket(recorder.state.control_socket) for _ in range(3)]
            await silent.pop().aclose()
            assert [await state_after(request) for request in RUBBISH] == ["refused"] * len(RUBBISH)
            assert (alarm.ending, recorder.state.inbox.undelivered) == (None, [])
            assert await state_after(b'{"do": "steer", "text": "Hello."}\n') == "queued"
            assert await state_after(b'{"do": "stop"}\n') == "stopping"
            assert await state_after(b'{"do": "steer", "text": "Too late."}\n') == "refused"
            for stream in silent:
                await stream.aclose()
            nursery.cancel_scope.cancel()

    with tempfile.TemporaryDirectory(dir="/tmp") as scratch, subprocess.Popen(["cat"], stdin=subprocess.PIPE) as keeper:
        trio.run(main, Path(scratch), keeper)
    report = recorder.close(alarm.ending)
    assert report["exit_code"] == 143 and f"(pid {os.getpid()})" in report["detail"]


def answered(inbox):
    inbox.note_request()
    return inbox.confirm()


def test_only_what_has_left_the_mailbox_is_confirmed_and_no_advice_crowds_it_out():
    inbox, mailbox = Inbox(), Mailbox()
    early = inbox.add("Early.")
    assert inbox.needs_launch and inbox.start_launch(TASK, mailbox) == [early.for_model] and not inbox.needs_launch
    late = inbox.add("Late.")
    for number in range(10):
        mailbox.add(MAIN, f"Advice {number}.")

    assert mailbox.take("subagent") == "" and answered(inbox) == [early]
    assert mailbox.take(MAIN).endswith(late.for_model)
    mailbox.put_back()
    assert answered(inbox) == [] and mailbox.take(MAIN) == late.for_model
    assert answered(inbox) == [late] and late.delivered.is_set()


@pytest.mark.parametrize(("launch", "copies"), [({}, 1), ({"resume": True}, 0), ({"prompt": "They said: Hello."}, 0)])
def test_a_session_that_lacks_delivered_words_is_given_them_again(launch, copies):
    inbox = Inbox()
    message = inbox.add("Hello.")
    inbox.start_launch(TASK, Mailbox())
    answered(inbox)
    assert inbox.start_launch(TASK._replace(**launch), Mailbox()) == [message.for_model] * copies


@pytest.mark.parametrize(("text", "taken"), [("x", 20), ("字" * 1000, 2)])
def test_only_so_much_may_wait(text, taken):
    inbox = Inbox()
    assert sum(inbox.add(text) is not None for _ in range(30)) == taken


RUNNING = {"run_id": "r", "status": "running", "pid": 4242}


@pytest.mark.parametrize("command", [("stop",), ("steer", "Hello.")])
@pytest.mark.parametrize(
    ("report", "is_live", "said"),
    [
        (RUNNING | {"status": "ended", "end_reason": "loop", "exit_code": 2}, False, "already ended: loop (exit 2)"),
        (RUNNING | {"control_socket": "gone"}, False, "already ended: died"),
        (RUNNING, True, "an older guard, which takes no requests. To stop it, run `kill 4242`"),
        (RUNNING | {"control_socket": "gone"}, True, "cannot be reached from here"),
    ],
)
def test_a_run_that_cannot_be_asked_gets_a_clear_word(guard, monkeypatch, command, report, is_live, said):
    monkeypatch.setattr(client, "_ANSWER_SECONDS", 0)
    Path("report.json").write_text(json.dumps(report))
    with Path("events.jsonl").open("a") as log:
        if is_live:
            fcntl.flock(log, fcntl.LOCK_EX)
        result = guard(command[0], ".", *command[1:])
    assert (result.code, result.out) == (1, "") and said in result.err


def test_a_later_run_in_the_same_folder_is_not_asked(tmp_path):
    (tmp_path / "report.json").write_text(json.dumps(RUNNING))
    with pytest.raises(client.NotTaken, match="no longer holds its report"):
        client.RemoteRun(tmp_path, "earlier", "guard watch").stop()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("steer", ".", " \n\x1b[2J"), "The text is empty"),
        (("steer", ".", "字" * 1334), "4,002 bytes"),
        (("steer", ".", "two", "words"), "in quotes"),
        (("steer", ".", "Hello.", "--wait", "nan"), "--wait must be"),
        (("stop", ""), "RUN is empty"),
        (("stop", "nothing"), "no run"),
    ],
)
def test_bad_usage(guard, arguments, said):
    Path("report.json").write_text(json.dumps(RUNNING))
    Path("events.jsonl").touch()
    result = guard(*arguments)
    assert result.code == 64 and said in result.err
