"""A download of the records CSV in each patient's audit trail."""

from assessments.clinic.services.patients import erase_patient
from assessments.clinic.services.visits import correct_visit
from assessments.inputs import AssessmentInput
from diagnosis_site.audit.models import AuditEntry
from diagnosis_site.audit.selectors import AuditSearch
from diseases import get_disease
from patients import export
from patients.audit_scope import get_audit_scope
from patients.models import Visit
from patients.services.patients import merge_patients
from tests.support.patients import BASELINE_ANSWERS


def download_numbers(user):
    _, rows = export.export_visits(user=user, disease=get_disease("tb"), source="hospital")
    return [row[0] for row in rows]


def test_export_audit_scope_contains_only_exported_patients(
    make_assessment, admin, make_import, monkeypatch
):
    monkeypatch.setattr(export, "ROWS_PER_QUERY", 2)
    visits = {number: make_assessment(number).visit for number in ("A", "moved", "withdrawn", "B")}
    visits["heart"] = make_assessment("heart", "heart").visit
    Visit.objects.filter(id=visits["withdrawn"].id).update(origin=make_import("withdrawn"))

    assert download_numbers(admin) == ["A", "moved", "B"]
    visits["later"] = make_assessment("later").visit
    correct_visit(
        user=admin,
        visit_id=visits["moved"].id,
        assessment_input=AssessmentInput(BASELINE_ANSWERS["tb"], "A"),
        revises=1,
    )

    export_id = AuditEntry.objects.get(action="records.exported").subject
    in_scope = [n for n, v in visits.items() if get_audit_scope(v.patient_id)[1] == [export_id]]
    assert in_scope == ["A", "moved", "B"]


def test_audit_scope_after_merge_includes_duplicate(make_assessment, admin):
    kept_id, duplicate_id = (make_assessment(number).visit.patient_id for number in "AB")
    merge_patients(user=admin, keep_id=kept_id, duplicate_id=duplicate_id)
    assert (
        get_audit_scope(kept_id)[0] == get_audit_scope(duplicate_id)[0] == [kept_id, duplicate_id]
    )


def test_download_after_erasure_stays_in_patient_trail(make_assessment, admin):
    patient_id = make_assessment("A").visit.patient_id
    download_numbers(admin)
    erase_patient(user=admin, patient_id=patient_id)
    assert AuditEntry.objects.filter(patient=patient_id, action="records.exported").count() == 1


def test_audit_search_by_patient_lists_download_and_duplicate(make_assessment, admin):
    kept_id, duplicate_id = (make_assessment(number).visit.patient_id for number in "AB")
    merge_patients(user=admin, keep_id=kept_id, duplicate_id=duplicate_id)
    download_numbers(admin)
    entries, _ = AuditSearch(patient=kept_id).get_page(50)
    actions = [entry.action for entry in entries]
    assert (actions.count("records.exported"), actions.count("assessment.created")) == (1, 2)
