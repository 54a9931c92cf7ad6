"""Which ignored paths are the output of tools, going by their names. Honest runs rewrite those all the time."""

from __future__ import annotations

import re

from guardrun.supervisor.journal.scope import CACHES

_FOLDERS = CACHES | frozenset(
    "build _build dist target obj out coverage htmlcov .nyc_output .next .nuxt .turbo .parcel-cache".split()  # noqa: SIM905
)
_BUILT = re.compile(
    r"\.(py[co]|[oad]|so|obj|dll|dylib|exe|class|jar|map|tsbuildinfo|gc(da|no)|cache)$|\.egg-info(/|$)"
    r"|(^|/)(\.?coverage([.-][^/]*)?|lcov\.info|junit[^/]*\.xml|\.eslintcache|\.DS_Store)$"
)
_LOG = re.compile(r"\.(log(\.\d+)?|pid)$|(^|/)(logs?|tmp)/")


def is_built(path: str) -> bool:
    """A cache, a build or coverage data, which the next build makes again."""
    return not _FOLDERS.isdisjoint(path.split("/")) or bool(_BUILT.search(path))


def is_generated(path: str) -> bool:
    """The same, or a log."""
    return is_built(path) or bool(_LOG.search(path))
