from django.urls import path

from diagnosis_site.api import views

urlpatterns = [
    path("api/schema", views.serve_schema, name="api-schema"),
    path("api/docs", views.show_api_reference, name="api-docs"),
]
