"""Patients, visits, revisions and outcomes. Revisions and outcomes are append-only."""

import datetime
from collections.abc import Collection
from typing import Any, Self

from django.conf import settings
from django.db import models
from django.db.models import Exists, OuterRef, Q
from django.db.models.lookups import In
from django.utils import timezone
from django.utils.translation import gettext_lazy, pgettext, pgettext_lazy

from diagnosis_site.clinics.access import (
    ClinicOwnedModel,
    ClinicScopedQuerySet,
    get_current_clinic,
    get_current_numbering_group,
)
from diagnosis_site.clinics.access.scopes import get_active_scope
from diagnosis_site.clinics.models import Clinic
from diagnosis_site.db.expressions import Unindexed
from diagnosis_site.ids import UUIDModel
from diagnosis_site.localization import translate_text
from diseases import get_disease, list_disease_keys
from patients.ages import compute_age
from patients.models.custom_fields import CustomField as CustomField
from patients.models.imports import Import, ImportStatus
from patients.normalization import fold_text
from patients.phones import MAX_PHONE_LENGTH, build_phone_uri


class Source(models.TextChoices):
    HOSPITAL = "hospital", pgettext_lazy("source of a record", "Hospital")
    PUBLIC = "public", pgettext_lazy("source of a record", "Public")
    SYNTHETIC = "synthetic", pgettext_lazy("source of a record", "Synthetic")


class OutcomeStatus(models.TextChoices):
    CONFIRMED = "confirmed", pgettext_lazy("status of an outcome", "Confirmed")
    CLINICAL = "clinical", gettext_lazy("Clinical diagnosis")
    INDETERMINATE = "indeterminate", pgettext_lazy("status of an outcome", "Indeterminate")
    LOST = "lost", gettext_lazy("Lost to follow-up")


DIAGNOSTIC_STATUSES = (OutcomeStatus.CONFIRMED, OutcomeStatus.CLINICAL)


def build_visibility_filter(prefix: str = "") -> Q:
    """Return a filter for rows that were entered directly or by a committed import.

    `prefix` is the lookup path to those rows, such as `visit__`.
    """
    imports = Import._base_manager.filter(status=ImportStatus.COMMITTED).values("id")
    return Q((f"{prefix}origin__isnull", True)) | Q((f"{prefix}origin__in", imports))


def build_disease_filter(disease_key: str, prefix: str = "") -> Q:
    """Return a filter for visits of disease `disease_key`, at lookup path `prefix`.

    It excludes the other diseases, because with an equality test SQLite would use the disease index
    and sort every matching row to return one page.
    """
    return ~Q(
        (f"{prefix}disease__in", [other for other in list_disease_keys() if other != disease_key])
    )


class ImportedQuerySet[M: models.Model](ClinicScopedQuerySet[M]):
    def visible(self) -> Self:
        """Exclude the rows of uncommitted and withdrawn imports."""
        return self.filter(build_visibility_filter())


class VersionedQuerySet[M: models.Model](ImportedQuerySet[M]):
    def current(self) -> Self:
        """Select each visit's latest visible row."""
        rows: ImportedQuerySet[M] = ImportedQuerySet(self.model)
        later_rows = rows.visible().filter(visit=OuterRef("visit"), number__gt=OuterRef("number"))
        return self.visible().filter(~Exists(later_rows))


class PatientQuerySet(ImportedQuerySet["Patient"]):
    def build_scope_filter(self, clinics: Collection[Clinic]) -> In:
        return In(Unindexed("numbering_group"), _list_numbering_groups(clinics))

    def use_group_index(self) -> Self:
        """Repeat the scope's filter in the form that lets SQLite scan `patient_by_group`."""
        scope = get_active_scope()
        if scope and scope.is_narrowed:
            return self.filter(numbering_group__in=_list_numbering_groups(scope.selected_clinics))
        return self

    def filter_current_numbering(self) -> Self:
        """Keep the current clinic's numbering group, in which a record number is unique."""
        return self.filter(self.build_scope_filter([get_current_clinic()]))


def _list_numbering_groups(clinics: Collection[Clinic]) -> list[int]:
    return sorted({clinic.numbering_group for clinic in clinics})


def _build_partial_index(name: str) -> models.Index:
    """Return an index of the rows where field `name` is not null.

    With a full index, SQLite's planner underestimates the number of nulls.
    """
    condition = Q((f"{name}__isnull", False))
    return models.Index(fields=[name], condition=condition, name=f"%(class)s_{name}")


class ImportedModel(UUIDModel):
    """Base of rows that an import can create. `origin` is null for a direct entry."""

    origin = models.ForeignKey(Import, models.PROTECT, null=True, related_name="+", db_index=False)

    class Meta:
        abstract = True
        indexes = [_build_partial_index("origin")]


class Patient(ImportedModel, ClinicOwnedModel):
    """A person with a record number. `clinic` is where they were registered."""

    record_number = models.CharField(max_length=64)
    # A copy of the clinic's, for the unique constraint.
    numbering_group = models.SmallIntegerField(default=get_current_numbering_group)
    name = models.CharField(max_length=200, blank=True, default="", db_default="")
    birth_date = models.DateField(null=True, blank=True)
    phone = models.CharField(max_length=MAX_PHONE_LENGTH, blank=True, default="", db_default="")
    merged_into = models.ForeignKey(
        "self", models.CASCADE, null=True, related_name="merged", db_index=False
    )
    folded_name = models.TextField(blank=True, db_default="")
    version = models.PositiveIntegerField(default=1, db_default=1)  # for optimistic locking

    objects = PatientQuerySet.as_manager()

    class Meta:
        indexes = [
            *ImportedModel.Meta.indexes,
            _build_partial_index("merged_into"),
            models.Index(fields=["numbering_group", "id"], name="patient_by_group"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["record_number", "numbering_group"], name="patient_record_number"
            )
        ]

    def __str__(self) -> str:
        return f"{self.name} ({self.record_number})" if self.name else self.record_number

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.folded_name = fold_text(self.name)
        super().save(*args, **kwargs)

    @property
    def phone_uri(self) -> str | None:
        return build_phone_uri(self.phone)

    def get_age(self, date: datetime.date) -> int | None:
        """Return the age in completed years on `date`, or None without a birth date."""
        return compute_age(self.birth_date, date) if self.birth_date else None


class Visit(ImportedModel, ClinicOwnedModel):
    """One encounter at which one disease was considered. Pages and the API call it a record."""

    disease = models.CharField(max_length=30)
    date = models.DateField(null=True)
    site = models.CharField(max_length=100, blank=True, db_default="")
    source = models.CharField(max_length=10, choices=Source, default=Source.HOSPITAL)
    patient = models.ForeignKey(Patient, models.CASCADE, null=True, related_name="visits")

    objects = ImportedQuerySet["Visit"].as_manager()

    class Meta:
        indexes = [
            *ImportedModel.Meta.indexes,
            models.Index(fields=["disease", "source"], name="visit_disease_source"),
            models.Index(fields=["clinic", "id"], name="visit_by_clinic"),
        ]

    def __str__(self) -> str:
        return f"{self.disease} record {self.id}"


class VersionedModel(ImportedModel):
    """Base of a visit's append-only versions. `number` is unique for each visit."""

    clinic_path = "visit__clinic"

    number = models.PositiveIntegerField(default=1)
    created_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, related_name="+", db_index=False
    )
    created_at = models.DateTimeField(default=timezone.now)

    class Meta(ImportedModel.Meta):
        abstract = True
        constraints = [models.UniqueConstraint(fields=["visit", "number"], name="%(class)s_number")]


class Revision(VersionedModel):
    """A visit's answers as entered, with their units, in the API's form."""

    visit = models.ForeignKey(Visit, models.CASCADE, related_name="revisions", db_index=False)
    answers = models.JSONField()

    objects = VersionedQuerySet["Revision"].as_manager()

    def __str__(self) -> str:
        return f"Revision {self.number} of {self.visit_id}"


class Outcome(VersionedModel):
    """A version of a visit's diagnosis. By default, training uses only confirmed outcomes."""

    visit = models.ForeignKey(Visit, models.CASCADE, related_name="outcomes", db_index=False)
    result = models.BooleanField(null=True)
    status = models.CharField(max_length=15, choices=OutcomeStatus, default=OutcomeStatus.CONFIRMED)
    test = models.CharField(max_length=100, blank=True, db_default="")
    date = models.DateField(null=True)
    type = models.CharField(max_length=30, blank=True, db_default="")

    objects = VersionedQuerySet["Outcome"].as_manager()

    def __str__(self) -> str:
        return f"Outcome {self.number} of {self.visit_id}"

    @property
    def type_label(self) -> str:
        return translate_text(
            get_disease(self.visit.disease).outcome_types.get(self.type, self.type)
        )

    @property
    def test_label(self) -> str:
        """`test` in the active language if it is one of the disease's own, and else as typed."""
        known_tests = get_disease(self.visit.disease).outcome_tests
        return translate_text(next((test for test in known_tests if test == self.test), self.test))

    @property
    def summary(self) -> str:
        if self.status not in DIAGNOSTIC_STATUSES or self.result is None:
            return self.get_status_display()
        result_label = (
            pgettext("outcome", "Positive") if self.result else pgettext("outcome", "Negative")
        )
        return f"{result_label}, {self.get_status_display().lower()}"


class RecordExport(UUIDModel, ClinicOwnedModel):
    """The scope of one download of records, from which each patient's audit trail is derived."""

    disease = models.CharField(max_length=30)
    source = models.CharField(max_length=10, choices=Source)
    last_visit_id = models.UUIDField()  # the greatest id when the download began
    import_ids = models.JSONField()  # the imports that were committed then

    objects = ClinicScopedQuerySet["RecordExport"].as_manager()

    def __str__(self) -> str:
        return f"Export of {self.disease} records"

    def includes(self, visit: Visit) -> bool:
        return (
            visit.clinic_id == self.clinic_id
            and (visit.disease, visit.source) == (self.disease, self.source)
            and visit.id <= self.last_visit_id
            and (visit.origin_id is None or str(visit.origin_id) in self.import_ids)
        )
