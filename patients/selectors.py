"""Queries on patients and visits."""

import datetime
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import batched, groupby
from typing import Any
from uuid import UUID

from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.http import Http404
from django.utils.translation import gettext

from diagnosis_site.db.batch_writes import build_text_subquery
from diagnosis_site.inventory import DataSubject
from patients.demographics import Demographics, convert_to_years
from patients.models import Outcome, Patient, PatientQuerySet, Revision, Visit
from patients.models.imports import Import, ImportStatus
from patients.normalization import fold_text

MAX_SEARCH_WORDS = 6
ROWS_PER_QUERY = 2_000
OUTCOME_PARTS = ("result", "status", "test", "date", "type")


def search_patients(text: str, limit: int, *, include_hidden: bool = False) -> list[Patient]:
    """Return an exact record number first, then the newest patients who match every word.

    `include_hidden` adds the patients whom only an uncommitted or withdrawn import names.
    """
    text = unicodedata.normalize("NFC", text).strip()
    if not (words := text.replace(",", " ").split()[:MAX_SEARCH_WORDS]):
        return []
    patients = select_patients(include_hidden=include_hidden)
    exact_matches = patients.filter(record_number__in=_list_case_variants(text))
    partial_matches = (
        patients.use_group_index().filter(*map(_build_word_filter, words)).order_by("-id")[:limit]
    )
    matches = [
        *sorted(exact_matches, key=lambda patient: patient.record_number != text),
        *partial_matches,
    ]
    return list(dict.fromkeys(patient.merged_into or patient for patient in matches))[:limit]


def find_patient_by_number(record_number: str) -> Patient | None:
    """Return the visible patient with exactly `record_number`, following any merge."""
    patient = (
        select_patients().filter_current_numbering().filter(record_number=record_number).first()
    )
    return patient and (patient.merged_into or patient)


def find_case_variants(record_number: str) -> list[Patient]:
    """Return the patients whose number is `record_number` in another case, merged ones too."""
    variants = _list_case_variants(record_number) - {record_number}
    return list(
        select_patients()
        .filter_current_numbering()
        .filter(record_number__in=variants)
        .order_by("record_number")
    )


def find_hidden_ids(patients: Iterable[Patient]) -> set[UUID]:
    """Return the ids of the `patients` whom only an uncommitted or withdrawn import names."""
    imported_ids = {patient.id for patient in patients if patient.origin_id}
    visible = Patient.objects.visible().filter(id__in=imported_ids)
    return imported_ids.difference(visible.values_list("id", flat=True))


def select_patients(*, include_hidden: bool = False) -> PatientQuerySet:
    patients = Patient.objects.all() if include_hidden else Patient.objects.visible()
    return patients.select_related("merged_into")


def _list_case_variants(text: str) -> set[str]:
    return {text, text.upper(), text.lower(), text.title()}


def _build_word_filter(word: str) -> Q:
    # Imports store record numbers in bulk, unfolded, so beyond ASCII each usual case is tried.
    cases = {word} if word.isascii() else _list_case_variants(word)
    condition = Q(folded_name__contains=fold_text(word) or word)
    for case in sorted(cases):
        condition |= Q(record_number__icontains=case)
    return condition


def annotate_current_values(visits: QuerySet[Visit], *outcome_parts: str) -> QuerySet[Any]:
    """Annotate `visits` with current `answers`, and `outcome_PART` for each of `outcome_parts`."""

    def build_latest_value_subquery(rows: QuerySet[Any], part: str) -> Subquery:
        return Subquery(rows.filter(visit=OuterRef("id")).order_by("-number").values(part)[:1])

    outcome = {
        f"outcome_{part}": build_latest_value_subquery(Outcome.objects.visible(), part)
        for part in outcome_parts
    }
    return visits.annotate(
        answers=build_latest_value_subquery(Revision.objects.visible(), "answers"), **outcome
    )


def iter_stored_patients(numbers: Sequence[str]) -> Iterator[tuple[str, UUID, UUID | None]]:
    """Yield the record number, patient id and origin of each of `numbers` that is stored.

    A merged duplicate yields the id of its merge target.
    """
    if not (distinct_numbers := sorted(set(numbers) - {""})):
        return
    patients = Patient.objects.filter_current_numbering().filter(
        record_number__in=build_text_subquery(distinct_numbers)
    )
    for number, patient_id, kept_id, origin in patients.values_list(
        "record_number", "id", "merged_into", "origin"
    ):
        yield number, kept_id or patient_id, origin


def load_demographics(patient_ids: Collection[UUID]) -> dict[UUID, Demographics]:
    """Return each patient's latest recorded sex and age. A birth date overrides a stated age.

    Patients with neither a birth date nor a visible record are omitted.
    """
    demographics: dict[UUID, Demographics] = {}
    for id_batch in batched(patient_ids, ROWS_PER_QUERY, strict=False):
        for patient_id, values in _iter_demographics(id_batch):
            demographics[patient_id] = demographics.get(patient_id, values).fill_from(values)
    return demographics


def _iter_demographics(patient_ids: Collection[UUID]) -> Iterable[tuple[UUID, Demographics]]:
    """Yield each source of a patient's demographics, the most reliable first."""
    patients = Patient.objects.filter(id__in=patient_ids, birth_date__isnull=False)
    for patient_id, birth_date in patients.values_list("id", "birth_date"):
        assert birth_date
        yield patient_id, Demographics(birth_year=convert_to_years(birth_date))
    # Every save of a known patient runs this. `Revision.objects.current()` would select the same
    # rows, but its subqueries take longer to compile than the whole query takes to run.
    revisions = Revision.objects.filter(visit__patient__in=patient_ids).values_list(
        "visit__date", "visit", "number", "visit__patient", "answers", "origin", "visit__origin"
    )
    rows = sorted(revisions, key=lambda row: (row[0] or datetime.date.min, *row[1:3]), reverse=True)
    if origins := {origin for row in rows for origin in row[-2:] if origin}:
        imports = Import.objects.filter(id__in=origins).exclude(status=ImportStatus.COMMITTED)
        hidden_origins = set(imports.values_list("id", flat=True))
        rows = [row for row in rows if hidden_origins.isdisjoint(row[-2:])]
    for _, visit_rows in groupby(rows, key=lambda row: row[1]):
        date, _, _, patient_id, answers, *_ = next(visit_rows)
        yield patient_id, Demographics.from_answers(answers, date)


def list_patient_aliases(patient_id: UUID) -> list[Patient]:
    """Return the merge target, then each duplicate. `patient_id` may be the id of any of them."""
    patient = Patient.objects.filter(id=patient_id)
    kept_id = Subquery(patient.values(kept_id=Coalesce("merged_into", "id"))[:1])
    aliases = Patient.objects.filter(Q(id=kept_id) | Q(merged_into=kept_id))
    return sorted(aliases, key=lambda alias: (alias.merged_into_id is not None, alias.id))


def get_data_subject(patient_id: UUID) -> DataSubject:
    """Return the `DataSubject` of `patient_id`, or raise 404.

    It includes a patient who occurs only in a withdrawn import.
    """
    if not (aliases := list_patient_aliases(patient_id)):
        raise Http404(gettext("No patient has this id."))
    return DataSubject(
        patient_ids=tuple(alias.id for alias in aliases),
        record_numbers=frozenset(alias.record_number for alias in aliases),
        names=frozenset(alias.name for alias in aliases if alias.name),
    )
