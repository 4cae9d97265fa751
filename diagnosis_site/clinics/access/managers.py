"""The managers that restrict every query of patient data to the active scope.

A model joins by naming its `clinic_path`, and taking `objects` from a `ClinicScopedQuerySet`.
Related managers inherit the restriction. Forward relations and cascading deletes do not, since
they start from a row that was in scope.
"""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any, ClassVar, Self

from django.db import models
from django.db.models.lookups import In

from diagnosis_site.clinics.access.scopes import get_active_scope, get_current_clinic_id
from diagnosis_site.clinics.models import Clinic
from diagnosis_site.db.expressions import Unindexed


def is_shared(model: type[models.Model]) -> bool:
    """Return whether the other clinics of a numbering group see the rows of `model`.

    They do unless it sets `is_shared_in_group` to False.
    """
    return getattr(model, "is_shared_in_group", True)


class ClinicScopedQuerySet[M: models.Model](models.QuerySet[M]):
    def filter_selected_clinics(self) -> Self:
        """Exclude the rows that are visible only through shared numbering, as queues must.

        Unlike the manager's own filter, this one lets SQLite use an index of the clinic.
        """
        scope = get_active_scope()
        return self.filter_clinics(scope.selected_clinics) if scope and scope.is_narrowed else self

    def filter_clinics(self, clinics: Collection[Clinic]) -> Self:
        """Keep the rows that belong to one of `clinics`."""
        path = self.model.clinic_path  # type: ignore[attr-defined]
        return self.filter(**{f"{path}__in": [clinic.id for clinic in clinics]})

    def build_scope_filter(self, clinics: Collection[Clinic]) -> In:
        """Return the condition that a row is visible in one of `clinics`."""
        path = self.model.clinic_path  # type: ignore[attr-defined]
        column = Unindexed(path, output_field=models.SmallIntegerField())
        return In(column, [clinic.id for clinic in clinics])

    if not TYPE_CHECKING:  # django-stubs recognizes only Django's own `as_manager`

        @classmethod
        def as_manager(cls) -> models.Manager:
            manager = super().as_manager()
            # Django has just created this class. django-stubs could not resolve a subclass of it.
            manager_class = type(manager)
            manager_class.get_queryset = _get_scoped_queryset
            manager_class.none = _get_empty_queryset
            return manager


def is_scoped(model: type[models.Model]) -> bool:
    """Return whether the default manager of `model` applies the scope."""
    return type(model._default_manager).get_queryset is _get_scoped_queryset


def _get_scoped_queryset(self: Any) -> Any:
    rows: Any = models.Manager.get_queryset(self)
    scope = get_active_scope()
    if scope and scope.is_narrowed:
        clinics = scope.visible_clinics if is_shared(self.model) else scope.selected_clinics
        return rows.filter(rows.build_scope_filter(clinics))
    return rows


def get_scope_key() -> tuple[tuple[int, ...], ...] | None:
    """Return a value that determines the filters of the scoped managers, to key a cache of SQL."""
    scope = get_active_scope()
    if not (scope and scope.is_narrowed):
        return None
    clinic_sets = (scope.visible_clinics, scope.selected_clinics)
    return tuple(tuple(clinic.id for clinic in clinics) for clinics in clinic_sets)


def _get_empty_queryset(self: Any) -> Any:
    """Implement `none()` without a scope, so that a module may call it on import."""
    return models.Manager.get_queryset(self).none()


class ClinicOwnedModel(models.Model):
    """Base of a table with its own clinic column, which defaults to the current clinic."""

    clinic_path: ClassVar[str] = "clinic"

    clinic = models.ForeignKey(
        Clinic, models.PROTECT, default=get_current_clinic_id, related_name="+", db_index=False
    )

    class Meta:
        abstract = True
