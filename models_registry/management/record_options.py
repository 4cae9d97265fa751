"""The options that select records, shared by the `train` and `validate` commands."""

from argparse import ArgumentParser
from datetime import date
from typing import Any
from uuid import UUID

from diseases import list_disease_keys
from models_registry.training.settings import SAMPLING_DESIGNS
from patients.models import Source

LIST_OPTIONS: dict[str, Any] = {"action": "extend", "nargs": "+"}


def add_record_arguments(parser: ArgumentParser) -> None:
    add_argument = parser.add_argument
    add_argument("disease", choices=list_disease_keys())
    add_argument("--source", choices=Source.values, help="default: hospital", **LIST_OPTIONS)
    add_argument(
        "--import", dest="imports", metavar="ID", type=UUID, help="only these", **LIST_OPTIONS
    )
    add_argument("--clinic", dest="clinics", metavar="KEY", help="default: all", **LIST_OPTIONS)
    add_argument("--site", dest="sites", metavar="NAME", help="only these", **LIST_OPTIONS)
    add_argument("--date-from", metavar="YYYY-MM-DD", type=date.fromisoformat)
    add_argument("--date-to", metavar="YYYY-MM-DD", type=date.fromisoformat)
    add_argument("--include-clinical", action="store_true", help="also unconfirmed diagnoses")
    add_argument(
        "--sampling", choices=SAMPLING_DESIGNS, help="of the hospital's records (default: cohort)"
    )
