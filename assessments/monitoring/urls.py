from django.urls import path

from assessments.monitoring import views

urlpatterns = [
    path("monitoring", views.show_dashboard, name="monitoring"),
    path("monitoring/progress", views.poll_progress, name="monitoring-progress"),
    path("monitoring/<disease:disease>", views.show_dashboard, name="monitoring-of"),
]
