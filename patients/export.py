"""CSV export of visits in a format that imports unchanged, and its template and dictionary."""

from collections.abc import Iterator
from typing import Any
from uuid import NIL

from django.db import transaction
from django.db.models import Q

from diagnosis_site.accounts.models import User
from diagnosis_site.audit.services import record_audit_entry
from diseases.definition import Disease
from diseases.fields import Choice, Field, Number
from patients.audit_scope import RECORDS_EXPORTED_ACTION
from patients.models import OutcomeStatus, RecordExport, Source, Visit, build_disease_filter
from patients.models.imports import Import, ImportStatus
from patients.parsing.headings import DETAILS, UNIT_SUFFIX, has_units
from patients.parsing.normalized import QUALIFIERS, YES_NO
from patients.selectors import OUTCOME_PARTS, ROWS_PER_QUERY, annotate_current_values

CsvTable = tuple[list[str], Iterator[list[Any]]]
DICTIONARY_COLUMNS = ["column", "meaning", "unit", "values", "needed", "other headings"]


def build_template_header(disease: Disease) -> list[str]:
    names = [field.name for field in disease.fields if not field.is_retired]
    return ["patient", "date", "site", *names, "outcome"]


def iter_data_dictionary(disease: Disease) -> Iterator[list[str]]:
    """Yield a row of `DICTIONARY_COLUMNS` for each column of an import file for `disease`."""

    def build_detail_row(name: str, meaning: str, values: str, *synonyms: str) -> list[str]:
        return [name, meaning, "", values, "", "; ".join((*DETAILS[name], *synonyms))]

    yield build_detail_row("patient", "Record number. Leading zeros count", "text")
    yield build_detail_row("date", "Date of the visit", "year-month-day")
    yield build_detail_row("site", "Hospital or clinic", "text")
    for field in disease.fields:
        if field.is_retired:
            continue
        yield [
            field.name,
            ". ".join(filter(None, (field.label, field.hint))),
            field.unit.name if isinstance(field, Number) else "",
            _describe_values(field),
            "for an estimate" if field.name in disease.required else "",
            "; ".join(field.synonyms),
        ]
    meaning = f"Whether the patient proved to have {disease.outcome}"
    yield build_detail_row("outcome", meaning, "yes; no", *disease.outcome_synonyms)
    statuses = "; ".join(OutcomeStatus.values)
    yield build_detail_row(
        "outcome_status", "How sure the outcome is. Blank means confirmed", statuses
    )
    yield build_detail_row("outcome_test", "The test that gave the outcome", "text")
    yield build_detail_row("outcome_date", "Date of the outcome", "year-month-day")
    if disease.outcome_types:
        yield build_detail_row(
            "outcome_type", "Type of the disease", "; ".join(disease.outcome_types)
        )


def _describe_values(field: Field) -> str:
    if isinstance(field, Number):
        ranges = (f"from {unit.low:g} to {unit.high:g} {unit.name}".strip() for unit in field.units)
        return ", or ".join(ranges) + ("; 0 is read as unknown" if field.zero_is_unknown else "")
    if isinstance(field, Choice):
        return "; ".join(
            option.word + ("" if option.code is None else f" ({option.code})")
            for option in field.options
        )
    return "yes; no"


def export_visits(*, user: User, disease: Disease, source: str) -> CsvTable:
    """Audit an export, and return the CSV header and rows of the visits of `disease` and `source`.

    Each row has the visit's current answers, in the units in which they were entered.
    """
    committed_imports = Import.objects.filter(status=ImportStatus.COMMITTED)
    with transaction.atomic():
        export = RecordExport.objects.create(
            disease=disease.key,
            source=source,
            last_visit_id=Visit.objects.filter_selected_clinics()
            .order_by("id")
            .values_list("id", flat=True)
            .last()
            or NIL,
            import_ids=[str(id) for id in committed_imports.values_list("id", flat=True)],
        )
        record_audit_entry(user, RECORDS_EXPORTED_ACTION, subject=export.id)
    columns = [
        name
        for field in disease.fields
        for name in ([field.name, field.name + UNIT_SUFFIX] if has_units(field) else [field.name])
    ]
    header = ["patient", "date", "site", *columns, "outcome", *QUALIFIERS, "visit", "source"]
    return header, _iter_export_rows(disease, export)


def _iter_export_rows(disease: Disease, export: RecordExport) -> Iterator[list[Any]]:
    """Yield the rows of `export` in short queries, so a paused download holds no transaction."""
    visits = Visit.objects.visible().filter(
        Q(clinic=export.clinic_id),
        build_disease_filter(disease.key),
        # Negated like the disease, so that SQLite reads the primary key in order.
        ~Q(source__in=set(Source.values) - {export.source}),
        Q(origin=None) | Q(origin__in=export.import_ids),
        id__lte=export.last_visit_id,
    )
    parts = [f"outcome_{part}" for part in OUTCOME_PARTS]
    rows = annotate_current_values(visits.order_by("id"), *OUTCOME_PARTS).values_list(
        "id", "patient__record_number", "date", "site", "answers", *parts
    )
    last_id = NIL
    while chunk := list(rows.filter(id__gt=last_id)[:ROWS_PER_QUERY]):
        for visit, patient, date, site, answers, result, *qualifiers in chunk:
            cells = [
                cell for field in disease.fields for cell in _format_cells(field, answers or {})
            ]
            outcome = [YES_NO[result], *qualifiers]
            yield [patient, date, site, *cells, *outcome, str(visit), export.source]
        last_id = chunk[-1][0]


def _format_cells(field: Field, answers: dict[str, Any]) -> tuple[Any, ...]:
    answer = answers.get(field.name)
    if isinstance(answer, dict):
        return answer["value"], answer["unit"]
    if isinstance(field, Number) and has_units(field):
        return answer, "" if answer is None else field.unit.name
    return (YES_NO[answer] if isinstance(answer, bool) else answer,)
