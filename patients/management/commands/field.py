from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError
from django.http import Http404

from diagnosis_site.accounts.models import User
from diagnosis_site.management.base import PretestCommand
from diseases import get_disease, list_disease_keys
from patients.custom_fields.definitions import create_field_from_definition, describe_field
from patients.custom_fields.selectors import select_custom_fields
from patients.models.custom_fields import CustomField, FieldDirection, FieldKind
from patients.services.custom_fields import update_custom_field

ACTIONS = {
    "list": "list a disease's custom fields",
    "add": "add a field",
    "relabel": "change a field's label",
    "retire": "take a field off the form and out of new training",
    "reinstate": "put a retired field back",
}


class Command(PretestCommand):
    help = "List, add, relabel or retire this site's own fields."

    def add_arguments(self, parser: ArgumentParser) -> None:
        subparsers = parser.add_subparsers(dest="action", required=True)
        parsers = {name: subparsers.add_parser(name, help=text) for name, text in ACTIONS.items()}
        for action, subparser in parsers.items():
            subparser.add_argument("disease", choices=list_disease_keys())
            if action != "list":
                subparser.add_argument("name", help="the field's key in files and the API")
            if action in ("add", "relabel"):
                subparser.add_argument("--label", required=True, help="the question on the form")
        add_argument = parsers["add"].add_argument
        add_argument("--kind", choices=FieldKind.values, required=True)
        add_argument("--unit")
        add_argument("--min", type=float, help="the lowest plausible value")
        add_argument("--max", type=float, help="the highest plausible value")
        add_argument("--choices", nargs="+", metavar="CHOICE")
        add_argument(
            "--direction",
            type=int,
            choices=FieldDirection.values,
            help="1 if yes, a higher number or a later choice never lowers the risk; -1 if it "
            "never raises it",
        )

    def handle(self, *args: Any, action: str, **options: Any) -> None:
        user, disease = User.objects.get_command_line_user(), get_disease(options["disease"])
        if action == "list":
            for field in select_custom_fields(user=user).filter(disease=disease.key):
                self._write_field(field)
        elif action == "add":
            self._write_field(create_field_from_definition(user, disease, options))
        else:
            try:
                field = update_custom_field(
                    user=user,
                    disease=disease,
                    name=options["name"],
                    label=options.get("label"),
                    is_retired={"retire": True, "reinstate": False}.get(action),
                )
            except Http404 as error:
                raise CommandError(str(error)) from error
            self._write_field(field)

    def _write_field(self, field: CustomField) -> None:
        status = "retired" if field.is_retired else "active"
        self.stdout.write("\t".join([field.name, field.label, describe_field(field), status]))
