"""Keeping a file's ignored columns as new custom fields."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from django.db import transaction

from diagnosis_site.accounts.models import User
from diagnosis_site.exceptions import ConflictError, ServiceError
from diseases import get_disease
from diseases.definition import Disease
from patients.custom_field_loading import refresh_custom_fields
from patients.custom_fields.definitions import create_field_from_definition
from patients.custom_fields.proposals import FieldProposal
from patients.imports.services import answer_import
from patients.models.imports import AWAITING_ADMIN_STATUSES, Import
from patients.parsing.mapping import merge_answers


def list_field_proposals(file_import: Import) -> list[FieldProposal]:
    """Return the field proposals of `file_import`, which are empty unless it awaits an admin."""
    is_awaiting = file_import.status in AWAITING_ADMIN_STATUSES
    return list(file_import.preview.get("field_proposals", [])) if is_awaiting else []


@transaction.atomic
def keep_columns(*, user: User, file_import: Import, requests: Sequence[Mapping[str, Any]]) -> None:
    """Create a field per item of `requests`, and check `file_import` again with those fields."""
    if file_import.status not in AWAITING_ADMIN_STATUSES:
        raise ConflictError(f"This import offers no field: its status is {file_import.status}.")
    disease, proposals = get_disease(file_import.disease), list_field_proposals(file_import)
    answers = create_proposed_fields(user, disease, proposals, requests)
    file_import.answers = merge_answers(file_import.answers, answers)
    answer_import(user=user, file_import=file_import, answers={})


def create_proposed_fields(
    user: User,
    disease: Disease,
    proposals: Iterable[FieldProposal],
    requests: Sequence[Mapping[str, Any]],
) -> dict[str, str]:
    """Create the fields of `requests` atomically, and return the answers that map their columns.

    A request has the `column` of one of `proposals`, and any keys that override that proposal.
    An error's `extra` has the `column` that caused it.
    """
    remaining = {proposal["column"].casefold(): proposal for proposal in proposals}
    answers = {}
    try:
        with transaction.atomic():
            for request in requests:
                column = request["column"]
                if not (proposal := remaining.pop(column.casefold(), None)):
                    detail = (
                        "This is not a column that can be kept. Only an unused column of numbers, "
                        "yes and no, or a few choices can, and none that may identify someone."
                    )
                    raise ServiceError.for_field("column", "not_offered", detail)
                field = create_field_from_definition(user, disease, {**proposal, **request})
                answers[f"column:{proposal['column']}"] = field.name
    except ServiceError as error:
        refresh_custom_fields()  # drops the fields that were rolled back
        raise ServiceError(f"“{column}”: {error.detail}", error.errors, column=column) from error
    return answers
