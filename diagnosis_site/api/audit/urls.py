from django.urls import path

from diagnosis_site.api.audit import views

urlpatterns = [path("audit", views.AuditEntryListView.as_view(), name="audit")]
