"""One request to the service's socket, and its answer.

The installed hook is this file followed by `hook.py`, so it too imports only modules written in C.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import posix

ANSWER_SECONDS = 1.0
BEFORE_TOOL_SECONDS = 0.5  # The tool waits for this hook.


def exchange(path: str, request: bytes, seconds: float) -> bytes:
    """Send a request to the service's socket and return its answer, or raise an OSError."""
    folder = posix.lstat(path.rpartition("/")[0])
    if folder.st_uid != posix.getuid() or folder.st_mode & 0o170077 != 0o40000:
        raise PermissionError("the socket's folder is not private")
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.settimeout(seconds)
        connection.connect(path)
        connection.sendall(request)
        connection.shutdown(_socket.SHUT_WR)
        answer = b""
        while chunk := connection.recv(65536):
            answer += chunk
            while answer[:1] == b"~" and answer[1:]:  # The service asks for this much longer.
                connection.settimeout(answer[1] + ANSWER_SECONDS)
                if _signal.getitimer(0)[0]:
                    _signal.setitimer(0, answer[1] + ANSWER_SECONDS)
                answer = answer[2:]
    finally:
        connection.close()
    if answer[:1] != b"+":
        raise ConnectionResetError("the service did not finish its answer")
    return answer[1:]
