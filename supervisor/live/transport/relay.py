"""The hook command of a live run: `python -I -S relay.py SOCKET` copies stdin to guard, and guard's answer to stdout.

It starts once per hook, so it imports only what is built in. `socket` alone would double its time.
"""

import _socket
import posix
import sys


def relay(path: str) -> bytes:
    connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    connection.connect(path)
    while chunk := posix.read(0, 65536):
        connection.sendall(chunk)
    connection.shutdown(_socket.SHUT_WR)
    answer = b""
    while chunk := connection.recv(65536):
        answer += chunk
    return answer


def main() -> int:
    try:
        answer = relay(sys.argv[1])
    except OSError:
        answer = b""
    if not answer.endswith(b"\n"):
        posix.write(2, b"guard did not answer, so this call cannot run.")
        return 2  # Every agent takes this as a refusal.
    answer = answer[:-1]
    while answer:
        answer = answer[posix.write(1, answer) :]
    return 0


if __name__ == "__main__":
    posix._exit(main())
