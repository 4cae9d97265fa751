"""Read queries of validations."""

from uuid import UUID

from django.db.models import F, QuerySet
from django.shortcuts import get_object_or_404

from diagnosis_site.accounts.models import User
from models_registry.clinic_selection import filter_viewable
from models_registry.models import Validation


def list_visible_validations(user: User) -> QuerySet[Validation]:
    """Return the validations of `user`'s clinics, with `verdict` but not `report` or `charts`."""
    validations = filter_viewable(Validation.objects.all()).select_related(
        "job", "version", "created_by"
    )
    return validations.annotate(verdict=F("report__verdict")).defer(
        "report", "charts", "version__content", "version__reference", "version__profile"
    )


def get_validation_or_404(user: User, validation_id: UUID) -> Validation:
    return get_object_or_404(list_visible_validations(user), id=validation_id)
