from django.urls import path

from patients.imports import kept_column_views, views

urlpatterns = [
    path("imports", views.show_import_list, name="imports"),
    path("imports/synthetic", views.submit_synthetic_import, name="import-synthetic"),
    path("imports/<uuid:id>", views.show_import, name="import"),
    path("imports/<uuid:id>/mapping", views.edit_mapping, name="import-mapping"),
    path("imports/<uuid:id>/fields", kept_column_views.review_proposals, name="import-fields"),
    path("imports/<uuid:id>/problems.csv", views.download_problems, name="import-problems"),
    path("imports/<uuid:id>/commit", views.submit_commit, name="import-commit"),
    path("imports/<uuid:id>/abandon", views.submit_abandonment, name="import-abandon"),
    path("imports/<uuid:id>/withdraw", views.confirm_withdrawal, name="import-withdraw"),
    path("imports/<uuid:id>/purge", views.confirm_purge, name="import-purge"),
    path("imports/<uuid:id>/changes/<slug:kind>", views.review_changes, name="import-changes"),
    path("records/<disease:disease>/template.csv", views.download_template, name="import-template"),
    path(
        "records/<disease:disease>/dictionary.csv",
        views.download_dictionary,
        name="import-dictionary",
    ),
    path("records/<disease:disease>/export.csv", views.download_export, name="records-export"),
]
