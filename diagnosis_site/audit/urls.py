from django.urls import path

from diagnosis_site.audit import views

urlpatterns = [
    path("audit", views.list_entries, name="audit"),
    path("audit/export", views.export_entries, name="audit-export"),
]
