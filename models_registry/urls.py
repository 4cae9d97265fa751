from django.urls import path

from models_registry.views import publication, sharing, training, validations, versions

urlpatterns = [
    path("training", training.list_runs, name="training-runs"),
    path("training/new", training.create_run, name="training-new"),
    path("training/<uuid:id>", training.show_run, name="training-run"),
    path("training/<uuid:id>/cancel", training.cancel_training_run, name="training-cancel"),
    path("training/<uuid:id>/repeat", training.repeat_training_run, name="training-repeat"),
    path(
        "training/<disease:disease>/recalibrate", training.create_recalibration, name="recalibrate"
    ),
    path("training/<disease:disease>/update", training.create_update, name="update-model"),
    path(
        "training/<disease:disease>/validate", validations.create_validation, name="validation-new"
    ),
    path("validations", validations.list_validations, name="validations"),
    path("validations/<uuid:id>", validations.show_validation, name="validation"),
    path("training/<disease:disease>/schedule", training.edit_schedule, name="schedule"),
    path("training/<disease:disease>/unschedule", training.delete_schedule, name="unschedule"),
    path("models", versions.list_versions, name="models"),
    path("models/import", sharing.upload_package, name="model-import"),
    path("models/<uuid:id>/export", sharing.download_package, name="model-export"),
    path("models/<uuid:id>", versions.show_version, name="model"),
    path("models/<uuid:id>/label", versions.show_label, name="model-label"),
    path("models/<uuid:id>/publication", publication.show_publication, name="model-publication"),
    path(
        "models/<uuid:id>/publication/export",
        publication.download_bundle,
        name="model-publication-bundle",
    ),
    path(
        "models/<uuid:id>/publication/predictions.csv",
        publication.download_predictions,
        name="model-predictions",
    ),
    path("models/<uuid:id>/rollback", versions.roll_back_model, name="model-rollback"),
    path("models/<uuid:id>/refit", versions.refit_model, name="model-refit"),
    path("models/<disease:disease>/history", versions.show_history, name="model-history"),
    path("models/<disease:disease>/policy", versions.edit_policy, name="policy"),
]
