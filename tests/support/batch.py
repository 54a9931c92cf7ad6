"""Running `guard batch` against a scripted model that tells tasks apart by their prompts."""

from __future__ import annotations

import itertools
import json
import re
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path

from jsonschema import Draft202012Validator

from guardrun.drivers.common.shapes import Json
from guardrun.drivers.scripting.script import Answer, Request, Script, Shell, Step, strings_in
from guardrun.supervisor.config.files import toml_value
from tests.support.agents import CHECKOUT
from tests.support.bench import GUARD, PATIENCE_S, Bench
from tests.support.schema import valid_report

VALIDATOR = Draft202012Validator(json.loads((CHECKOUT / "docs" / "batch.schema.json").read_text()))
Play = Callable[[str, Request], Answer]


def prompt_for(task: str) -> str:
    return f"Carry out job/{task}/ now."


def task_of(request: Request) -> str:
    return re.findall(r"job/([\w-]+)/", "\n".join(strings_in(request.conversation)))[0]


def good(task: str, request: Request) -> Answer:
    """Makes the file TASK.txt, in two steps."""
    return Step(say="Done.") if request.holds("made-42") else Shell(f"echo {task} > {task}.txt; echo made-$((6*7))")


def by_task(plays: Mapping[str, Play] | None = None) -> Script:
    """Each task is played by the entry that its id starts with, or else is good."""

    def move(request: Request) -> Answer:
        task = task_of(request)
        return next((play for start, play in (plays or {}).items() if task.startswith(start)), good)(task, request)

    return itertools.repeat(move)


def task_file(path: Path, tasks: Mapping[str, Mapping[str, object]], **defaults: object) -> Path:
    def table(heading: str, values: Mapping[str, object]) -> str:
        return "\n".join([heading, *(f"{key} = {toml_value(value)}" for key, value in values.items())]) + "\n\n"

    tables = [table("[[tasks]]", {"id": task, "prompt": prompt_for(task), **own}) for task, own in tasks.items()]
    path.write_text(table("[defaults]", defaults) + "".join(tables))
    return path


def result_in(out: Path) -> Json:
    result: Json = json.loads((out / "batch.json").read_text())
    VALIDATOR.validate(result)
    for report in out.glob("tasks/*/*/report.json"):
        valid_report(report.read_bytes())
    return result


def verdicts(result: Json) -> dict[str, str]:
    return {row["id"]: row["end_reason"] for row in result["tasks"]}


class Batch:
    """One batch on a bench, which may be run several times. Its tasks may do anything."""

    def __init__(self, bench: Bench, tasks: Mapping[str, Mapping[str, object]], **defaults: object) -> None:
        self.bench, self.file, self.out = bench, bench.rig.root / "tasks.toml", bench.rig.root / "out"
        self._output = bench.rig.root / "batch.log"
        self.write(tasks, **defaults)

    def write(self, tasks: Mapping[str, Mapping[str, object]], **defaults: object) -> None:
        task_file(self.file, tasks, **{"approve": "all"} | defaults)

    def start(self, *flags: str) -> subprocess.Popen[bytes]:
        command = [GUARD, "batch", self.file, *self.bench.rig.guard_args, "--out", self.out, *flags]
        with self._output.open("wb") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            return subprocess.Popen(command, cwd=self.bench.workspace, env=self.bench.env, process_group=0, **streams)

    def finish(self, process: subprocess.Popen[bytes]) -> Json:
        """However it ends, it must leave nothing behind, and a result that agrees with its exit code."""
        code = process.wait(PATIENCE_S)
        print(self.said)
        result = result_in(self.out)
        assert (result["status"], result["exit_code"]) == ("ended", code)
        self.bench.assert_no_trace()
        assert not list(self.bench.rig.home.glob("**/guard/checkouts/*"))
        return result

    def run(self, *flags: str) -> Json:
        return self.finish(self.start(*flags))

    @property
    def said(self) -> str:
        return self._output.read_text()

    def branches(self) -> dict[str, list[str]]:
        """The files that each of guard's branches changes."""
        names = self.bench.git("for-each-ref", "--format=%(refname:short)", "refs/heads/guard/").split()
        return {name: self.bench.git("diff", "--name-only", f"HEAD...{name}").split() for name in names}
