"""The write modes: where each may write, and what it is for."""

from typing import NamedTuple

from guardrun.supervisor.judge.access.settings import FREE, AccessSettings
from guardrun.supervisor.judge.analysis.paths import TEST_PATHS

EXPLORE = "explore"
DOC_PATHS = ("docs", "doc", "**/*.md", "**/*.mdx", "**/*.rst", "**/*.adoc", "README*", "CHANGELOG*")


class Mode(NamedTuple):
    name: str
    writable: tuple[str, ...] | None  # Globs. None restricts nothing.
    strategy: str = ""

    @property
    def read_only(self) -> bool:
        return self.writable == ()

    @property
    def scope(self) -> str:
        return "anywhere" if self.writable is None else ", ".join(self.writable) or "nothing"

    @property
    def summary(self) -> str:
        return f"The mode is `{self.name}`. Writable: {self.scope}. {self.strategy}".strip()


BUILT_IN = {
    mode.name: mode
    for mode in (
        Mode(FREE, None),
        Mode("implement", ("src", "lib", "tests", "test"), "Change the code, and run its tests as you go."),
        Mode("test", TEST_PATHS, "Write tests for the code as it is, and report what they find."),
        Mode("docs", DOC_PATHS, "Describe the code as it is."),
        Mode(EXPLORE, (), "Read and search until you understand the problem."),
        Mode("review", (), "Read the changes, and report what you find."),
    )
}


def modes_of(policy: AccessSettings) -> dict[str, Mode]:
    own = {name: Mode(name, tuple(table["writable"]), table["strategy"]) for name, table in policy.modes.items()}
    return BUILT_IN | own


def mode_named(name: str, policy: AccessSettings) -> Mode:
    """The mode of that name. An unknown one may write nothing."""
    modes = modes_of(policy) if policy.modes else BUILT_IN
    return modes.get(name) or Mode(name, (), "guard knows no such mode, so the user has to correct it.")


def unknown_mode(name: str, policy: AccessSettings) -> str | None:
    known = modes_of(policy)
    return None if name in known else f"there is no mode {name[:80]!r}. The modes are {', '.join(known)}."
