import pytest

from guardrun.supervisor.live.workspace.tampering import tampering


def diff_of(path, *lines):
    return {path: "\n".join([f"diff --git a/{path} b/{path}", f"--- a/{path}", f"+++ b/{path}", "@@ -1 +1 @@", *lines])}


def test_tampering_is_listed_and_new_or_moved_tests_are_not():
    diffs = (
        diff_of("tests/test_a.py", "-def test_gone():", "-def test_moved():", "+@pytest.mark.skip")
        | diff_of("tests/test_b.py", "+def test_moved():", "+def test_new():")
        | diff_of("package.json", '-  "test": "jest"', '+  "test": "true"')
        | diff_of("pyproject.toml", '+  "httpx",')
    )
    statuses = dict.fromkeys(["tests/test_a.py", "package.json", "pyproject.toml", "Makefile"], "M")
    found = tampering(statuses | {"tests/test_b.py": "A", "app.spec.ts": "D", "src/latest.py": "D"}, diffs)
    assert found.deleted_tests == ["app.spec.ts", "tests/test_a.py::test_gone"]
    assert found.new_skips == ["tests/test_a.py"]
    assert found.changed_config == ["Makefile", "package.json"]


@pytest.mark.parametrize(
    ("lines", "is_change"),
    [
        (["-    assertEqual(f(), 238)", "+    assertTrue(f())"], True),
        (["-    assert g()"], True),
        ([" def test_f():", "+    return", "     assert f()"], True),
        (["+exit 0", " grep -q 42 answer"], True),
        (["-from app import f", "+from stub import f"], True),
        (["-from app import f", "+from app import f, g", " ", "+def test_g():", "+    assert g()"], False),
        (["-    assert f()", "\\ No newline at end of file", "+    assert f()", "+def test_g():"], False),
        (["+def helper():", "+    return 1"], False),
        (["+    assert f() > 0", "-"], False),
    ],
)
def test_adding_to_a_test_file_is_no_change_to_its_tests(lines, is_change):
    found = tampering({"test_a.py": "M"}, diff_of("test_a.py", *lines))
    assert found.changed_tests == (["test_a.py"] if is_change else [])
