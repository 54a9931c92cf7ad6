"""Whole batches: their total, their endings, and running them again."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import re
import signal
import threading

import psutil

from guardrun.drivers.scripting.script import Answer, HttpError, Request, Shell, Step, Tokens
from guardrun.reports.render.summary import total_tokens
from guardrun.supervisor.bench.model_server import serving
from guardrun.supervisor.bench.rig import program_behind, recipe_of
from tests.support.agents import Agent, require
from tests.support.batch import Batch, by_task, good, prompt_for, result_in, task_of, verdicts
from tests.support.bench import Bench, NewBench, wait_until
from tests.support.machines import require_confinement
from tests.support.suite import CHECK_STATUS, COMMIT, PROJECT, on
from tests.support.tools import receiver

STEP = sum(Tokens(100, 10))
_numbers = itertools.count()


def endless(task: str, request: Request) -> Answer:
    return Shell(f"touch {task}-{next(_numbers)}")


def blocked(task: str, request: Request) -> Answer:
    return Step(say="GUARD-STATUS: blocked: no <b>key</b>")


def blocked_half_way(task: str, request: Request) -> Answer:
    if request.holds("Here is the key"):
        return good(task, request)
    return blocked(task, request) if request.holds("half-2") else hanging(task, request)


def hanging(task: str, request: Request) -> Answer:
    """Until it is resumed."""
    if request.holds("checkpoint"):
        return good(task, request)
    return Step(say="Late.", stall=600) if request.holds("half-2") else Shell(f"touch {task}.half; echo half-$((1+1))")


def spent(task: str, request: Request) -> Answer:
    return HttpError(429, quota_spent=True)


def stalled_on(bench: Bench) -> set[str]:
    return {task_of(each) for each in list(bench.model.requests) if isinstance(each.answer, Step) and each.answer.stall}


def test_one_notification_one_summary_and_only_the_rest_when_run_again(new_bench: NewBench) -> None:
    def committing(task: str, request: Request) -> Answer:
        if not request.holds("made-42"):
            bench.git(*COMMIT.split()[1:], "--allow-empty", "-m", "The user's")
        return good(task, request)

    bench = new_bench(by_task({"first": committing, "stuck": blocked_half_way}))
    base, files = bench.git("rev-parse", "HEAD"), {name: bench.rig.root / name for name in ("OUTPUT", "STEP_SUMMARY")}
    bench.env |= {"GITHUB_ACTIONS": "true"} | {f"GITHUB_{name}": str(path) for name, path in files.items()}
    batch = Batch(bench, {"first": {}, "stuck": {}, "second": {}})
    with receiver() as (url, received):
        bench.env["GUARD_WEBHOOK_URL"] = url
        result = batch.run()
    del bench.env["GUARD_WEBHOOK_URL"]

    assert (result["exit_code"], verdicts(result)) == (
        1,
        {"first": "finished", "stuck": "blocked", "second": "finished"},
    )
    assert bench.git("rev-parse", "guard/second^") == base != bench.git("rev-parse", "HEAD")
    assert [json.loads(body)["content"].count("guard/") for _, body in received] == [3]
    assert files["STEP_SUMMARY"].read_text().count("## guard") == files["OUTPUT"].read_text().count("exit-code") == 1
    page = (batch.out / "index.html").read_text()
    assert "no &lt;b&gt;key" in page
    assert [(batch.out / link).is_file() for link in re.findall(r'<a href="(.*?)"', page)] == [True] * 3

    asked = len(bench.model.requests)
    batch.write({"first": {}, "stuck": {"prompt": f"{prompt_for('stuck')} Here is the key."}})
    result = batch.run()
    assert (result["exit_code"], [row["attempts"] for row in result["tasks"]]) == (0, [1, 2])
    assert set(map(task_of, bench.model.requests[asked:])) == {"stuck"}
    assert batch.branches()["guard/stuck"] == ["stuck.half", "stuck.txt"]
    assert total_tokens(result) == sum(bench.model.tokens)


def test_the_total_holds_across_jobs_and_across_attempts(new_bench: NewBench) -> None:
    bench = new_bench(by_task({"": endless}))
    batch = Batch(bench, {name: {} for name in "abc"})
    for total in (4 * STEP, 4 * STEP):  # Too little for a job that gets ahead to give way to the third task.
        result = batch.run("--jobs=2", f"--max-total-tokens={total}")
        assert (result["exit_code"], verdicts(result)) == (75, {"a": "max_tokens", "b": "max_tokens", "c": "skipped"})
        # They can differ by the requests that were cancelled in mid-answer.
        assert total <= total_tokens(result) <= total + 2 * STEP and sum(bench.model.tokens) <= total + 2 * STEP


def test_a_greedy_first_task_gives_way_and_then_gets_the_rest(new_bench: NewBench) -> None:
    def greedy(task, request):
        if sum(bench.model.tokens) == 9 * STEP:  # No real model is quicker than the batch's look at the ledger.
            wait_until(lambda: "give_way" in (batch.out / "ledger.jsonl").read_text(), "it was told to give way")
        return endless(task, request)

    bench = new_bench(by_task({"greedy": greedy}))
    batch = Batch(bench, {"greedy": {}, "b": {}})
    result = batch.run(f"--max-total-tokens={16 * STEP}")
    assert (verdicts(result), result["tasks"][0]["attempts"]) == ({"greedy": "max_tokens", "b": "finished"}, 2)
    assert 15 * STEP <= sum(bench.model.tokens) <= 17 * STEP


def test_a_total_goes_by_stated_prices(new_bench: NewBench) -> None:
    bench = new_bench(by_task())
    prices = {bench.rig.model_name: {"input": 5000, "output": 0}}  # 50 cents a step.
    result = Batch(bench, {"a": {}, "b": {}}, prices=prices).run("--jobs=1", "--max-total-cost=1")
    assert (result["usage"]["cost_usd"], verdicts(result)) == (1, {"a": "finished", "b": "skipped"})


def test_a_spent_quota_stops_new_tasks(new_bench: NewBench) -> None:
    result = Batch(new_bench(by_task({"a": spent})), {"a": {}, "b": {}}).run()
    assert (result["exit_code"], verdicts(result)) == (75, {"a": "rate_limited", "b": "skipped"})


def test_ctrl_c_and_a_kill_of_the_batch_alone_each_end_every_run_with_a_report(new_bench: NewBench) -> None:
    bench = new_bench(by_task({"": hanging}))
    batch = Batch(bench, {"a": {}, "b": {}, "c": {}})
    process = batch.start("--jobs=2")
    wait_until(lambda: stalled_on(bench) == {"a", "b"}, "both were at work")
    second = bench.guard("batch", batch.file, *bench.rig.guard_args, "--out", batch.out)
    assert (second.returncode, "Another batch is running" in second.stderr) == (75, True)
    os.killpg(process.pid, signal.SIGINT)
    result = batch.finish(process)
    assert [(row["end_reason"], row["exit_code"]) for row in result["tasks"]] == [
        *[("interrupted", 130)] * 2,
        ("skipped", None),
    ]

    process = batch.start()
    wait_until(lambda: "c" in stalled_on(bench), "the third was at work")
    process.kill()
    process.wait()
    wait_until(lambda: not bench.survivors(), "its run had ended")
    assert json.loads((batch.out / "tasks/c/1/report.json").read_text())["end_reason"] == "interrupted"
    assert batch.branches() == {f"guard/{name}": [f"{name}.half"] for name in "abc"}


@on([Agent("claude")])
def test_twenty_mixed_tasks_are_killed_half_way_and_run_again(new_bench: NewBench) -> None:
    was_killed = threading.Event()

    def looping(task: str, request: Request) -> Answer:
        return CHECK_STATUS

    def half_way(task: str, request: Request) -> Answer:
        return good(task, request) if was_killed.is_set() else hanging(task, request)

    require_confinement()
    codex_path = require("codex")
    plays = {"loop": looping, "blocked": blocked, "slow": half_way}
    bench = new_bench(by_task(plays | {"limited": spent}), PROJECT)
    on_codex = {"harness": "codex", "agent_path": str(codex_path), "model": "gpt-5.5"}
    tasks = {f"good-{number}": on_codex if number % 3 else {} for number in range(8)}
    tasks |= {"limited-1": {"fallback": ["codex:gpt-5.5"]}, "slow-1": {}, "slow-2": on_codex}
    tasks |= {"loop-1": {}, "blocked-1": {}, "limited-2": {"fallback": ["codex:gpt-5.5"]}}
    tasks |= {"loop-2": on_codex, "blocked-2": on_codex} | {f"good-{number}": on_codex for number in range(8, 12)}
    batch, flags = Batch(bench, tasks, approve="workspace"), ["--jobs=2", "--max-total-cost=1"]
    (bench.workspace / "answer.txt").write_text("staged\n")
    bench.git("add", "answer.txt")
    (bench.workspace / "answer.txt").write_text("unstaged\n")
    (bench.workspace / "notes.txt").write_text("untracked\n")

    def users_work() -> list[str]:
        return [bench.git(*command.split()) for command in ("status --porcelain -b --ignored", "diff", "diff --cached")]

    before, recipe = users_work(), recipe_of(program_behind("codex"))
    with serving(recipe.api, by_task(plays)) as codex:
        config = recipe.configure(codex.url, "gpt-5.5")
        (bench.rig.home / ".codex").mkdir()
        for name, text in config.files.items():
            bench.configure(bench.rig.home / name, text)
        bench.env |= config.env
        process = batch.start(*flags)
        wait_until(
            lambda: (
                process.poll() is not None
                or (stalled_on(bench) and any(each.holds("half-2") for each in codex.requests))
            ),
            "half was done",
        )
        assert process.poll() is None, batch.said
        guards = [psutil.Process(process.pid), *psutil.Process(process.pid).children()]
        for stroke in (psutil.Process.suspend, psutil.Process.kill):  # So that no run learns of the batch's death.
            for guard in guards:
                with contextlib.suppress(psutil.NoSuchProcess):
                    stroke(guard)
        process.wait()
        was_killed.set()
        assert result_in(batch.out)["status"] == "running"
        log = batch.out / "tasks/slow-1/1/events.jsonl"
        os.truncate(log, log.read_bytes().index(b"\n") + 1)  # As a kill leaves it, if it comes before the first flush.
        result = batch.run(*flags)

    rows = {row["id"]: row for row in result["tasks"]}
    endings = {task: {"loop": "loop", "blocked": "blocked"}.get(task.split("-")[0], "finished") for task in tasks}
    assert (len(tasks), result["exit_code"], verdicts(result)) == (20, 1, endings)
    assert {task for task, row in rows.items() if row["attempts"] > 1} == {"slow-1", "slow-2"}
    finished = [task for task, ending in endings.items() if ending == "finished"]
    assert batch.branches() == {
        f"guard/{task}": [f"{task}.half"] * task.startswith("slow") + [f"{task}.txt"] for task in finished
    }
    assert {row["branch"] for row in rows.values()} == {None, *batch.branches()}
    assert (rows["limited-1"]["harness"], rows["good-0"]["harness"]) == ("codex", "claude")
    # A stop can cut an answer off. guard counts what came of it, and the model's total leaves it out.
    begun = [
        each
        for each in bench.model.requests + codex.requests
        if isinstance(each.answer, Step) and not each.answer.stall
    ]
    cut_off = sum(not each.served for each in begun)
    assert 0 <= total_tokens(result) - sum(bench.model.tokens) - sum(codex.tokens) <= cut_off * STEP
    assert 0 < result["usage"]["cost_usd"] < 1
    assert all(re.search(rf"(?m)^{task} +{ending} ", batch.said) for task, ending in endings.items())
    assert users_work() == before
    assert len(bench.git("worktree", "list").splitlines()) == 1
