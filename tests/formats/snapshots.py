"""A workspace, a home and a state folder as a release left them. An archive keeps modes, links, times and `.git`."""

import io
import os
import sqlite3
import tarfile
from contextlib import closing

_STAND_IN = b"/scratch-root"


def pack(root, archive):
    paths = (path for name in ("workspace", "home", "state") for path in (root / name, *(root / name).rglob("*")))
    with tarfile.open(archive, "w:xz") as tar:
        for path in sorted(path for path in paths if "/.git/logs" not in str(path)):  # A reflog names the machine.
            member, content = tar.gettarinfo(path, path.relative_to(root)), b""
            if member.isfile():
                content = dump_of(path).encode() if path.suffix == ".db" else path.read_bytes()
                content = content.replace(bytes(root), _STAND_IN)
            member.uid, member.gid, member.uname, member.gname, member.size = 0, 0, "", "", len(content)
            tar.addfile(member, io.BytesIO(content))


def unpack(archive, root):
    """Every path in it then leads to its new place."""
    with tarfile.open(archive) as tar:
        for member in tar:
            path = root / member.name
            if member.isdir():
                path.mkdir(parents=True)
            elif member.issym():
                path.symlink_to(member.linkname)
            else:
                _write(path, tar.extractfile(member).read().replace(_STAND_IN, bytes(root)))
                path.chmod(member.mode)
                os.utime(path, (member.mtime, member.mtime))


def dump_of(database):
    with closing(sqlite3.connect(database)) as db:
        version = db.execute("PRAGMA user_version").fetchone()[0]
        return "\n".join([*db.iterdump(), f"PRAGMA user_version = {version};\n"])


def _write(path, content):
    if path.suffix != ".db":
        path.write_bytes(content)
        return
    with closing(sqlite3.connect(path)) as db:
        db.executescript(content.decode())
