from django.urls import path

from patients.custom_fields.api import views

urlpatterns = [
    path("diseases/<str:key>/fields", views.CustomFieldListView.as_view(), name="fields"),
    path(
        "diseases/<str:key>/fields/<str:name>", views.CustomFieldDetailView.as_view(), name="field"
    ),
]
