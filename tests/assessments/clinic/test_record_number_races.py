"""Simultaneous uses of one record number. PostgreSQL would log a database error with the row."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from django.db import DatabaseError, connection

from assessments.inputs import AssessmentInput
from assessments.services import create_assessment
from diagnosis_site.audit.models import AuditEntry
from diagnosis_site.exceptions import ConflictError
from diseases import get_disease
from patients.models import Patient, Visit
from patients.services.patients import add_patient, edit_patient
from tests.support.patients import BASELINE_ANSWERS

pytestmark = pytest.mark.usefixtures("transactional_db")


def run_operations_concurrently(operations):
    """Run `operations` concurrently, and return the results of those without a conflict.

    A `ConflictError` is expected, but no operation may fail a query.
    """
    barrier, database_errors = threading.Barrier(len(operations)), []

    def record_errors(execute, *arguments):
        try:
            return execute(*arguments)
        except DatabaseError as error:
            database_errors.append(error)
            raise

    def run_operation(operation):
        try:
            connection.ensure_connection()
            barrier.wait(30)
            with connection.execute_wrapper(record_errors):
                return operation()
        except ConflictError:
            return None
        finally:
            connection.close()

    with ThreadPoolExecutor(len(operations)) as pool:
        results = list(filter(None, pool.map(run_operation, operations)))
    assert database_errors == []
    return results


def build_assessment_call(user, submission=None, **changes):
    assessment_input = AssessmentInput(BASELINE_ANSWERS["tb"] | changes, "A1")
    return partial(
        create_assessment,
        user=user,
        disease=get_disease("tb"),
        assessment_input=assessment_input,
        submission=submission,
    )


def test_assess_new_number_concurrently_audits_one_creation(doctor):
    assert len(run_operations_concurrently([build_assessment_call(doctor)] * 4)) == 4
    assert AuditEntry.objects.filter(action="patient.created").count() == 1


def test_assess_conflicting_demographics_concurrently_stores_one_assessment(doctor):
    assert (
        len(
            run_operations_concurrently(
                [build_assessment_call(doctor, age=age) for age in (20, 40, 60, 80)]
            )
        )
        == 1
    )
    assert Visit.objects.count() == 1


def test_assess_one_submission_concurrently_stores_one(doctor):
    results = run_operations_concurrently([build_assessment_call(doctor, "nonce")] * 4)
    assert [result["id"] for result in results] == [results[0]["id"]] * 4
    assert Visit.objects.count() == 1


def test_concurrent_create_and_renumber_assign_record_number_once(doctor):
    others = [add_patient(user=doctor, record_number=number) for number in ("B", "C")]
    adds = [partial(add_patient, user=doctor, record_number="A1", name=name) for name in "XY"]
    edits = [
        partial(edit_patient, user=doctor, patient_id=other.id, changes={"record_number": "A1"})
        for other in others
    ]
    assert run_operations_concurrently(adds + edits) == [Patient.objects.get(record_number="A1")]
