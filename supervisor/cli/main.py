"""The `guard` command. It turns every failure into a message and a documented exit code."""

from __future__ import annotations

import gc
import os
import sys


def main() -> None:
    _open_standard_streams()
    if sys.argv[1:2] == ["hook"] and sys.argv[2:] not in (["--help"], ["-h"]):
        from guardrun.supervisor.hooks import entry  # An agent waits for this at every call, so it skips the parser.

        entry.main(sys.argv[2:])
    import signal  # A hook does without it.

    if sys.argv[1:2] == ["run"]:
        from guardrun.supervisor.live.process import signals

        signals.keep_for_later()  # The imports take a while, and even a run that ends during them owes a report.
    gc.set_threshold(50_000)  # At the usual 700, a tenth of the start-up goes on searching new modules for garbage.
    try:
        code = _dispatch(sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        code = 128 + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Or Python's own last flush would complain.
        code = 128 + signal.SIGPIPE
    gc.freeze()  # Python's last search for garbage would only delay the exit.
    sys.exit(code)


def _dispatch(arguments: list[str]) -> int:
    from guardrun.supervisor.cli.app import invoke  # Imported here, so that an early Ctrl-C shows no traceback.

    return invoke(arguments)


def _open_standard_streams() -> None:
    """Make sure that all three are open.

    If one was closed, the next file that guard opens would take its place and receive its output.
    """
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        name = ("stdin", "stdout", "stderr")[descriptor]
        setattr(sys, name, open(descriptor, "w" if descriptor else "r", closefd=False))  # noqa: SIM115
    os.close(descriptor)
    for stream in (sys.stdout, sys.stderr):
        getattr(stream, "reconfigure", lambda **_: None)(errors="replace")


if __name__ == "__main__":
    main()
