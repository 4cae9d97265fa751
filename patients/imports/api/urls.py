from django.urls import path

from patients.imports.api import views

urlpatterns = [
    path("imports", views.ImportListView.as_view(), name="imports"),
    path("imports/<uuid:id>", views.ImportDetailView.as_view(), name="import"),
    path("imports/<uuid:id>/fields", views.ImportFieldsView.as_view(), name="import-fields"),
    path("imports/<uuid:id>/commit", views.ImportCommitView.as_view(), name="import-commit"),
    path(
        "imports/<uuid:id>/withdraw", views.ImportWithdrawalView.as_view(), name="import-withdraw"
    ),
    path("imports/<uuid:id>/purge", views.ImportPurgeView.as_view(), name="import-purge"),
    path("imports/<uuid:id>/changes", views.ImportChangeListView.as_view(), name="import-changes"),
    path("imports/<uuid:id>/problems", views.ImportProblemsView.as_view(), name="import-problems"),
]
