import os
import signal
import subprocess

import pytest

from tests.support.bench import GUARD


@pytest.mark.parametrize("command", ["--help", "doctor", "rules list", "rules list --json", "config show"])
def test_a_reader_that_has_gone_ends_a_command_quietly_as_sigpipe_would(command, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as closed:
        ran = subprocess.run(
            [GUARD, *command.split()],
            stdout=closed,
            stderr=subprocess.PIPE,
            cwd=tmp_path,
            env={"HOME": str(tmp_path), "PATH": str(tmp_path)},
        )
    assert (ran.returncode, ran.stderr) == (128 + signal.SIGPIPE, b"")
