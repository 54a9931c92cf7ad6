"""What is peculiar to the real Kimi Code."""

from guardrun.drivers.scripting.script import Shell
from tests.support.agents import Agent
from tests.support.suite import on

pytestmark = on([Agent("kimi-code")])


def test_the_servers_token_is_in_nothing_that_guard_writes(new_bench):
    bench = new_bench([Shell('tee token.txt < "$KIMI_CODE_HOME/server.token"')])
    outcome = bench.run("--yolo")
    (token,) = bench.lines("token.txt")
    written = [outcome.stdout, outcome.stderr, *(path.read_text() for path in outcome.folder.iterdir())]

    assert outcome.ending == (0, "finished")
    assert any("#token=[redacted" in text for text in written)
    assert not any(token in text for text in written)


def test_one_invalid_hook_of_the_users_ends_the_run_as_unguarded(new_bench):
    bench = new_bench([Shell("touch made")] * 3)
    config = bench.rig.home / ".kimi-code/config.toml"
    bench.configure(config, f'{config.read_text()}\n[[hooks]]\nevent = "Typo"\ncommand = "true"\n')
    outcome = bench.run()

    assert outcome.ending == (2, "unguarded")
    assert "[[hooks]]" in outcome.report["detail"]
    assert not (bench.workspace / "made").exists()
