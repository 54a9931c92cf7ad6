"""`python lacking.py mounts|landlock|enforcement COMMAND...` runs the command on a kernel that lacks that."""

import ctypes
import errno
import os
import platform
import struct
import sys

UNSHARE = {"x86_64": 272, "aarch64": 97}
LOAD_NUMBER, JUMP_IF_EQUAL, RETURN, FAIL_WITH, ALLOW = 0x20, 0x15, 0x06, 0x00050000, 0x7FFF0000
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, FILTER = 22, 38, 2


def refuse(number, error):
    steps = [
        (LOAD_NUMBER, 0, 0, 0),
        (JUMP_IF_EQUAL, 0, 1, number),
        (RETURN, 0, 0, FAIL_WITH | error),
        (RETURN, 0, 0, ALLOW),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    libc = ctypes.CDLL(None)
    assert libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
    assert libc.prctl(PR_SET_SECCOMP, FILTER, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0) == 0


if __name__ == "__main__":
    if sys.argv[1] == "mounts":
        refuse(UNSHARE[platform.machine()], errno.EPERM)
    elif sys.argv[1] == "landlock":
        refuse(444, errno.ENOSYS)
    else:  # "enforcement": Landlock's last call says that it succeeded, and does nothing.
        refuse(UNSHARE[platform.machine()], errno.EPERM)
        refuse(446, 0)
    os.execvp(sys.argv[2], sys.argv[2:])
