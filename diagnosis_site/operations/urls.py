from django.urls import path

from diagnosis_site.operations import views

urlpatterns = [
    path("healthz", views.check_liveness, name="healthz"),
    path("readyz", views.check_readiness, name="readyz"),
    path("metrics", views.export_metrics, name="metrics"),
    path("status", views.show_status, name="status"),
]
