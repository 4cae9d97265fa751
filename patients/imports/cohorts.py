"""Importing a public or synthetic cohort as a generated CSV file."""

from diagnosis_site.accounts.models import User
from diseases.definition import Disease
from patients.cohorts import Cohort
from patients.cohorts.synthetic import generate_synthetic_cohort
from patients.imports.services import start_import
from patients.imports.storage import create_temporary_csv
from patients.models import Source
from patients.models.imports import Import
from patients.parsing.normalized import YES_NO, format_answer_columns

DEFAULT_SYNTHETIC_ROW_COUNT, DEFAULT_SYNTHETIC_SEED = 2_000, 1


def import_cohort(*, user: User, cohort: Cohort, source: Source, name: str) -> Import:
    header = [*cohort.disease.fields.names, "site", "outcome"]
    outcomes = [YES_NO[outcome == 1] for outcome in cohort.outcome.tolist()]
    rows = zip(*format_answer_columns(cohort.answers), cohort.site.tolist(), outcomes, strict=True)
    with create_temporary_csv(header, rows) as file:
        file.name = name
        return start_import(
            user=user, disease=cohort.disease, file=file, source=source, commit=True
        )


def import_synthetic_cohort(
    *,
    user: User,
    disease: Disease,
    row_count: int = DEFAULT_SYNTHETIC_ROW_COUNT,
    seed: int = DEFAULT_SYNTHETIC_SEED,
) -> Import:
    cohort = generate_synthetic_cohort(disease, row_count, seed)
    name = f"Synthetic cohort, seed {seed}"
    return import_cohort(user=user, cohort=cohort, source=Source.SYNTHETIC, name=name)
