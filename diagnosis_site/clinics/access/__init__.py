"""The one place that decides which clinics' data a caller may read and write."""

from diagnosis_site.clinics.access.managers import ClinicOwnedModel, ClinicScopedQuerySet
from diagnosis_site.clinics.access.scopes import (
    ClinicScope,
    find_clinic_key,
    get_clinic,
    get_current_clinic,
    get_current_clinic_id,
    get_current_numbering_group,
    get_scope,
    has_multiple_clinics,
    list_permitted_clinics,
    resolve_clinic,
    select_clinic,
    use_clinic,
    use_numbering_group,
    use_permitted_clinics,
    use_whole_site,
)

__all__ = [
    "ClinicOwnedModel",
    "ClinicScope",
    "ClinicScopedQuerySet",
    "find_clinic_key",
    "get_clinic",
    "get_current_clinic",
    "get_current_clinic_id",
    "get_current_numbering_group",
    "get_scope",
    "has_multiple_clinics",
    "list_permitted_clinics",
    "resolve_clinic",
    "select_clinic",
    "use_clinic",
    "use_numbering_group",
    "use_permitted_clinics",
    "use_whole_site",
]
