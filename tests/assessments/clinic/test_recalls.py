"""Due dates, owners and notes on the recall list."""

from datetime import UTC, datetime, timedelta

import orjson
import pytest
import time_machine
from django.utils import timezone

from assessments.clinic.selectors.worklist import WorklistFilters, list_pending_assessments
from assessments.clinic.services.patients import erase_patient, export_patient
from assessments.clinic.services.recalls import update_recall
from assessments.clinic.services.visits import correct_visit, record_outcome
from assessments.clinic.services.worklist import close_resolved_assessments
from assessments.inputs import AssessmentInput
from assessments.models import RecallNote
from diagnosis_site.audit.models import AuditEntry
from diagnosis_site.clinics.access import use_clinic
from diagnosis_site.exceptions import ConflictError, ServiceError
from patients.services.patients import add_patient, merge_patients
from patients.services.visits import OutcomeInput
from tests.support.users import create_logged_in_client, create_user


def get_date(days_from_today):
    return timezone.localdate() + timedelta(days_from_today)


def list_rows(user, **filters):
    return list_pending_assessments(user=user, filters=WorklistFilters(**filters), limit=50)


def correct_answers(user, assessment, **changes):
    return correct_visit(
        user=user,
        visit_id=assessment.visit_id,
        assessment_input=AssessmentInput(assessment.revision.answers | changes),
        revises=assessment.revision.number,
    )


def postpone_recall(user, assessment, days, **changes):
    changes["due_date"] = get_date(days)
    return update_recall(user=user, assessment_id=assessment.id, changes=changes, note="No reply")


@pytest.fixture
def nurse(db):
    return create_user("nadia", "nurse")


@pytest.fixture
def overdue_assessment(make_assessment):
    with time_machine.travel(timezone.now() - timedelta(days=10)):
        return make_assessment("late", hiv=True)


def test_recall_list_orders_postponed_urgent_row_before_overdue_row(
    make_assessment, overdue_assessment, doctor, nurse
):
    urgent, recent = make_assessment("U", danger_signs=True), make_assessment("R", hiv=True)
    assert (urgent.due_date, recent.due_date, recent.owner) == (get_date(0), get_date(2), doctor)
    postpone_recall(nurse, urgent, 30, owner="nadia")
    assert list_rows(nurse) == [urgent, overdue_assessment, recent]
    assert list_rows(nurse, is_overdue=True) == [overdue_assessment]
    assert list_rows(nurse, owner_id=nurse.id) == [urgent]
    assert AuditEntry.objects.get(action="recall.updated").patient == urgent.visit.patient_id


@pytest.mark.parametrize(("hba1c", "days"), [(6.0, 365), (5.0, 1095)])
def test_rescreen_outlasts_only_a_negative_outcome(make_assessment, doctor, hba1c, days):
    assessment = make_assessment("A", "diabetes", hba1c=hba1c)
    assert assessment.due_date == get_date(days)
    for result in (False, True, False):
        record_outcome(
            user=doctor, visit_id=assessment.visit_id, finding=OutcomeInput(result=result)
        )
        close_resolved_assessments()
        assert list_rows(doctor) == ([] if result else [assessment])
    repeat = make_assessment("A", "diabetes", hba1c=hba1c)
    assert list_rows(doctor) == [repeat]


def test_later_low_rescreen_does_not_hide_high_result(make_assessment, doctor):
    high = make_assessment("A", "diabetes", fasting_glucose=140)
    make_assessment("A", "diabetes", hba1c=5.0)
    close_resolved_assessments()
    assert list_rows(doctor) == [high]


def test_replaced_row_returns_if_its_replacement_is_corrected_to_low(make_assessment, doctor):
    first, second = (make_assessment("A", "diabetes", fasting_glucose=140) for _ in range(2))
    close_resolved_assessments()
    first.refresh_from_db()
    assert (first.is_closed, list_rows(doctor)) == (True, [second])
    correct_answers(doctor, second, fasting_glucose=None)
    assert list_rows(doctor) == [first]


def test_correction_keeps_owner_and_keeps_due_date_unless_advice_changes(
    overdue_assessment, doctor, nurse
):
    postpone_recall(doctor, overdue_assessment, 9, owner="nadia")
    corrected = correct_answers(doctor, overdue_assessment, weight=70)
    assert (corrected.due_date, corrected.owner) == (get_date(9), nurse)
    urgent = correct_answers(doctor, corrected, danger_signs=True)
    assert (urgent.due_date, urgent.owner) == (get_date(0), nurse)
    with pytest.raises(ConflictError):
        postpone_recall(nurse, corrected, 20)


def test_update_recall_with_invalid_change_stores_nothing(
    overdue_assessment, doctor, second_clinic
):
    create_user("elsewhere", "doctor").clinics.set([second_clinic])
    create_user("analyst", "analyst").clinics.set([overdue_assessment.clinic_id])
    for changes, note, expected in [
        ({"due_date": get_date(3)}, " ", ("note", "required")),
        ({"due_date": get_date(-1)}, "x", ("due_date", "out_of_range")),
        ({"owner": "elsewhere"}, "", ("owner", "unknown_owner")),
        ({"owner": "analyst"}, "", ("owner", "unknown_owner")),
        ({}, "a\0b", ("note", "invalid")),
    ]:
        with use_clinic(overdue_assessment.clinic_id), pytest.raises(ServiceError) as raised:
            update_recall(
                user=doctor, assessment_id=overdue_assessment.id, changes=changes, note=note
            )
        assert [(error.field, error.code) for error in raised.value.errors] == [expected]
    assert not RecallNote.objects.exists()


def test_overdue_follows_the_date_of_the_clinic(make_assessment, doctor, first_clinic):
    first_clinic.time_zone = "Pacific/Auckland"
    first_clinic.save()
    with time_machine.travel(datetime(2026, 6, 1, 1, tzinfo=UTC)), use_clinic(first_clinic.id):
        urgent = make_assessment("A", danger_signs=True)
    for hour, expected in [(11, []), (13, [urgent])]:
        with time_machine.travel(datetime(2026, 6, 1, hour, tzinfo=UTC)):
            page = create_logged_in_client(doctor).get("/worklist?overdue=1").context["page"]
        assert page.rows == expected


def test_pages_let_nurse_call_and_postpone_without_probability(make_assessment, nurse, doctor):
    add_patient(user=nurse, record_number="A", phone="+256 772 123456")
    with time_machine.travel(timezone.now() - timedelta(days=10)):
        assessment = make_assessment("A", hiv=True)
    client, url = create_logged_in_client(nurse), f"/assessments/{assessment.id}/recall"
    assert client.get("/").context["overdue_count"] == 1
    response = create_logged_in_client(doctor).get("/worklist")
    probability = response.context["rows"][0].presenter.probability
    assert probability in response.text
    for path in ("/worklist", url):
        text = client.get(path).text
        assert 'href="tel:+256772123456"' in text
        assert probability not in text
    initial = {"initial-due_date": assessment.due_date, "initial-owner": doctor.username}
    data = {"due_date": get_date(3), "owner": "nadia", "note": "<b>Away</b>", **initial}
    assert client.post(f"{url}?mine=1", data).url == "/worklist?mine=1"
    assert "&lt;b&gt;Away" in client.get("/worklist?mine=1").text
    assert client.get("/").context["overdue_count"] == 0


def test_api_worklist_skips_no_row_while_rows_are_postponed(make_assessment, create_api_client):
    make_assessment("U", danger_signs=True)
    for number in "AB":
        make_assessment(number, hiv=True)
    client, url, numbers = create_api_client("nurse"), "/api/v1/worklist?limit=1", []
    while url and len(numbers) < 7:
        page = client.get(url).json()
        [row], url = page["results"], page["next"]
        numbers.append(row["patient"]["record_number"])
        changes = {"due_date": str(get_date(40)), "note": "Away", "owner": None}
        updated = client.patch(f"/api/v1/assessments/{row['assessment']}/recall", changes)
        assert updated.json() == row | changes
    assert list(dict.fromkeys(numbers)) == ["U", "A", "B"]
    assert client.get("/api/v1/worklist?overdue=true").json()["results"] == []
    for query in ("cursor=x", "owner=nobody", "overdue=perhaps", "mine=1"):
        assert client.get(f"/api/v1/worklist?{query}").status_code == 400


def test_phone_and_notes_follow_merge_export_and_erasure(make_assessment, admin):
    kept = add_patient(user=admin, record_number="K")
    duplicate = add_patient(user=admin, record_number="D", phone="0772 123456")
    postpone_recall(admin, make_assessment("D", hiv=True), 3)
    merged = merge_patients(user=admin, keep_id=kept.id, duplicate_id=duplicate.id)
    export = orjson.loads(export_patient(user=admin, patient_id=kept.id))
    assert {merged.phone} == {row["phone"] for row in export["patients"]} == {"0772 123456"}
    assert [note["text"] for note in export["recall_notes"]] == ["No reply"]
    erase_patient(user=admin, patient_id=kept.id)
    assert not RecallNote.objects.exists()
