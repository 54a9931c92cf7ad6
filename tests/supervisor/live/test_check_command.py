"""How a `--verify` of several lines runs."""

import subprocess

import pytest

from guardrun.supervisor.live.verify.command import script_arguments


@pytest.mark.parametrize(
    ("command", "code", "output"),
    [
        ("false; echo on", 0, "on"),
        ("false; echo on\n", 0, "on"),
        ("# Why.\nfalse; \\\necho on", 0, "on"),
        ("echo é\r\n(exit 3)\r\necho on", 3, "é"),
        ("echo é\n(exit 3) && true\necho on", 3, "é"),
        ("false && true > /dev/null # Why.\necho on", 1, ""),
        ("! true\necho on", 1, ""),
        ("false | cat\necho on", 1, ""),
        ("false || true\ncd /\nname=x\npwd && echo $name", 0, "/\nx"),
        ("true && cat <<END\ntext\nEND\nif false; then\n exit 1\nfi\necho on", 0, "text\non"),
        ("for name in a b; do\n false\n echo $name\ndone", 1, ""),
        ("set +e\n(exit 4) && true\necho $?", 0, "4"),
    ],
)
def test_a_block_stops_at_its_first_failure_and_a_line_does_not(command, code, output):
    done = subprocess.run(["bash", "-o", "pipefail", *script_arguments(command)], capture_output=True, text=True)
    assert (done.returncode, done.stdout.strip()) == (code, output)
