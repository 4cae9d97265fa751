from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from diagnosis_site.management.base import PretestCommand
from diagnosis_site.operations.services import restore_backup


class Command(PretestCommand):
    help = "Restore a snapshot, into SQLite or PostgreSQL. The site must be stopped."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--replace", action="store_true", help="discard what this site holds")

    def handle(self, *args: Any, file: Path, replace: bool, **options: Any) -> str:
        return f"Restored {file}: {restore_backup(file, replace=replace)}."
