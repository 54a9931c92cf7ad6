import pytest

from guardrun.supervisor.live.process.stamps import Stamps


@pytest.mark.parametrize(
    ("before", "after", "is_restored"),
    [
        (b'\xef\xbb\xbf{"a": 1} // mine\r\n', b'{"$v": 4, "a": 1}', True),
        (b'{"a": 1}', b'{"$v": 4, "a": 2}', False),
        (b'{"$v": 3}', b'{"$v": 4}', False),
        (b'{"a": 1}', b'{"a":1}', False),
        (b"{", b'{"$v": 4}', False),
    ],
)
def test_only_the_added_key_is_taken_back(tmp_path, before, after, is_restored):
    (path := tmp_path / "settings.json").write_bytes(before)
    stamps = Stamps({str(path): "$v", str(tmp_path / "missing.json"): "$v"})
    path.write_bytes(after)
    stamps.remove()
    assert path.read_bytes() == (before if is_restored else after)
