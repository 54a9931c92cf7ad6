from fnmatch import fnmatchcase

from hypothesis import example, given, settings
from hypothesis import strategies as st

from guardrun.supervisor.judge.analysis.paths import covers

PIECES = st.sampled_from(["a", "b", ".", "*", "?", "[", "]", "!", "[ab]", "[!a]", "[]]"])


@settings(max_examples=500)
@given(st.lists(PIECES, min_size=1, max_size=5).map("".join), st.text("ab.[]", min_size=1, max_size=4))
@example("*[._-]test.*", "a_test.go")
@example("[]]a", "]a")
@example("a[b", "a[b")
def test_a_glob_of_one_segment_covers_what_fnmatch_matches_or_what_it_spells(glob, name):
    assert covers(glob, name) == (fnmatchcase(name, glob) or glob == name)
