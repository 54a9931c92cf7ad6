"""A released batch file, and the folders of its two shards, work in today's commands."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.batch import result_in, verdicts
from tests.support.bench import GUARD

pytestmark = pytest.mark.parametrize("stored", sorted(Path(__file__).parent.glob("batches/*")), ids=lambda at: at.name)


def test_the_shards_are_merged(stored, guard):
    assert guard("batch-merge", stored / "shard-2", stored / "shard-1", "--out=merged").code == 1
    result = result_in(Path("merged"))
    assert list(verdicts(result).items()) == [("first", "finished"), ("stuck", "blocked"), ("third", "finished")]
    assert (result["totals"], result["usage"]["input_tokens"]) == ({"max_tokens": 3000}, 500)


def test_what_has_finished_is_not_run_again(stored, guard):
    shutil.copytree(stored / "shard-1", "out")
    subprocess.run(["git", "init", "-q"], check=True)
    command = [GUARD, "batch", stored / "tasks.toml", "--agent-path=false", "--out=out", "--json"]
    before, after = result_in(Path("out")), json.loads(subprocess.check_output([*command, "--shard=1/2"]))
    assert [after[key] for key in ("fingerprint", "usage")] == [before[key] for key in ("fingerprint", "usage")]
    assert [row["run_id"] for row in after["tasks"]] == [row["run_id"] for row in before["tasks"]]
    assert b"belongs to --shard 1/2" in subprocess.run(command, capture_output=True).stderr
