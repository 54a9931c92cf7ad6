"""What is peculiar to the real Codex."""

from guardrun.drivers.scripting.script import Shell
from tests.support.agents import Agent
from tests.support.bench import NewBench
from tests.support.suite import in_user_namespace, on


@on([Agent("codex")])
def test_a_run_whose_sandbox_could_not_start_is_not_green(new_bench: NewBench) -> None:
    """As in a hardened container, no further namespace can be made. The limits hold inside the test's own alone."""
    harden = 'echo 0 | tee /proc/sys/user/max_user_namespaces > /proc/sys/user/max_mnt_namespaces && exec "$@"'
    bench = new_bench([Shell("touch made")])
    outcome = bench.run("--yolo", via=in_user_namespace("--map-root-user", "sh", "-c", harden, "sh"))
    assert outcome.ending == ((0, "finished") if (bench.workspace / "made").exists() else (1, "no_work"))
