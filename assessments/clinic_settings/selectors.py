"""Read queries of clinics."""

from django.http import Http404

from diagnosis_site.clinics.access import list_permitted_clinics, resolve_clinic
from diagnosis_site.clinics.exceptions import UnknownClinicError
from diagnosis_site.clinics.models import Clinic


def get_clinic_or_404(key: str) -> Clinic:
    """Return the caller's clinic with the untrusted `key`."""
    try:
        return resolve_clinic(key)
    except UnknownClinicError as error:
        raise Http404 from error


def list_numbering_partners(clinic: Clinic) -> list[Clinic]:
    """Return the caller's other clinics that share record numbers and patients with `clinic`."""
    return [
        other
        for other in list_permitted_clinics()
        if other.numbering_group == clinic.numbering_group and other != clinic
    ]
