"""`guard hook`: one payload in, one answer out. Whatever goes wrong, the agent goes on as if guard were not there."""

from __future__ import annotations

import gc
import os
import sys

TYPE_CHECKING = False  # Importing `typing` would slow a hook that only stands aside.
if TYPE_CHECKING:
    import signal
    from collections.abc import Iterator
else:
    import _signal as signal  # The same, less three enums that every hook would pay to build.

MAX_PAYLOAD = 32 * 2**20

_SECONDS = 8.0
_OPTIONS = ("--harness", "--scope")
_BY_HAND = "guard: `guard hook` reads a payload from an agent. `guard install` sets it up, and `guard canary` tries it."


class _OutOfTime(BaseException):
    """Not an Exception, which the judge would take for one detector's fault and go on."""


def main(arguments: list[str]) -> None:
    """Never returns, and always exits 0: an agent takes some other codes as a refusal."""
    try:
        gc.disable()  # The process is over before collecting could pay.
        signal.signal(signal.SIGTSTP, signal.SIG_IGN)  # Ctrl-Z must not catch it holding a lock. It soon ends anyway.
        signal.signal(signal.SIGALRM, _out_of_time)
        signal.setitimer(signal.ITIMER_REAL, _SECONDS)
        _serve(arguments)
    except BaseException as error:
        signal.signal(signal.SIGALRM, lambda *_: os._exit(0))
        signal.setitimer(signal.ITIMER_REAL, 1)
        from guardrun.supervisor.state.logs import log_fault

        log_fault(os.environ, error)
    finally:
        os._exit(0)


def run_variables() -> Iterator[str]:
    """The variables that mark a live run, in which a hook stands aside. The usual one comes before any import."""
    yield "GUARD_RUN"
    from guardrun.drivers.registry import SPECS

    for spec in SPECS.values():
        yield from spec.run_variables


def _serve(arguments: list[str]) -> None:
    if os.isatty(0):
        print(_BY_HAND, file=sys.stderr, flush=True)
        return
    raw = sys.stdin.buffer.read(MAX_PAYLOAD + 1)  # Even to stand aside: the agent must not meet a closed pipe.
    if any(os.environ.get(variable) for variable in run_variables()):
        return
    options = _options(arguments)
    from guardrun.supervisor.hooks.handler import handle

    handle(raw, options.get("--harness"), options.get("--scope", "user"), os.environ, _send)


def _send(answer: str) -> None:
    sys.stdout.write(answer)
    sys.stdout.flush()


def _options(arguments: list[str]) -> dict[str, str]:
    words = [word for argument in arguments for word in argument.split("=", 1)]
    if len(words) % 2 or any(name not in _OPTIONS for name in words[::2]):
        raise ValueError(f"`guard hook` takes only --harness NAME and --scope NAME, not {' '.join(arguments)!r}")
    return dict(zip(words[::2], words[1::2], strict=True))


def _out_of_time(*_: object) -> None:
    raise _OutOfTime(f"the hook took over {_SECONDS:g} seconds")
