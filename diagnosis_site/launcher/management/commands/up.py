from argparse import ArgumentParser
from typing import Any

from django.db import connections

from diagnosis_site.launcher.address import add_address_arguments, create_listener
from diagnosis_site.launcher.supervisor import SupervisedProcess, supervise_processes
from diagnosis_site.management.base import PretestCommand
from diagnosis_site.operations.bootstrap import bootstrap_database


class Command(PretestCommand):
    help = "Run the site: web server, worker and scheduler. Ctrl-C stops it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_address_arguments(parser)

    def handle(self, *args: Any, host: str, port: int, allow_plain_http: bool, **_: Any) -> None:
        # Bind first: if an older release holds the port, its database must not be migrated.
        # Holding the socket here also queues connections while the web server restarts.
        with create_listener(host, port, allow_plain_http=allow_plain_http) as listener:
            bootstrap_database()
            connections.close_all()
            descriptor = listener.fileno()
            web = SupervisedProcess(
                "web",
                f"--socket={descriptor}",
                inherited_descriptors=[descriptor],
                is_required=True,
            )
            supervise_processes([web, SupervisedProcess("worker"), SupervisedProcess("beat")])
