"""Saving column mappings, and parsing a file with the mappings of earlier imports."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from django.utils import timezone

from diagnosis_site.clinics.access import get_current_clinic, get_current_clinic_id
from diagnosis_site.clinics.models import FIRST_CLINIC_ID
from diseases.definition import Disease
from patients.imports.resolutions import split_answers
from patients.models.imports import Import, ImportStatus, SavedMapping
from patients.parsing.mapping import MappingDecisions
from patients.parsing.parsed_table import ParsedTable
from patients.parsing.parser import compute_layout_hash, open_table, parse_table


def read_file(
    disease: Disease, path: Path, answers: Mapping[str, str], *, to_score: bool = False
) -> ParsedTable:
    """Parse the file at `path` with `answers` and the saved mappings of `disease`.

    `to_score` parses it for scoring instead of import. Raises `UnreadableFileError` or
    `InvalidMappingError`.
    """
    decisions = MappingDecisions(split_answers(answers)[0])
    table = open_table(disease, path, decisions)
    layout = _compute_layout_key(compute_layout_hash(disease, table) or "")
    if saved_mapping := SavedMapping.objects.filter(layout=layout).first():
        decisions.load_saved_answers(saved_mapping.answers)
    decisions.load_heading_mappings(_load_heading_mappings(disease))
    return parse_table(disease, table, decisions, today=timezone.localdate(), to_score=to_score)


def _load_heading_mappings(disease: Disease) -> dict[str, Any]:
    """Return each heading's mapping from the last committed import that had one."""
    imports = Import.objects.filter(
        clinic=get_current_clinic(), disease=disease.key, status=ImportStatus.COMMITTED
    )
    mappings: dict[str, Any] = {}
    for import_mappings in imports.order_by("changed_at").values_list(
        "heading_mappings", flat=True
    ):
        mappings |= import_mappings
    return mappings


def save_mapping(parsed_table: ParsedTable) -> None:
    if layout := compute_layout_hash(parsed_table.disease, parsed_table.table):
        answers = parsed_table.decisions.get_reusable_answers()
        SavedMapping.objects.update_or_create(
            layout=_compute_layout_key(layout), defaults={"answers": answers}
        )


def _compute_layout_key(layout: str) -> str:
    """Return the current clinic's key for `layout`: one heading can mean two units in two clinics.

    The first clinic's key is the hash itself, as stored before there were clinics.
    """
    if (clinic_id := get_current_clinic_id()) == FIRST_CLINIC_ID:
        return layout
    return hashlib.sha256(f"{clinic_id} {layout}".encode()).hexdigest()
