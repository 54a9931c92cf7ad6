"""`guard replay --html`, in a real browser."""

from __future__ import annotations

import json
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import Page, expect, sync_playwright

from guardrun.drivers.scripting.script import Shell, Step, Write
from guardrun.reports.folders import read_report
from guardrun.reports.log.recording import Recording
from guardrun.reports.render import diffs
from guardrun.reports.render.folding import folded
from guardrun.reports.render.page import html
from guardrun.reports.render.postmortem import PostMortem
from guardrun.reports.render.timeline import Timeline
from tests.support.bench import GUARD, NewBench
from tests.support.suite import CHECK_STATUS, PROJECT
from tests.support.tools import FindTool

MARKUP = "</script><script>window.ran = 1</script><img src=x onerror='window.ran = 1'><!--<script>{{ 7 * 7 }}"


@pytest.fixture
def chromium(find_tool: FindTool) -> str:
    return find_tool("chromium", "chromium-browser", "google-chrome")


@contextmanager
def opened(browser: str, path: Path) -> Iterator[Page]:
    """The page must ask for nothing but itself, and log no error."""
    requests, errors = [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser).new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.goto(path.as_uri())
        yield page
    assert (requests, errors) == ([path.as_uri()], [])


def test_a_run_reads_searches_and_expands_and_agent_text_stays_text(
    new_bench: NewBench, chromium: str, tmp_path: Path
) -> None:
    moves = [Step(Write("<b>.html", f"{MARKUP}\n"), say=MARKUP), Shell("cat ./*.html"), *[CHECK_STATUS] * 60]
    bench = new_bench(moves, PROJECT)
    outcome = bench.run("--yolo", prompt=MARKUP)
    assert bench.guard("replay", "--html", tmp_path / "run.html").returncode == 0

    with opened(chromium, tmp_path / "run.html") as page:
        expect(page.locator("h1")).to_have_text("loop exit 2")
        expect(page.locator("#diff .added")).to_have_text(f"+{MARKUP}")
        expect(page.locator("#diff summary")).to_have_text("<b>.html")
        expect(page.locator(".panel")).to_have_count(2)
        page.locator(".call > summary", has_text="cat ./*.html").click()
        expect(page.locator(".call[open] pre").last).to_have_text(MARKUP)

        page.locator("summary.repeats").last.click()
        expect(page.locator(".verdict.block")).to_have_count(len(outcome.interventions("block")))
        page.locator("#search").fill("ONERROR")
        expect(page.locator("#count")).to_have_text("2 calls")
        page.locator(".mark.stop").click()
        expect(page.locator(".found .number")).to_have_text(f"#{outcome.interventions('stop')[0]['call_index']}")
        page.locator("#marked").check()
        expect(page.locator("#count")).to_have_text(f"{len(outcome.report['interventions'])} calls")

        assert page.evaluate("window.ran") is None and page.locator("img").count() == 0
        backgrounds = set()
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert len(backgrounds) == 2
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_10000_calls_are_drawn_a_page_at_a_time_and_all_are_searched(chromium: str, tmp_path: Path) -> None:
    read = {"type": "call", "tool": "Read", "kind": "read", "ok": True}
    calls = (read | {"args": {"path": f"{index}.py"}, "output": f"content-{index}."} for index in range(10_000))
    (tmp_path / "trace.jsonl").write_text("\n".join(map(json.dumps, calls)))
    command = [GUARD, "replay", "trace.jsonl", "--html", "run.html"]
    subprocess.run(command, cwd=tmp_path, env={"HOME": str(tmp_path)}, check=True)

    with opened(chromium, tmp_path / "run.html") as page:
        expect(page.locator("#count")).to_have_text("10,000 calls")
        expect(page.locator(".row")).to_have_count(200)
        page.locator("#later").click()
        expect(page.locator(".row")).to_have_count(400)
        page.locator("#search").fill("content-9999.")
        expect(page.locator(".row .text")).to_have_text("9999.py")


def patch_of(name: str, *lines: str) -> bytes:
    header = [f"diff --git a/{name} b/{name}", f"--- a/{name}", f"+++ b/{name}", "@@ -1 +1 @@"]
    return "\n".join([*header, *lines, ""]).encode()


def test_each_call_has_its_own_diff_even_among_folded_repeats(chromium: str, tmp_path: Path) -> None:
    folder = shutil.copytree(Path(__file__).parents[1] / "formats/1/run", tmp_path / "run")
    recording, report = Recording(folder), read_report(folder) | {"last_green_call": 0, "journal": {"kept": True}}
    timeline = Timeline(recording.entries(), recording.workspace)
    folds = folded(timeline.rows)
    repeat = next(fold for fold in folds if fold.times > 1).calls[-1].call_index
    assert repeat
    patches = {
        0: b"# <i>.env: it holds a secret\n" + patch_of("<b>.html", " # same", "--- old", f"+{MARKUP}"),
        repeat: patch_of("long.txt", "+only-here", *["+more"] * 100_000),
    }
    (tmp_path / "run.html").write_text(html(PostMortem(recording, report, timeline, folds, None, False, patches)))

    with opened(chromium, tmp_path / "run.html") as page:
        expect(page.locator(".change > summary")).to_have_text("Diff: <b>.html, 1 left out+1\u22121")
        page.locator(".change > summary").click()
        expect(page.locator(".change .added")).to_have_text(f"+{MARKUP}")
        expect(page.locator(".change .aside")).to_have_text("Left out: <i>.env: it holds a secret")
        page.locator("summary.repeats", has_text="with 1 more diff").click()
        page.locator(".change > summary", has_text="long.txt, cut short").click()
        expect(page.locator(".change code")).to_have_text(f"guard diff {report['run_id']} --to {repeat}")
        page.locator("#search").fill("only-here")
        expect(page.locator(".row .number")).to_have_text(f"#{repeat}")

        assert page.evaluate("window.ran") is None and page.locator("img").count() == 0
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.locator(".command").evaluate("node => node.clientHeight") < 40  # One line.


def test_the_diffs_of_all_calls_are_bounded_together_and_late_calls_get_their_share() -> None:
    shown = diffs.of_calls(dict.fromkeys(range(600), patch_of("a", *["+" + "x" * 99] * 2000)), range(500))
    assert len(shown) == 500 and all(diff["is_cut"] and diff["files"] for diff in shown.values())
    assert len(json.dumps(shown)) < 1.1 * diffs.MAX_ALL_CALLS
