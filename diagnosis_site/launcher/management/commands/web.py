from argparse import SUPPRESS, ArgumentParser
from socket import socket
from typing import Any

from diagnosis_site.launcher.address import add_address_arguments, create_listener
from diagnosis_site.launcher.web import WebServer
from diagnosis_site.management.base import PretestCommand
from diagnosis_site.operations.bootstrap import bootstrap_database


class Command(PretestCommand):
    help = "Run the web server alone."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_address_arguments(parser)
        parser.add_argument("--socket", type=int, help=SUPPRESS)  # a descriptor passed by `up`

    def handle(
        self, *args: Any, host: str, port: int, allow_plain_http: bool, **options: Any
    ) -> None:
        if options["socket"]:
            listener = socket(fileno=options["socket"])
        else:
            listener = create_listener(host, port, allow_plain_http=allow_plain_http)
            bootstrap_database()
        WebServer(listener).run()
