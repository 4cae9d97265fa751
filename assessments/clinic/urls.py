from django.urls import path

from assessments.clinic.views import patients, visits, worklist

urlpatterns = [
    path("patients", patients.show_patient_list, name="patients"),
    path("patients/new", patients.register_patient, name="patient-add"),
    path("patients/<uuid:id>", patients.show_patient, name="patient"),
    path("patients/<uuid:id>/edit", patients.edit_patient_details, name="patient-edit"),
    path("patients/<uuid:id>/merge", patients.merge_duplicate, name="patient-merge"),
    path("patients/<uuid:id>/export", patients.download_patient_export, name="patient-export"),
    path("patients/<uuid:id>/erase", patients.confirm_erasure, name="patient-erase"),
    path("records/<uuid:id>", visits.show_visit, name="record"),
    path("records/<uuid:id>/correct", visits.edit_visit, name="record-correct"),
    path("records/<uuid:id>/outcome", visits.edit_outcome, name="record-outcome"),
    path("worklist", worklist.show_worklist, name="worklist"),
    path("assessments/<uuid:id>/recall", worklist.edit_recall, name="recall"),
]
