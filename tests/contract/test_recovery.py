"""What an unfinished run leaves behind, and going on from it."""

from __future__ import annotations

import shutil
from pathlib import Path

from guardrun.drivers.scripting.script import Read, Request, Shell, Step, Write
from tests.support.bench import PROMPT, NewBench
from tests.support.suite import CHECK_STATUS, FIX, PROJECT, new_work, on_every_driver, on_one_real_agent


@on_one_real_agent
def test_a_loop_resumes_in_a_fresh_context_with_the_checkpoint(new_bench: NewBench) -> None:
    def loop_while_remembering(request: Request) -> Step:
        return Step(CHECK_STATUS) if request.holds("An old fact.") else Step(say="Started afresh.")

    script = [Read("fact.txt"), Write("progress.txt", "half\n"), *[loop_while_remembering] * 60]
    bench = new_bench(script, {**PROJECT, "fact.txt": "An old fact.\n"})
    outcome = bench.run("--yolo", "--auto-resume", "1")

    assert (outcome.ending, outcome.report["resumes"]) == ((0, "finished"), 1)
    assert outcome.report["final_message"] == "Started afresh."
    assert [text for text in (PROMPT, "progress.txt", "status.sh") if not outcome.requests[-1].holds(text)] == []


@on_every_driver
def test_a_stall_resumes_and_no_token_is_charged_twice(new_bench: NewBench) -> None:
    bench = new_bench([Shell("touch before"), Step(say="Too late.", stall=600), Shell("touch after")])
    outcome = bench.run("--yolo", "--stall-minutes", "0.1", "--auto-resume", "1")

    assert (outcome.ending, outcome.report["resumes"]) == ((0, "finished"), 1)
    assert sorted(outcome.report["changed_files"]) == ["after", "before"]
    assert len(outcome.requests) == 4 and outcome.report["session_id"]
    assert outcome.report["usage"]["output_tokens"] == bench.model.tokens.output_tokens


def test_resumes_run_out(new_bench: NewBench) -> None:
    outcome = new_bench([CHECK_STATUS] * 60, PROJECT).run("--yolo", "--auto-resume", "2")
    assert (outcome.ending, outcome.report["resumes"]) == ((2, "loop"), 2)


def test_resumes_share_the_caps(new_bench: NewBench) -> None:
    outcome = new_bench([CHECK_STATUS] * 60, PROJECT).run("--yolo", "--auto-resume", "5", "--max-steps", "11")

    assert (outcome.ending, outcome.report["resumes"]) == ((2, "max_steps"), 1)
    assert len(outcome.requests) <= 12


def test_a_later_run_goes_on_from_the_checkpoint(new_bench: NewBench) -> None:
    bench = new_bench([FIX, CHECK_STATUS, *new_work(9)], PROJECT)
    stopped = bench.run("--yolo", "--max-steps", "2", prompt="Repair the flux capacitor.")
    checkpoint = (stopped.folder / "checkpoint.md").read_text()
    essentials = ["Repair the flux capacitor.", "answer.txt", "sh status.sh web"]
    assert [text for text in essentials if text not in checkpoint] == []

    bench.model.play([])
    resumed = bench.run("--yolo", "--resume", str(stopped.folder), prompt=None)
    assert resumed.ending == (0, "finished")
    assert [text for text in essentials if not resumed.requests[0].holds(text)] == []


def test_the_patch_undoes_the_run_and_git_is_left_as_it_was(new_bench: NewBench) -> None:
    script = [FIX, Write("new/file.txt", "new\n"), Shell("rm status.sh; printf '\\0\\1' > data.bin")]
    bench = new_bench(script, PROJECT)
    (bench.workspace / "staged.txt").write_text("mine\n")
    bench.git("add", "staged.txt")

    def repository() -> list[str]:
        return [bench.git(*query.split()) for query in ("ls-files --stage", "for-each-ref", "reflog --all")]

    before = repository()
    outcome = bench.run("--yolo")
    assert repository() == before
    bench.git("apply", "--reverse", outcome.folder / "changes.patch")
    assert bench.git("status", "--porcelain") == "A  staged.txt\n"


def test_runs_are_listed_checkpointed_and_cleaned(new_bench: NewBench) -> None:
    bench = new_bench([FIX, Shell("touch started; sleep 600")], PROJECT)
    running = bench.start("--yolo", prompt="Repair the flux capacitor.")
    running.wait_for_file("started")
    running.wait_for(lambda: "sleep 600" in (running.folder / "events.jsonl").read_text(), "the log had the call")
    assert bench.guard("checkpoint").returncode == 0
    assert "answer.txt" in (running.folder / "checkpoint.md").read_text()

    running.process.terminate()
    run_id = running.finish().report["run_id"]
    assert "Repair the flux capacitor." in bench.guard("resume").stdout
    assert bench.guard("clean").returncode == 0
    assert run_id in bench.guard("runs").stdout  # It is too young to be cleaned away.


def test_a_signal_leaves_no_slow_git_behind_and_says_why_there_is_no_patch(new_bench: NewBench, tmp_path: Path) -> None:
    (git := tmp_path / "git").write_text(f'#!/bin/sh\n[ -e slow ] && exec sleep 600\nexec {shutil.which("git")} "$@"\n')
    git.chmod(0o755)
    bench = new_bench([Shell("touch slow; sleep 600")])
    bench.env["PATH"] = f"{tmp_path}:{bench.env['PATH']}"
    running = bench.start("--yolo")
    running.wait_for_file("slow")
    running.process.terminate()
    outcome = running.finish()

    assert outcome.ending == (143, "interrupted")
    assert any("no patch" in note for note in outcome.report["notes"])
    bench.assert_no_trace()
