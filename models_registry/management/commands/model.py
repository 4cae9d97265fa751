"""`pretest model export` and `pretest model import`."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any
from uuid import UUID

from django.core.management.base import CommandError

from diagnosis_site.accounts.models import User
from diagnosis_site.management.base import PretestCommand
from diseases import list_disease_keys
from models_registry import selectors
from models_registry.models import ModelVersion
from models_registry.sharing.package import MAX_PACKAGE_BYTES
from models_registry.sharing.services import export_model, import_model


class Command(PretestCommand):
    help = "Export a model as a JSON package, or import one as an inactive version."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        exporter = actions.add_parser("export", help="write the package of a version")
        exporter.add_argument("model", help="a version's id, or a disease for its live version")
        exporter.add_argument("-o", "--output", type=Path, help="the default is standard output")
        importer = actions.add_parser("import", help="store a package as an inactive version")
        importer.add_argument("file", type=Path)

    def handle(self, *args: Any, **options: Any) -> None:
        user = User.objects.get_command_line_user()
        try:
            if options["action"] == "export":
                self._export_package(user, options["model"], options["output"])
            else:
                self._import_package(user, options["file"])
        except BrokenPipeError:
            raise
        except OSError as error:
            raise CommandError(f"Cannot use {error.filename}: {error.strerror}.") from error

    def _export_package(self, user: User, identifier: str, output_path: Path | None) -> None:
        version = _find_version(user, identifier)
        if version is None:
            raise CommandError(f"{identifier!r} is not a version's id or a disease with a model.")
        package = export_model(user=user, version=version)
        if output_path:
            output_path.write_bytes(package.content)
            self.stdout.write(f"Exported {version} to {output_path}.")
        else:
            self.stdout.write(package.content.decode())

    def _import_package(self, user: User, path: Path) -> None:
        with path.open("rb") as file:
            version = import_model(user=user, content=file.read(MAX_PACKAGE_BYTES + 1))
        self.stdout.write(
            f"Imported {version}, with id {version.id}. It is not live. Validate it with "
            f"`pretest validate {version.disease} --model {version.id}`."
        )


def _find_version(user: User, identifier: str) -> ModelVersion | None:
    if identifier in list_disease_keys():
        return selectors.get_active_version(identifier)
    try:
        return selectors.list_visible_versions(user).filter(id=UUID(identifier)).first()
    except ValueError:
        return None
