"""Queries on imports and their previews."""

from uuid import UUID

from django.db.models import QuerySet, TextField, Value
from django.db.models.functions import Coalesce, NullIf
from django.shortcuts import get_object_or_404

from diagnosis_site.accounts.models import User
from diseases.definition import Disease
from patients.imports.redaction import redact_import
from patients.models import Source, Visit
from patients.models.imports import AWAITING_ADMIN_STATUSES, Import, PreviewChange


def select_imports(*, user: User) -> QuerySet[Import]:
    """Select the imports that `user` may read, newest first. An analyst reads only their own."""
    imports = (
        Import.objects.filter_selected_clinics().select_related("job", "created_by").order_by("-id")
    )
    return imports if user.is_admin else imports.filter(created_by=user)


def get_import(*, user: User, import_id: UUID) -> Import:
    """Return the import `import_id`, redacted unless `user` is an admin."""
    file_import = get_object_or_404(select_imports(user=user), id=import_id)
    if not user.is_admin:
        redact_import(file_import)
    return file_import


def list_stored_sources(*, user: User, disease: Disease) -> list[str]:
    """Return the sources of the visits of `disease` that `user` may export."""
    if not user.is_admin:
        return []
    visits = Visit.objects.visible().filter_selected_clinics().filter(disease=disease.key)
    return [source for source in Source.values if visits.filter(source=source).exists()]


def count_hidden_visits(file_import: Import) -> int:
    """Count the visits that only the withdrawn `file_import` holds."""
    return Visit.objects.filter(origin=file_import).count()


def select_readable_changes(
    user: User, file_import: Import, kind: str | None = None
) -> QuerySet[PreviewChange]:
    """Select the changes for `user`. Only an admin reads record numbers, which can be names."""
    changes = select_preview_changes(file_import, kind)
    return changes if user.is_admin else changes.annotate(patient=Value(""))


def select_preview_changes(file_import: Import, kind: str | None = None) -> QuerySet[PreviewChange]:
    """Select the changes in row order. `patient` is the row's record number, or the visit's."""
    patient = Coalesce(
        NullIf("record_number", Value("")),
        "visit__patient__record_number",
        Value(""),
        output_field=TextField(),
    )
    changes = (
        PreviewChange.objects.filter(origin=file_import).annotate(patient=patient).order_by("id")
    )
    if file_import.status not in AWAITING_ADMIN_STATUSES:
        return changes.none()
    return changes.filter(kind=kind) if kind else changes
