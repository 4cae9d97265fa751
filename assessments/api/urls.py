from django.urls import path

from assessments.api import views

urlpatterns = [
    path("assessments", views.AssessmentListView.as_view(), name="assessments"),
    path("assessments/batch", views.AssessmentBatchView.as_view(), name="batch"),
    path("assessments/<uuid:id>", views.AssessmentDetailView.as_view(), name="assessment"),
    path("assessments/<uuid:id>/replay", views.AssessmentReplayView.as_view(), name="replay"),
    path("diseases", views.DiseaseListView.as_view(), name="diseases"),
    path("diseases/<str:key>", views.DiseaseDetailView.as_view(), name="disease"),
]
