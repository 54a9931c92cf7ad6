"""What a plain run does not wait for before it starts its agent."""

import subprocess
import sys

GUARD = "guardrun.supervisor"


def test_a_plain_run_imports_no_confinement_checkout_or_undo():
    code = f"import sys, {GUARD}.live.run, {GUARD}.live.rounds; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    unused = (f"{GUARD}.live.confinement.", f"{GUARD}.live.checkout", f"{GUARD}.branch", f"{GUARD}.journal.undo")

    assert [name for name in modules if name.startswith(unused)] == [f"{GUARD}.live.confinement.base"]
    assert {"jinja2", "httpx", "opentelemetry", "urllib.request"}.isdisjoint(modules)
