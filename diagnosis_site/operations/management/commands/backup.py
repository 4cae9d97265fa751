from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from diagnosis_site.management.base import PretestCommand
from diagnosis_site.operations.services import create_backup


class Command(PretestCommand):
    help = "Write one consistent snapshot of the site, with its key. The site may be running."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--replace", action="store_true", help="overwrite the file")

    def handle(self, *args: Any, file: Path, replace: bool, **options: Any) -> str:
        summary = create_backup(file, replace=replace)
        return f"Wrote {file}: {summary} and the secret key. It is not encrypted."
