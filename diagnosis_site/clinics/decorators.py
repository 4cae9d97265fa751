"""A decorator for a page that can be linked to for any of the user's clinics."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse

from diagnosis_site.clinics.access import select_clinic
from diagnosis_site.clinics.exceptions import UnknownClinicError


def accept_clinic_parameter(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Run `view` in the clinic that `?clinic=KEY` names. The user's chosen clinic is unchanged."""

    @wraps(view)
    def run_in_clinic(request: HttpRequest, **kwargs: Any) -> HttpResponse:
        try:
            with select_clinic(request.GET.get("clinic")):
                return view(request, **kwargs)
        except UnknownClinicError as error:
            raise Http404 from error

    return run_in_clinic
