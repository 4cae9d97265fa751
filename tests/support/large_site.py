"""Populate a site with synthetic patients and three years of visits, results and outcomes."""

import datetime
from dataclasses import dataclass
from typing import Any
from uuid import UUID

import numpy as np
from django.db import connection, transaction
from django.utils import timezone

from assessments.batches import get_monitored_probability, score_with_active_model
from assessments.inputs import AssessmentInput
from assessments.models import Assessment
from assessments.scoring.results import BAND_WORDS
from assessments.screening.forms import ScreeningForm
from assessments.screening.models import Screening
from assessments.screening.services.queue import enqueue_screening
from assessments.screening.services.screenings import create_screening
from diagnosis_site.accounts.models import User
from diagnosis_site.audit.models import AuditEntry
from diagnosis_site.clinics.access import get_scope, use_clinic
from diagnosis_site.clinics.models import Clinic
from diagnosis_site.db.bulk import insert_rows
from diagnosis_site.ids import new_ids
from diagnosis_site.jobs.runner import run_jobs_inline
from diseases import get_disease, list_diseases
from diseases.definition import Disease
from diseases.recall import build_recall_columns, compute_recall_interval
from models_registry.models import TrainingRun
from models_registry.selectors import get_policies_by_clinic
from models_registry.services.training import start_training
from models_registry.serving import get_active_model
from models_registry.training.settings import TrainingSettings
from models_registry.validations.services import start_validation
from patients.cohorts.synthetic import generate_synthetic_cohort
from patients.imports.cohorts import import_synthetic_cohort
from patients.models import Outcome, Patient, Revision, Visit
from patients.normalization import fold_text
from tests.support.screening import TYPICAL_ANSWERS, build_screening_data

GIVEN_NAMES = (
    "Amara",
    "Chen",
    "Élodie",
    "Farid",
    "Grace",
    "Inés",
    "Kofi",
    "Meera",
    "Олег",
    "Tomasz",
)
FAMILY_NAMES = (
    "Adeyemi",
    "Banda",
    "D’Souza",
    "Haddad",
    "Müller",
    "Nguyễn",
    "Okafor",
    "Silva",
    "Ткач",
)
DISTINCT_FORM_COUNT = 1500  # per disease; each is scored once and stored for many visits
PERIOD_COUNT = 36  # of 30 days
CONFIRMED_FRACTION = 0.7  # of visits
FIRST_PATIENT_FRACTION = 0.0005  # of visits


def populate_site(*, patient_count: int, visit_count: int) -> User:
    """Create data for every page, unless it exists, and return an admin.

    `patient_count` and `visit_count` are the numbers of rows to insert.
    """
    admin, _ = User.objects.get_or_create(username="benchmark", role="admin")
    if not Assessment.objects.exists():
        insert_assessed_visits(admin, patient_count=patient_count, visit_count=visit_count)
    if not TrainingRun.objects.exists():
        disease = get_disease("tb")
        settings = TrainingSettings(sources=["synthetic"], folds=2, repeats=1)
        with run_jobs_inline():
            import_synthetic_cohort(user=admin, disease=disease, row_count=300)
        with run_jobs_inline():
            run = start_training(user=admin, disease=disease, settings=settings)
        assert run.versions.exists(), "The training run created no model version."
        with run_jobs_inline():
            start_validation(user=admin, disease=disease, settings=settings)
    if not Screening.objects.exists():
        with use_clinic(Clinic.objects.earliest("id").id):
            create_screening(user=admin, assessment_input=AssessmentInput(TYPICAL_ANSWERS, "SCR-1"))
            form = ScreeningForm(build_screening_data("SCR-2", danger_signs=True))
            enqueue_screening(user=admin, hand_over=form.get_hand_over())
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("ANALYZE")  # which autovacuum would have done as the site grew
    return admin


def insert_assessed_visits(
    user: User, *, patient_count: int, visit_count: int, seed: int = 0, size_ratio: float = 1
) -> None:
    """Insert `patient_count` patients and `visit_count` assessed visits, created by `user`.

    They are interleaved over the clinics in scope, which must have the same policies. Each clinic
    has `size_ratio` times the patients of the one before.
    """
    rng = np.random.default_rng(seed)
    clinics = get_scope().selected_clinics
    weights = size_ratio ** np.arange(len(clinics), dtype=float)
    # Multiples of the golden ratio cover the unit interval evenly, even in a short run.
    positions = np.arange(patient_count) * (5**0.5 - 1) / 2 % 1
    indices = np.searchsorted(np.cumsum(weights / weights.sum())[:-1], positions, side="right")
    clinic_ids = [clinics[index].id for index in indices.tolist()]
    patient_ids = _insert_patients(clinic_ids, rng)
    with use_clinic(clinics[0].id):
        forms = [
            _ScoredForms.generate(d, min(DISTINCT_FORM_COUNT, visit_count), seed)
            for d in list_diseases()
        ]
    batches = [
        (period, scored_forms) for period in reversed(range(PERIOD_COUNT)) for scored_forms in forms
    ]
    sizes = np.diff(np.linspace(0, visit_count, len(batches) + 1).astype(int))
    for (period, scored_forms), size in zip(batches, sizes.tolist(), strict=True):
        patient_indices = rng.integers(patient_count, size=size) * (
            rng.random(size) > FIRST_PATIENT_FRACTION
        )
        created_at = timezone.now() - datetime.timedelta(days=30 * period)
        with transaction.atomic():
            scored_forms.insert_visits(
                user,
                [patient_ids[n] for n in patient_indices],
                [clinic_ids[n] for n in patient_indices],
                created_at,
                rng,
            )


@transaction.atomic
def _insert_patients(clinic_ids: list[int], rng: np.random.Generator) -> list[UUID]:
    count = len(clinic_ids)
    ids = new_ids(count)
    parts = [rng.choice(words, count) for words in (GIVEN_NAMES, FAMILY_NAMES)]
    names = [f"{given} {family}" for given, family in zip(*parts, strict=True)]
    numbers = [f"H{100_000 + n}" for n in range(Patient.objects.count(), 10**7)[:count]]
    columns = {"record_number": numbers, "name": names, "folded_name": list(map(fold_text, names))}
    insert_rows(
        Patient, {"id": ids, "clinic_id": clinic_ids, "numbering_group": clinic_ids, **columns}
    )
    return ids


@dataclass(frozen=True)
class _ScoredForms:
    """Distinct answers to one disease's form, with the result of each."""

    disease: Disease
    answers: list[dict[str, Any]]
    results: list[dict[str, Any]]

    @classmethod
    def generate(cls, disease: Disease, count: int, seed: int) -> _ScoredForms:
        answers = generate_synthetic_cohort(disease, count, seed).answers
        return cls(
            disease, answers.serialize_rows(), score_with_active_model(disease, answers).results
        )

    def insert_visits(
        self,
        user: User,
        patients: list[UUID],
        clinic_ids: list[int],
        created_at: datetime.datetime,
        rng: np.random.Generator,
    ) -> None:
        count, key = len(patients), self.disease.key
        visits, revisions, assessments = (new_ids(count) for _ in range(3))
        form_indices = rng.integers(len(self.answers), size=count).tolist()
        answers, results = (
            [items[n] for n in form_indices] for items in (self.answers, self.results)
        )
        creation_fields = {"created_by_id": user.id, "created_at": created_at}
        model, policies = get_active_model(key), get_policies_by_clinic(key)
        visit_fields: dict[str, Any] = {
            "disease": key,
            "source": "hospital",
            "date": created_at.date(),
        }
        insert_rows(
            Visit,
            {"id": visits, "patient_id": patients, "clinic_id": clinic_ids},
            **visit_fields,
        )
        revision_columns: dict[str, Any] = {"id": revisions, "visit_id": visits, "answers": answers}
        insert_rows(Revision, revision_columns, number=1, **creation_fields)

        probabilities = [result["probability"] for result in results]
        confirmed = (rng.random(count) < CONFIRMED_FRACTION).tolist()
        assessment_columns: dict[str, Any] = {
            **{"id": assessments, "visit_id": visits, "revision_id": revisions},
            **{"probability": probabilities, "result": results, "is_closed": confirmed},
            "clinic_id": clinic_ids,
            "policy_id": [policies[clinic_id].id for clinic_id in clinic_ids],
            "monitored_probability": list(map(get_monitored_probability, results)),
            "band": [BAND_WORDS.index(result["band"]) for result in results],
        }
        intervals = [
            compute_recall_interval(band, result["advice"])
            for band, result in zip(assessment_columns["band"], results, strict=True)
        ]
        assessment_columns |= build_recall_columns(intervals, created_at.date())
        version = model.id if model else None
        insert_rows(
            Assessment,
            assessment_columns,
            disease=key,
            model_version_id=version,
            owner_id=user.id,
            **creation_fields,
        )
        entries = {"patient": patients, "subject": assessments}
        insert_rows(
            AuditEntry, entries, at=created_at, user_id=user.id, action="assessment.created"
        )

        confirmed_indices = np.flatnonzero(confirmed).tolist()
        outcome_columns: dict[str, Any] = {
            "id": new_ids(len(confirmed_indices)),
            "visit_id": [visits[n] for n in confirmed_indices],
            "result": [bool(rng.random() < (probabilities[n] or 0.5)) for n in confirmed_indices],
        }
        test = next(iter(self.disease.outcome_tests), "")
        outcome_fields: dict[str, Any] = {
            "status": "confirmed",
            "date": created_at.date(),
            "test": test,
        }
        insert_rows(Outcome, outcome_columns, number=1, **outcome_fields, **creation_fields)
        entries = {
            "patient": [patients[n] for n in confirmed_indices],
            "subject": outcome_columns["visit_id"],
        }
        laboratory = User.objects.get_or_create(username="laboratory", role="doctor")[0]
        insert_rows(
            AuditEntry, entries, at=created_at, user_id=laboratory.id, action="outcome.recorded"
        )
