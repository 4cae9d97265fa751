from django.urls import path

from assessments.file_scoring import views

urlpatterns = [
    path("score", views.upload_file, name="score-file"),
    path("score/<uuid:id>", views.show_scored_file, name="scored-file"),
    path("score/<uuid:id>/results.csv", views.download_results, name="scored-results"),
]
