from django.urls import path

from assessments.screening.api import views

urlpatterns = [
    path("screenings", views.ScreeningListView.as_view(), name="screenings"),
    path("screenings/<uuid:id>", views.ScreeningDetailView.as_view(), name="screening"),
]
