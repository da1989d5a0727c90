"""Run by a program as its MCP server: `python bridge.py FILE`. It joins stdin and stdout to `tool_server`.

FILE holds the port and the token. The tools stay in Ensemble's process, which has the snapshot and knows the secrets.
"""

import os
import socket
import sys
import threading
from pathlib import Path


def _send(connection: socket.socket) -> None:
    with os.fdopen(sys.stdin.fileno(), "rb") as requests:  # not sys.stdin, whose lock Python wants at exit
        for line in requests:
            connection.sendall(line)
    connection.shutdown(socket.SHUT_WR)


def main(file: str) -> None:
    port, token = Path(file).read_bytes().split()
    with socket.create_connection(("127.0.0.1", int(port))) as connection:
        connection.sendall(token + b"\n")
        threading.Thread(target=_send, args=(connection,), daemon=True).start()
        while data := connection.recv(65536):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    main(sys.argv[1])
