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
