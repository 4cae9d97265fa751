from django.urls import path

from assessments.clinic_settings.api import views

urlpatterns = [
    path("clinics", views.ClinicListView.as_view(), name="clinics"),
    path("clinics/<slug:key>", views.ClinicDetailView.as_view(), name="clinic"),
]
