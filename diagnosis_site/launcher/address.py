"""The web server's listening socket and URL."""

import errno
import os
import socket
from argparse import ArgumentParser, ArgumentTypeError
from ipaddress import ip_address

from django.conf import settings

from diagnosis_site.exceptions import ServiceError


def add_address_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=_parse_port, default=8000, help="default: 8000")
    parser.add_argument("--host", default="127.0.0.1", help="default: 127.0.0.1, this machine only")
    parser.add_argument(
        "--allow-plain-http", action="store_true", help="serve other machines without TLS"
    )


def create_listener(host: str, port: int, *, allow_plain_http: bool) -> socket.socket:
    """Return a socket listening on `host` and `port`. Connections queue until they are served.

    Raises `ServiceError` for a non-loopback `host` without TLS, unless `allow_plain_http`.
    """
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
    except (OSError, UnicodeError) as error:
        raise ServiceError(f"{host!r} is not an address of this machine.") from error
    if not (ip_address(address[0]).is_loopback or settings.BEHIND_TLS or allow_plain_http):
        raise ServiceError(
            f"Serving on {host} without TLS would send patient data and passwords over the "
            "network unencrypted. Put a TLS proxy in front and set PRETEST_URL to its https:// "
            "address or, if the network is protected in another way, add --allow-plain-http."
        )
    try:
        return socket.create_server(address, family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise ServiceError(
                f"Port {port} is already in use. Stop the program that has it, which may be "
                "another Pretest, or choose a free port with --port."
            ) from error
        raise ServiceError(
            f"Cannot listen on {host}, port {port}: {os.strerror(error.errno or 0)}."
        ) from error


def get_site_url(listener: socket.socket) -> str:
    """Return `PRETEST_URL` if it is set, or else the URL of `listener`."""
    if settings.SITE_URL:
        return settings.SITE_URL
    host, port = listener.getsockname()[:2]
    if ip_address(host).is_unspecified:
        host = "::1" if listener.family == socket.AF_INET6 else "127.0.0.1"
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _parse_port(text: str) -> int:
    if not (text.isdecimal() and int(text) <= 65535):
        raise ArgumentTypeError("a port is a number up to 65535")
    return int(text)
