"""Inventory entries of the model registry."""

from diagnosis_site.inventory import PatientDataStore, Store, register_store
from models_registry.services.erasure import erase_training_data, export_dataset_membership

register_store(
    PatientDataStore(
        name="Training data",
        tables=(
            "models_registry.Dataset",
            "models_registry.Fit",
            "models_registry.ModelVersion",
            "models_registry.Publication",
        ),
        retention="Until the patient is erased; a run's fits, until its report is written",
        export=export_dataset_membership,
        erase=erase_training_data,
    )
)
register_store(
    Store(
        name="Model registry",
        tables=tuple(
            f"models_registry.{name}"
            for name in (
                "TrainingRun",
                "Report",
                "Activation",
                "SitePolicy",
                "Schedule",
                "Validation",
            )
        ),
    )
)
