from datetime import timedelta

import pytest
import time_machine
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from assessments.clinic.selectors.worklist import WorklistFilters, list_pending_assessments
from assessments.clinic.services import worklist as worklist_services
from assessments.clinic.services.visits import correct_visit, record_outcome
from assessments.clinic.services.worklist import (
    close_resolved_assessments,
    reopen_withdrawn_assessments,
)
from assessments.inputs import AssessmentInput
from assessments.models import Assessment
from diagnosis_site.accounts.models import Role, User
from patients.models import Outcome, Visit
from patients.models.imports import Import, MatchedRow, MatchKind
from patients.services.visits import OutcomeInput
from tests.support.patients import BASELINE_ANSWERS


def list_worklist_rows(disease=None, after_id=None):
    user = User(role=Role.DOCTOR)
    return list_pending_assessments(
        user=user, filters=WorklistFilters(disease), after_id=after_id, limit=50
    )


def list_pending_numbers(disease=None, after_id=None):
    return [row.visit.patient.record_number for row in list_worklist_rows(disease, after_id)]


def list_pending_ids():
    return [assessment.id for assessment in list_worklist_rows()]


def test_worklist_orders_by_due_date_then_urgency_and_excludes_low_risk_and_anonymous(
    make_assessment,
):
    make_assessment("no band", cough=None)
    make_assessment("high", hiv=True)
    make_assessment("low", "diabetes")
    make_assessment("urgent", danger_signs=True)
    make_assessment("intermediate", "heart", acute_chest_pain=None)
    make_assessment("higher", hiv=True, weight_loss=True, night_sweats=True)
    make_assessment("sputum", sputum_test_positive=True)
    make_assessment("", danger_signs=True)
    assert list_pending_numbers() == [
        "urgent",
        "sputum",
        "intermediate",  # its advice is due today
        "higher",
        "high",
        "no band",
    ]
    assert list_pending_numbers("heart") == ["intermediate"]


def test_worklist_with_tied_urgency_and_resolved_cursor_skips_no_row(make_assessment, doctor):
    first, second, *_ = (make_assessment(number, hiv=True) for number in "ABCD")
    make_assessment("E", cough=None)
    assert list_pending_numbers(after_id=first.id) == ["B", "C", "D", "E"]
    record_outcome(user=doctor, visit_id=second.visit_id, finding=OutcomeInput(result=True))
    assert list_pending_numbers(after_id=second.id) == ["C", "D", "E"]
    assert list_pending_numbers() == ["A", "C", "D", "E"]


def test_worklist_after_correction_uses_latest_result(make_assessment, doctor):
    visit = make_assessment("A", "diabetes", fasting_glucose=140).visit_id
    for revises, (glucose, expected) in enumerate(
        [(150, ["A"]), (None, []), (400, ["A"])], start=1
    ):
        assessment_input = AssessmentInput(
            BASELINE_ANSWERS["diabetes"] | {"fasting_glucose": glucose}
        )
        correct_visit(
            user=doctor, visit_id=visit, assessment_input=assessment_input, revises=revises
        )
        assert list_pending_numbers() == expected


@pytest.mark.slow
def test_worklist_with_imported_outcome_omits_row_only_while_committed(
    make_assessment, admin, make_import
):
    assessment, upload = make_assessment("A", hiv=True), make_import("committing")
    Outcome.objects.create(visit=assessment.visit, result=True, origin=upload, created_by=admin)
    for status, expected in [("committing", ["A"]), ("committed", []), ("withdrawn", ["A"])]:
        upload.status = status
        upload.save()
        with CaptureQueriesContext(connection) as queries:
            assert list_pending_numbers() == expected
        assert not [query for query in queries if query["sql"].startswith("UPDATE")]
        reopen_withdrawn_assessments()
        close_resolved_assessments()
        assert list_pending_numbers() == expected
        assessment.refresh_from_db()
        assert assessment.is_closed == (status == "committed")


def list_open_ids():
    open_assessments = Assessment.objects.filter(is_closed=False).order_by("id")
    return list(open_assessments.values_list("id", flat=True))


def import_later_outcome(assessment, user, file_import):
    """Store a visit with an outcome, after that of `assessment`, as `file_import` would."""
    visit = assessment.visit
    later_visit = Visit.objects.create(
        disease=visit.disease, patient=visit.patient, date=visit.date, origin=file_import
    )
    return Outcome.objects.create(
        visit=later_visit, result=True, origin=file_import, created_by=user
    )


def test_close_resolved_with_later_imported_outcome_closes_until_withdrawal(
    make_assessment, admin, make_import
):
    resolved, pending = (make_assessment(number, hiv=True) for number in "AB")
    file_import = make_import("committed")
    import_later_outcome(resolved, admin, file_import)
    close_resolved_assessments()
    assert list_open_ids() == list_pending_ids() == [pending.id]
    Import.objects.update(status="withdrawn")
    assert list_pending_ids() == [resolved.id, pending.id]
    reopen_withdrawn_assessments()
    close_resolved_assessments()
    assert list_open_ids() == list_pending_ids() == [resolved.id, pending.id]


def test_close_resolved_with_outcome_of_linked_visit_keeps_row_open(
    make_assessment, admin, make_import
):
    assessment = make_assessment("A", hiv=True)
    visit = import_later_outcome(assessment, admin, make_import("committed")).visit
    link = {"kind": MatchKind.LINK, "answers": {}, "unapplied_fields": []}
    MatchedRow.objects.create(origin=make_import("committed"), visit=visit, **link)
    close_resolved_assessments()
    assert (list_open_ids(), list_pending_ids()) == ([assessment.id], [])


def test_close_resolved_since_checks_changed_patients_and_a_sample_of_the_others(
    make_assessment, admin, make_import, monkeypatch
):
    since = timezone.now() - timedelta(hours=1)
    with time_machine.travel(since - timedelta(hours=1)):
        unchanged, imported, entered, _ = (make_assessment(number, hiv=True) for number in "ABCD")
        import_later_outcome(unchanged, admin, make_import("committed"))
        late_import = make_import("committing")
        import_later_outcome(imported, admin, late_import)
    Import.objects.filter(id=late_import.id).update(status="committed", changed_at=timezone.now())
    import_later_outcome(entered, admin, None)
    replacement, _ = (make_assessment(number, hiv=True) for number in ("D", ""))
    with monkeypatch.context() as patch:
        patch.setattr(worklist_services, "RECHECK_SAMPLE_SIZE", 0)
        close_resolved_assessments(since)
    assert list_open_ids() == [unchanged.id, replacement.id]
    assert list_pending_ids() == [replacement.id]
    close_resolved_assessments(since)
    assert list_open_ids() == [replacement.id]


def record_positive_outcome(user, assessment, **details):
    record_outcome(
        user=user, visit_id=assessment.visit_id, finding=OutcomeInput(result=True, **details)
    )


def test_worklist_repeated_visits_lists_latest_per_disease(make_assessment, doctor):
    make_assessment("A", hiv=True)
    latest = make_assessment("A", hiv=True)
    other_disease = make_assessment("A", "diabetes", age=60, fasting_glucose=140)
    assert set(list_pending_ids()) == {latest.id, other_disease.id}
    record_positive_outcome(doctor, latest)
    assert list_pending_ids() == [other_disease.id]


def test_worklist_later_result_without_band_keeps_urgent_result(make_assessment):
    urgent = make_assessment("A", danger_signs=True)
    assert make_assessment("A", cough=None).result["band"] is None
    assert list_pending_ids() == [urgent.id]


def test_worklist_later_lower_band_keeps_higher_result(make_assessment, doctor):
    high = make_assessment("A", sputum_test_positive=True)
    later = make_assessment("A", hiv=None)
    assert (high.result["band"], later.result["band"]) == ("high", "intermediate")
    close_resolved_assessments()
    assert list_pending_ids() == [high.id]
    record_positive_outcome(doctor, high)
    assert list_pending_ids() == [later.id]


def test_worklist_outcome_on_older_visit_keeps_later_urgent_result(make_assessment, doctor):
    older, urgent = make_assessment("A", hiv=True), make_assessment("A", danger_signs=True)
    record_positive_outcome(doctor, older, date=urgent.visit.date)
    close_resolved_assessments()
    assert list_pending_ids() == [urgent.id]


def test_worklist_outcome_on_older_visit_resolves_visits_up_to_its_test_date(
    make_assessment, doctor
):
    with time_machine.travel(timezone.now() - timedelta(days=20)):
        older = make_assessment("A", hiv=True)
    newer = make_assessment("A", hiv=True)
    record_positive_outcome(doctor, older, date=older.visit.date)
    assert list_pending_ids() == [newer.id]
    record_positive_outcome(doctor, older, date=newer.visit.date)
    assert list_pending_ids() == []
    after_outcome = make_assessment("A", hiv=True)
    assert list_pending_ids() == [after_outcome.id]


def test_worklist_outcome_moved_to_another_patient_restores_row(make_assessment, doctor):
    own, misfiled = make_assessment("A", hiv=True), make_assessment("A", hiv=True)
    record_positive_outcome(doctor, misfiled)
    assessment_input = AssessmentInput(misfiled.revision.answers, "B")
    correct_visit(
        user=doctor, visit_id=misfiled.visit_id, assessment_input=assessment_input, revises=1
    )
    assert list_pending_ids() == [own.id]
