"""Finding the clinic of an id, whatever its table."""

from typing import Any
from uuid import UUID

from django.apps import apps
from django.db.models import UUIDField

from diagnosis_site.clinics.access.managers import is_scoped, is_shared
from diagnosis_site.clinics.access.scopes import get_clinic, get_scope
from diagnosis_site.clinics.models import Clinic


def list_scoped_models() -> list[Any]:
    """Return the models whose default manager applies the scope."""
    return list(filter(is_scoped, apps.get_models()))


def list_clinics_showing(row_id: UUID) -> list[Clinic]:
    """Return the selected clinics in which the row `row_id` is visible, its owner first."""
    for model in list_scoped_models():
        if isinstance(model._meta.pk, UUIDField):
            rows = model._default_manager.filter(pk=row_id)
            for clinic_id in rows.values_list(model.clinic_path, flat=True):
                scope = get_scope()
                owner = get_clinic(clinic_id)
                siblings = scope.narrow_to(owner).visible_clinics if is_shared(model) else ()
                return [c for c in (owner, *siblings) if c in scope.selected_clinics]
    return []
