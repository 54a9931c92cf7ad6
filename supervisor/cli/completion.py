"""`guard --install-completion`: Typer's, mended for zsh."""

from __future__ import annotations

from pathlib import Path

import typer
from typer import completion


def install(context: typer.Context, _: object, wanted: object) -> None:
    if not wanted or context.resilient_parsing:
        return
    shell, script = completion.install(wanted if isinstance(wanted, str) else None)  # type: ignore[attr-defined]
    if shell == "zsh":
        script = _mended_for_zsh(script)
    print(f"Installed {shell} completion in {script}. It takes effect in a new shell.")
    raise typer.Exit


def _mended_for_zsh(script: Path) -> Path:
    """zsh has a function `_guard` of its own, so it never loads a file of that name.

    Typer's script also only defines its function, which would waste the first Tab.
    """
    script.write_text(f'{script.read_text()}\n_guard_completion "$@"\n')
    return script.replace(script.with_name("_guardrun"))
