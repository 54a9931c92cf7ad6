"""Webhooks and desktop notifications."""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path

import pytest

from guardrun.drivers.scripting.script import Shell
from guardrun.supervisor import notify
from tests.support.bench import NewBench
from tests.support.suite import CHECK_STATUS, PROJECT
from tests.support.tools import fake_program, receiver

SECRET_PATH = "/services/made-up-webhook-secret"
NOTICE = notify.Notice("block", "repeat", "Words.")


def test_a_webhook_hears_of_blocks_the_stop_and_the_ending_and_stays_secret(new_bench: NewBench) -> None:
    bench = new_bench([Shell("env > env.log; cat url.log"), *[CHECK_STATUS] * 60], PROJECT)
    with receiver() as (url, received):
        bench.env["GUARD_WEBHOOK_URL"] = f"{url}{SECRET_PATH}\n"
        (bench.workspace / "url.log").write_text(url + SECRET_PATH)
        outcome = bench.run("--yolo")

    bodies = [json.loads(body) for path, body in received if path == SECRET_PATH]
    assert [body["event"] for body in bodies] == ["block"] * len(outcome.interventions("block")) + ["stop", "end"]
    assert (bodies[0]["tool"], bodies[0]["session"]) == ("Bash", outcome.report["session_id"])
    assert bodies[-1]["kind"] == "loop" and outcome.report["run_id"] in bodies[-1]["content"]
    rejudged = bench.guard("replay", outcome.folder, "--rejudge", "--json")
    assert rejudged.returncode == 0
    shown = [outcome.stderr, rejudged.stdout, *bench.lines("env.log")]
    shown += [bench.guard("config", command).stdout for command in ("show", "export")]
    assert SECRET_PATH not in "".join([*shown, *(path.read_text() for path in outcome.folder.iterdir())])


def test_a_project_file_cannot_set_the_webhook(new_bench: NewBench) -> None:
    with receiver() as (url, received):
        outcome = new_bench(files={".guard.toml": f'webhook_url = "{url}"\n'}).run()
    assert (outcome.ending, received) == ((0, "finished"), [])
    assert "webhook_url is ignored" in outcome.stderr


@pytest.mark.parametrize("status", [500, None], ids=["failing", "silent"])
def test_a_dead_webhook_is_reported_and_fails_nothing(new_bench: NewBench, status: int | None) -> None:
    bench = new_bench()
    with receiver(status) as (url, _):
        bench.env["GUARD_WEBHOOK_URL"] = url + SECRET_PATH
        outcome = bench.run("--quiet")
    assert outcome.ending == (0, "finished")
    assert "The webhook failed" in outcome.stderr and SECRET_PATH not in outcome.stderr


def test_a_redirect_or_a_malformed_url_is_a_failure_that_hides_the_url() -> None:
    with receiver(302) as (url, _):
        assert notify.post(url, NOTICE) == "HTTP 302"
        assert notify.post(f"{url}/with space", NOTICE) == "InvalidURL"
    assert notify.post(url, NOTICE) == "Connection refused"


def test_mentions_are_defused_and_both_texts_fit() -> None:
    body = notify.payload(NOTICE._replace(text="@everyone <!channel> <@U1> <#C1> [a](b) " + "😀" * 3000))
    for words in (body["text"], body["content"]):
        assert not any(mark in words for mark in ("@everyone", "<!channel", "<@U1", "<#C1", "]("))
        assert 3900 < len(words.encode("utf-16-le")) <= 4000
    assert body["allowed_mentions"] == {"parse": []}


@pytest.mark.skipif(sys.platform != "linux", reason="macOS uses osascript")
def test_the_desktop_is_told(new_bench: NewBench, tmp_path: Path) -> None:
    bench = new_bench()
    fake_program(tmp_path / "bin", "notify-send", f'printf "%s\\n" "$@" > {tmp_path}/shown')
    bench.env |= {"GUARD_DESKTOP_NOTIFICATIONS": "true", "PATH": f"{tmp_path}/bin:{bench.env['PATH']}"}
    bench.run()
    assert "guard: end (finished)" in (tmp_path / "shown").read_text().splitlines()


def test_text_is_an_argument_and_never_part_of_the_applescript() -> None:
    words = '" & (beep) & "'
    *script, body = notify.desktop_command(NOTICE._replace(text=words), "darwin")
    assert body == words and "beep" not in "".join(script)


def test_the_client_and_a_plain_run_import_nothing_heavy() -> None:
    def imported(modules: str) -> set[str]:
        code = f"import sys, {modules}; print(*sys.modules)"
        return set(subprocess.check_output([sys.executable, "-c", code], text=True).split())

    assert not {"trio", "httpx", "typer", "rich", "orjson"} & imported("guardrun.supervisor.notify")
    run = imported("guardrun.supervisor.cli.app, guardrun.supervisor.live.run")
    assert not {"jinja2", "opentelemetry", "urllib.request", "guardrun.reports.render.timeline"} & run
