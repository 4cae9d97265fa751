"""Migration operations that give a table's existing rows to the first clinic."""

from collections.abc import Callable
from typing import Any

from django.db import migrations, models
from django.db.migrations.operations.base import Operation

from diagnosis_site.clinics.access import get_current_clinic_id
from diagnosis_site.clinics.models import FIRST_CLINIC_ID


def add_backfilled_field(
    model_name: str, name: str, build_field: Callable[..., Any], default: Callable[[], int]
) -> Operation:
    """Add a field that is `FIRST_CLINIC_ID` in existing rows, and `default()` in new ones."""
    return migrations.SeparateDatabaseAndState(
        database_operations=[
            migrations.AddField(
                model_name, name, build_field(default=FIRST_CLINIC_ID), preserve_default=False
            )
        ],
        state_operations=[
            migrations.AddField(model_name, name, build_field(default=default)),
        ],
    )


def add_clinic_field(model_name: str) -> Operation:
    """Add the `clinic` field of `ClinicOwnedModel` to `model_name`."""

    def build_field(default: Any) -> Any:
        return models.ForeignKey(
            "clinics.clinic", models.PROTECT, default=default, related_name="+", db_index=False
        )

    return add_backfilled_field(model_name, "clinic", build_field, get_current_clinic_id)
