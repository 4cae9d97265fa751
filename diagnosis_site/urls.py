from django.urls import include, path

from diagnosis_site.accounts.views.language import choose_language

api_patterns = [
    path("", include("assessments.api.urls")),
    path("", include("assessments.clinic.api.urls")),
    path("", include("assessments.screening.api.urls")),
    path("", include("assessments.clinic_settings.api.urls")),
    path("", include("models_registry.api.urls")),
    path("", include("patients.custom_fields.api.urls")),
    path("", include("patients.imports.api.urls")),
    path("", include("diagnosis_site.api.audit.urls")),
]
urlpatterns = [
    path("api/v1/", include((api_patterns, "api"))),
    path("", include("assessments.urls")),
    path("", include("assessments.clinic.urls")),
    path("", include("assessments.screening.urls")),
    path("", include("assessments.clinic_settings.urls")),
    path("", include("assessments.file_scoring.urls")),
    path("", include("assessments.monitoring.urls")),
    path("", include("assessments.integrations.urls")),
    path("", include("models_registry.urls")),
    path("", include("patients.custom_fields.urls")),
    path("", include("patients.imports.urls")),
    path("", include("diagnosis_site.accounts.urls")),
    path("language", choose_language, name="language"),
    path("", include("diagnosis_site.api.urls")),
    path("", include("diagnosis_site.audit.urls")),
    path("", include("diagnosis_site.operations.urls")),
]
handler400 = "diagnosis_site.views.handle_bad_request"
handler403 = "diagnosis_site.views.handle_forbidden"
handler404 = "diagnosis_site.views.handle_not_found"
handler500 = "diagnosis_site.views.handle_server_error"
