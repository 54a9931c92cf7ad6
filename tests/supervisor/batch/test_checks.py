"""What a batch makes of its file, and what it refuses before anything runs."""

import os
import subprocess
from pathlib import Path

import pytest

from guardrun.supervisor.batch import plan
from guardrun.supervisor.batch.shards import Shard

TASK = '[[tasks]]\nid = "a"\nprompt = "Do it."\n'
OTHER = TASK.replace('"a"', '"b"')


def planned(source, flags=None, shard="1/1", **totals):
    return plan.make(plan.BatchRequest(source, Path.cwd(), None, flags or {}, totals, Shard.parse(shard), os.environ))


@pytest.mark.parametrize(
    ("content", "flags", "said"),
    [
        ("", [], "has no tasks"),
        ("version = 2\n" + TASK, [], "has version 2"),
        (TASK.replace("tasks", "task"), [], "unknown key 'task'. Did you mean 'tasks'?"),
        (TASK.replace("[[tasks]]", "[tasks]"), [], "tasks must be a list of tables"),
        ("max_steps = 3\n" + TASK, [], "Settings go under [defaults]"),
        ("[defaults]\nmax_step = 3\n" + TASK, [], "[defaults]: unknown key 'max_step'"),
        ('[defaults]\nprompt = "x"\n' + TASK, [], "prompt belongs to one task"),
        (TASK + '[[tasks]]\nprompt = "x"', [], "task 2 has no id"),
        (TASK.replace("prompt", "promt"), [], "task 'a': unknown key 'promt'. Did you mean 'prompt'?"),
        (TASK + 'prompt_file = "x.md"', [], "task 'a' needs either prompt or prompt_file"),
        (TASK.replace("prompt", "prompt_file"), [], "task 'a': prompt_file: cannot read"),
        (TASK.replace("Do it.", " "), [], "task 'a': prompt must be"),
        *((TASK.replace('"a"', bad), [], "task 1: the id") for bad in ('"../a"', '"a b"', '"a.lock"', '"-a"', "true")),
        (TASK + TASK, [], "the id 'a' is used twice"),
        (TASK + TASK.replace('"a"', '"A"'), [], "some disks do not tell it from 'a'"),
        (TASK + 'max_steps = "many"', [], "task 'a': max_steps must be a whole number"),
        (TASK + "baseline = true", [], "task 'a': baseline needs a check"),
        (TASK + "protect_tests = true", [], "task 'a': protect_tests"),
        (TASK + 'mode = "nope"', [], "'nope'"),
        (TASK + 'cwd = "nowhere"', [], "task 'a': cwd: "),
        (TASK + 'output_schema = "none.json"', [], "task 'a': output_schema: cannot read"),
        (TASK + 'harness = "codex"', [], "task 'a': harness: `codex` was not found"),
        (TASK + 'fallback = ["gemini"]', [], "task 'a': fallback: `gemini` was not found"),
        (TASK + OTHER, ["--agent-path=/nowhere"], "task 'a' and 1 more: agent_path: /nowhere does not exist"),
        (
            TASK + 'harness = "codex"\nagent_path = "claude"\nmodel = "own"',
            ["--max-total-cost=1"],
            "task 'a': model: a limit on cost cannot be held",
        ),
        (TASK + 'branch = "a b"', [], "task 'a': branch 'a b' cannot be used"),
        (TASK + OTHER, ["--branch=one"], "task 'b': branch: another task has one"),
        (TASK + OTHER + 'branch = "Guard"', [], "task 'b': branch: another task has guard/a"),
        (TASK.replace('"a"', '"Taken"'), [], "task 'Taken': the branch guard/taken exists already"),
        (TASK + OTHER + "baseline = true", ["--shard=1/2"], "task 'b': baseline"),
        *((TASK, [f"--shard={bad}"], "--shard must be I/N") for bad in ("0/2", "3/2", "1")),
        (TASK, ["--jobs=0"], "--jobs must be"),
        *((TASK, [f"--max-total-cost={bad}"], "--max-total-cost must be") for bad in ("-1", "nan")),
    ],
)
def test_nothing_runs_if_anything_is_wrong(guard, project, content, flags, said):
    subprocess.run(["git", "branch", "guard/taken"], check=True)
    Path("tasks.toml").write_text(content)
    code, _, err = guard("batch", "tasks.toml", "--out=out", *flags)
    assert (code, said in err, Path("out").exists()) == (64, True, False), err


def test_every_wrong_task_is_named_at_once(guard, project):
    Path("tasks.toml").write_text(f"{TASK}max_steps = -1\n{OTHER}approve = 'yes'")
    first, second = guard("batch", "tasks.toml").err.splitlines()
    assert "task 'a': max_steps" in first and "task 'b': approve" in second


@pytest.mark.parametrize("name", ["index.html", "ledger.jsonl"])
def test_a_file_of_the_users_in_the_folder_is_not_replaced(guard, project, name):
    Path("tasks.toml").write_text(TASK)
    Path(name).write_text("Mine.")
    assert guard("batch", "tasks.toml", "--out=.").code == 64
    assert sorted(os.listdir()) == [".git", name, "tasks.toml"]


def test_a_task_wins_over_flags_and_those_over_the_defaults(project, monkeypatch):
    monkeypatch.setenv("GUARD_MAX_MINUTES", "2")
    defaults = '[defaults]\nmax_steps = 1\nmax_minutes = 1\nmodel = "m"\nprotect = ["x"]\n'
    Path("tasks.toml").write_text(f'{defaults}{TASK}maxSteps = 4\nprotect = "y"\n{OTHER}')
    Path(".guard.toml").write_text("max_cost = 7")
    first, second = planned(Path("tasks.toml"), {"max_steps": 3}).tasks
    shared = {"max_minutes": 2, "model": "m"}
    assert first.values == shared | {"max_steps": 4, "protect": ("x", "y"), "branch": "guard/a", "label": "a"}
    assert second.values == shared | {"max_steps": 3, "protect": ("x",), "branch": "guard/b", "label": "b"}
    assert first.caps == {"max_cost": 7}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_paths_are_relative_to_a_file_saved_on_windows(project, encoding):
    (folder := project / "backlog").mkdir()
    files = {
        "tasks.toml": "[[Tasks]]\nID = 17\nprompt-file = 'p.md'\noutput_schema = 's.json'\ncwd = '.'\n",
        "p.md": "Café\n",
        "s.json": "{}",
    }
    for name, content in files.items():
        (folder / name).write_text(content, encoding, newline="\r\n")
    (task,) = planned(Path("backlog/tasks.toml")).tasks
    assert (task.branch, task.prompt, task.workspace) == ("guard/17", "Café\n", folder)
    assert task.values["output_schema"] == str(folder / "s.json")


def test_a_folder_is_a_task_for_each_prompt(project):
    for name in ("b.txt", "Fix dates (old).MD", "cafe\u0301.md", "._b.txt", "notes.pdf", "b.txt~"):
        Path(name).write_text(name)
    Path("folder.md").mkdir()
    assert [task.id for task in planned(project).tasks] == ["Fix-dates-old", "b", "caf\xe9"]


def test_shards_take_every_task_once_and_no_more_than_the_total(project):
    for name in "abcde":
        Path(f"{name}.md").write_text(name)
    shards = [planned(project, shard=f"{number}/3", max_tokens=101, max_cost=10) for number in (1, 2, 3)]
    assert ["".join(task.id for task in shard.tasks) for shard in shards] == ["ad", "be", "c"]
    assert [tuple(shard.totals.values()) for shard in shards] == [(40, 4), (40, 4), (20, 2)]
    Path("e.md").write_text("Rewritten.")
    assert {shard.fingerprint for shard in shards} == {shards[0].fingerprint} != {planned(project).fingerprint}
