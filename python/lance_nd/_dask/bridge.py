"""Dask's client for `lance-nd --scheduler`, which starts this module and ends it by hanging up.

Standard input is a socket that brings the settings, and takes back the number of slots and the path
of another socket. Each connection to that one brings a task and takes back its result.
"""

import os
import signal
import socket
import socketserver
import tempfile
import threading

from .._location import Location
from .executor import Runner

_CONNECT_SECONDS = 10


def _serve(runner: Runner, control: socket.socket) -> None:
    has_ended = threading.Event()

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            has_run, answer = runner.run(self.rfile.read(), has_ended.is_set)
            self.wfile.write((b"+" if has_run else b"-") + answer)

    class Server(socketserver.ThreadingUnixStreamServer):
        daemon_threads = True
        request_queue_size = 1024

        def handle_error(self, request: object, client_address: object) -> None:
            """The command has stopped waiting for that answer."""

    with tempfile.TemporaryDirectory() as folder, Server(f"{folder}/tasks", Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        control.sendall(os.fsencode(f"+{runner.slots} {folder}/tasks"))
        control.shutdown(socket.SHUT_WR)
        control.recv(1)
        has_ended.set()


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The command decides what Ctrl+C means.
    control = socket.socket(fileno=0)
    words = control.makefile("r").readline().split(" ")[:-1]
    address, uri, *options = (os.fsdecode(bytes.fromhex(word)) for word in words)
    location = Location.of(uri, dict(zip(options[::2], options[1::2], strict=True)))
    try:
        from distributed import Client

        client = Client(address, timeout=_CONNECT_SECONDS)
        runner = Runner(client, location)
    except Exception as error:
        control.sendall(os.fsencode(f"-cannot use the Dask scheduler {address}: {error}"))
        return
    with client:
        _serve(runner, control)


if __name__ == "__main__":
    main()
