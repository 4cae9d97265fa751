from django.urls import path

from models_registry.api import publication, sharing, validations, views

urlpatterns = [
    path("methods", views.MethodListView.as_view(), name="methods"),
    path("training-runs", views.TrainingRunListView.as_view(), name="training-runs"),
    path("training-runs/<uuid:id>", views.TrainingRunDetailView.as_view(), name="training-run"),
    path(
        "training-runs/<uuid:id>/cancel",
        views.TrainingRunCancelView.as_view(),
        name="training-cancel",
    ),
    path(
        "training-runs/<uuid:id>/repeat",
        views.TrainingRunRepeatView.as_view(),
        name="training-repeat",
    ),
    path("validations", validations.ValidationListView.as_view(), name="validations"),
    path("validations/<uuid:id>", validations.ValidationDetailView.as_view(), name="validation"),
    path("recalibrations", views.RecalibrationCreateView.as_view(), name="recalibrations"),
    path("models", views.ModelListView.as_view(), name="models"),
    path("models/<uuid:id>", views.ModelDetailView.as_view(), name="model"),
    path("models/<uuid:id>/report", views.ModelReportView.as_view(), name="model-report"),
    path("models/<uuid:id>/export", sharing.ModelExportView.as_view(), name="model-export"),
    path("models/<uuid:id>/label", views.ModelLabelView.as_view(), name="model-label"),
    path("models/<uuid:id>/activate", views.ModelActivateView.as_view(), name="model-activate"),
    path("models/<uuid:id>/rollback", views.ModelRollbackView.as_view(), name="model-rollback"),
    path("models/<uuid:id>/refit", views.ModelRefitView.as_view(), name="model-refit"),
    path(
        "models/<uuid:id>/publication",
        publication.PublicationView.as_view(),
        name="model-publication",
    ),
    path(
        "models/<uuid:id>/publication/bundle",
        publication.PublicationBundleView.as_view(),
        name="model-publication-bundle",
    ),
    path(
        "models/<uuid:id>/publication/predictions",
        publication.HeldOutPredictionsView.as_view(),
        name="model-predictions",
    ),
    path("activations", views.ActivationListView.as_view(), name="activations"),
    path("policies/<disease:disease>", views.PolicyDetailView.as_view(), name="policy"),
    path("schedules/<disease:disease>", views.ScheduleDetailView.as_view(), name="schedule"),
]
