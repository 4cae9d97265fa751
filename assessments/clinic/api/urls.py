from django.urls import path

from assessments.clinic.api import views, worklist

urlpatterns = [
    path("patients", views.PatientListView.as_view(), name="patients"),
    path("patients/search", views.PatientSearchView.as_view(), name="patient-search"),
    path("patients/<uuid:id>", views.PatientDetailView.as_view(), name="patient"),
    path("patients/<uuid:id>/merge", views.PatientMergeView.as_view(), name="patient-merge"),
    path("patients/<uuid:id>/export", views.PatientExportView.as_view(), name="patient-export"),
    path("records", views.VisitListView.as_view(), name="records"),
    path("records/<uuid:id>", views.VisitDetailView.as_view(), name="record"),
    path(
        "records/<uuid:id>/revisions", views.RevisionCreateView.as_view(), name="record-revisions"
    ),
    path("records/<uuid:id>/outcome", views.VisitOutcomeView.as_view(), name="record-outcome"),
    path("outcomes", views.OutcomeListView.as_view(), name="outcomes"),
    path("assessments/<uuid:id>/outcome", views.AssessmentOutcomeView.as_view(), name="outcome"),
    path("worklist", worklist.WorklistView.as_view(), name="worklist"),
    path("assessments/<uuid:id>/recall", worklist.RecallView.as_view(), name="recall"),
]
