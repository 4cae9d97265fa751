"""Connections to a loopback site that stop part-way through a request."""

import itertools
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def stall_connections(port: int, authorization: str, count: int = 50) -> Iterator[None]:
    """Hold `count` connections open, each at one of the points where a client can stall."""
    start = "POST {} HTTP/1.1\r\nHost: 127.0.0.1\r\nX-Forwarded-Proto: https\r\n"
    api = start + f"Authorization: {authorization}\r\n"
    upload = "Content-Type: multipart/form-data; boundary=b\r\nContent-Length: 9000000\r\n\r\n--b"
    chunks = "Content-Type: application/json\r\nTransfer-Encoding: chunked\r\n\r\n9\r\n{"
    prefixes = [
        "",
        start.format("/sign-in") + "Content-Ty",
        start.format("/sign-in") + "Content-Length: 100\r\n\r\nusername=",
        start.format("/score") + upload,
        api.format("/api/v1/imports") + upload,
        api.format("/api/v1/assessments") + chunks,
        "GET /healthz HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n\r\n",
    ]
    with ExitStack() as stack:
        for prefix in itertools.islice(itertools.cycle(prefixes), count):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            client.sendall(prefix.encode())
        yield
