"""Having Linux confine the calling process, and all that it goes on to start.

The keeper loads this file by its path and calls `enter` between fork and exec, so it imports nothing of guard's.
"""

from __future__ import annotations

import ctypes
import errno
import os
import stat
import struct

_libc = ctypes.CDLL(None, use_errno=True)

# System calls of this age have one number on every common processor.
_CALLS = {
    "open_tree": 428,
    "move_mount": 429,
    "mount_setattr": 442,
    "landlock_create_ruleset": 444,
    "landlock_add_rule": 445,
    "landlock_restrict_self": 446,
}
_WRITE_FILE, _READ_FILE, _MAKE_AND_REMOVE, _REFER, _TRUNCATE = 1 << 1, 1 << 2, 0x1FF0, 1 << 13, 1 << 14
_ASK_VERSION, _PATH_BENEATH, _SCOPE_SIGNAL = 1, 1, 2
ABI_FOR_MOVES, ABI_FOR_TRUNCATION, ABI_FOR_SIGNALS = 2, 3, 6

_CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000
_MS_REC, _MS_SLAVE = 0x4000, 0x80000
_AT_FDCWD, _AT_EMPTY_PATH, _AT_RECURSIVE = -100, 0x1000, 0x8000
_OPEN_TREE_CLONE, _MOVE_MOUNT_F_EMPTY_PATH = 1, 4
_READ_ONLY, _NO_DEVICES = 1, 4

_PR_SET_NO_NEW_PRIVS, _CAPABILITY_VERSION = 38, 0x20080522
# The first can make a mount writable again. Either lets root read the environment of a process outside.
_CAP_SYS_ADMIN, _CAP_PERFMON = 21, 38


def landlock_abi() -> int:
    """The version of Landlock that this kernel offers. Raises OSError if it offers none."""
    return _call("landlock_create_ruleset", None, 0, _ASK_VERSION)


def enter(mounts: list[list[str]], writable: list[str], readable: list[str] | None) -> None:
    """Raises OSError unless all of it took effect. Without `readable`, everything can be read.

    Each of `mounts` is a path and `write`, `read`, `pin`, `hide` or `blank`. A path comes after those above it.
    """
    if mounts:
        _enter_namespace()
        _mount_all(mounts)  # Before Landlock, which then forbids undoing them.
    _checked(_libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "no_new_privs")
    _restrict(writable, readable)
    _drop_capabilities(_CAP_SYS_ADMIN, _CAP_PERFMON)


def _enter_namespace() -> None:
    """Root gets no user namespace: in one it could not write a checkout of another user's, as containers have."""
    user, group = os.geteuid(), os.getegid()
    _checked(_libc.unshare(_CLONE_NEWNS | (_CLONE_NEWUSER if user else 0)), "unshare")
    if user:
        for name, text in ("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1"):
            with open(f"/proc/self/{name}", "w", encoding="ascii") as file:
                file.write(text)
    _checked(_libc.mount(None, b"/", None, _MS_REC | _MS_SLAVE, None), "mount")  # So that nothing reaches the host.


def _mount_all(mounts: list[list[str]]) -> None:
    originals = {path: _copy_of(path) for path, how in mounts if how in ("write", "read")}
    if "/" not in originals:
        _restrict_mount(os.open("/", os.O_PATH), _READ_ONLY)  # Landlock alone would allow `chmod -R`.
    covers = []
    for path, how in mounts:
        if how in ("hide", "blank") and os.path.isdir(path):
            # Bundlers list each folder above a project, so one on the way to an open path can be listed.
            is_listable = how == "blank" or any(other.startswith(f"{path}/") for other in originals)
            mode = b"mode=0555" if is_listable else b"mode=0111"
            _checked(_libc.mount(b"tmpfs", os.fsencode(path), b"tmpfs", 0, mode), f"hiding {path}")
            covers.append(os.open(path, os.O_PATH))
        elif how == "hide":  # Not even root can open a device on a mount without devices.
            _attach(_copy_of(os.devnull), path, _READ_ONLY | _NO_DEVICES)
        elif how == "blank":
            _attach(_copy_of(os.devnull), path, _READ_ONLY)
        elif how == "pin":
            _attach(_copy_of(path), path, _READ_ONLY)
        elif path != "/":
            _make_mount_point(path, is_folder=stat.S_ISDIR(os.fstat(originals[path]).st_mode))
            _attach(originals[path], path, _READ_ONLY if how == "read" else 0)
    for cover in covers:
        _restrict_mount(cover, _READ_ONLY, reach=0)


def _make_mount_point(path: str, *, is_folder: bool) -> None:
    """Only a path inside a hidden folder lacks one."""
    if not os.path.exists(path):
        os.makedirs(path if is_folder else os.path.dirname(path), exist_ok=True)
        if not is_folder:
            os.mknod(path)


def _copy_of(path: str) -> int:
    return _call("open_tree", _AT_FDCWD, os.fsencode(path), _OPEN_TREE_CLONE | _AT_RECURSIVE | os.O_CLOEXEC)


def _attach(copy: int, path: str, limits: int) -> None:
    if limits:
        _restrict_mount(copy, limits)
    _call("move_mount", copy, b"", _AT_FDCWD, os.fsencode(path), _MOVE_MOUNT_F_EMPTY_PATH)
    os.close(copy)


def _restrict_mount(mount: int, limits: int, reach: int = _AT_RECURSIVE) -> None:
    attributes = struct.pack("QQQQ", limits, 0, 0, 0)
    _call("mount_setattr", mount, b"", _AT_EMPTY_PATH | reach, attributes, len(attributes))


def _restrict(writable: list[str], readable: list[str] | None) -> None:
    abi = landlock_abi()
    writing = _WRITE_FILE | _MAKE_AND_REMOVE | _REFER | (_TRUNCATE if abi >= ABI_FOR_TRUNCATION else 0)
    handled = writing if readable is None else writing | _READ_FILE
    attributes = struct.pack("QQQ", handled, 0, _SCOPE_SIGNAL if abi >= ABI_FOR_SIGNALS else 0)
    ruleset = _call("landlock_create_ruleset", attributes, len(attributes), 0)
    for path in writable:
        _grant(ruleset, path, writing)
    for path in readable or ():
        _grant(ruleset, path, _READ_FILE)
    _call("landlock_restrict_self", ruleset, 0)


def _grant(ruleset: int, path: str, rights: int) -> None:
    try:
        file = os.open(path, os.O_PATH | os.O_NOFOLLOW)  # A rule on a link's target would open up that target.
    except OSError:  # It is gone, or out of this user's reach anyway.
        return
    if not stat.S_ISDIR(os.fstat(file).st_mode):
        rights &= _WRITE_FILE | _READ_FILE | _TRUNCATE
    try:
        _call("landlock_add_rule", ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, file), 0)
    except OSError as error:
        if error.errno != errno.EBADFD:  # Such as a mounted namespace, which Landlock does not govern.
            raise
    finally:
        os.close(file)


def _drop_capabilities(*numbers: int) -> None:
    """For good: under `no_new_privs`, an exec gives none back."""
    header = ctypes.create_string_buffer(struct.pack("Ii", _CAPABILITY_VERSION, 0))
    sets = (ctypes.c_uint32 * 6)()  # Effective, permitted and inheritable, for each half of the 64 bits.
    _checked(_libc.capget(header, sets), "capget")
    for number in numbers:
        half, bit = divmod(number, 32)
        for index in range(3 * half, 3 * half + 3):
            sets[index] &= ~(1 << bit)
    _checked(_libc.capset(header, sets), "capset")


def _call(name: str, *arguments: int | bytes | None) -> int:
    words = [ctypes.c_long(argument) if isinstance(argument, int) else argument for argument in arguments]
    return _checked(_libc.syscall(_CALLS[name], *words), name)


def _checked(result: int, what: str) -> int:
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{what}: {os.strerror(number)}")
    return result
