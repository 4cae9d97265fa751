"""Detecting a file that belongs to another disease."""

from collections.abc import Iterable

from diseases import list_diseases
from diseases.definition import Disease
from patients.parsing.exceptions import UnreadableFileError
from patients.parsing.headings import (
    get_vocabulary,
    match_column,
)
from patients.parsing.table import TextColumn, TextTable


def reject_other_disease(disease: Disease, table: TextTable) -> None:
    """Raise `UnreadableFileError` if the headings of `table` match another disease's fields."""
    own_fields = _map_headings_to_fields(disease, table.columns)
    for other in list_diseases():
        other_fields = _map_headings_to_fields(other, table.columns)
        own_headings = [heading for heading in own_fields if heading not in other_fields]
        other_headings = [
            heading
            for heading in other_fields
            if heading not in own_fields and not get_vocabulary(disease).match(heading)
        ]
        has_required_fields = set(disease.required) <= set(own_fields.values())
        if own_headings:
            is_other_disease = (
                len(other_headings) >= 5 * len(own_headings) and not has_required_fields
            )
        else:
            is_other_disease = len(other_headings) >= (3 if has_required_fields else 1)
            is_other_disease &= len(other_headings) >= 3 or set(other.required) <= set(
                other_fields.values()
            )
        if is_other_disease:
            raise UnreadableFileError(
                f"This looks like a file for another disease, {other.name.lower()} ({other.key}), "
                f"and not {disease.name.lower()}: it has the columns "
                f"{', '.join(other_headings[:5])}. "
                f"Choose {other.key} as the disease, or choose another file."
            )


def _map_headings_to_fields(disease: Disease, columns: Iterable[TextColumn]) -> dict[str, str]:
    matches = {column.heading: match_column(disease, column) for column in columns}
    return {
        heading: match.target
        for heading, match in matches.items()
        if match and match.target in disease.fields
    }
