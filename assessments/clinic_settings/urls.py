from django.urls import path

from assessments.clinic_settings import views

urlpatterns = [
    path("settings", views.edit_settings, name="clinic-settings"),
    path("settings/confirm", views.confirm_step, name="setup-confirm"),
    path("clinics", views.list_clinics, name="clinics"),
    path("clinics/new", views.add_clinic, name="clinic-new"),
]
