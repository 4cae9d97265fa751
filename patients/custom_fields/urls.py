from django.urls import path

from patients.custom_fields import views

urlpatterns = [
    path("fields", views.list_fields, name="custom-fields"),
    path("fields/<disease:disease>/new", views.add_field, name="add-field"),
    path("fields/<uuid:id>", views.relabel_field, name="relabel-field"),
    path("fields/<uuid:id>/retire", views.set_field_retired, {"is_retired": True}, "retire-field"),
    path(
        "fields/<uuid:id>/reinstate",
        views.set_field_retired,
        {"is_retired": False},
        "reinstate-field",
    ),
]
