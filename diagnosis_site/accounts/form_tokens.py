"""The signed hidden field that `{% csrf_token %}` adds to every form.

It identifies one rendering of a form, and the user and clinic for which it was rendered. Unlike
the CSRF token, it can be verified when the session and every cookie are gone.
"""

import secrets
from typing import NamedTuple

from django.conf import settings
from django.core import signing
from django.http import HttpRequest

from diagnosis_site.clinics.access.scopes import peek_scope

FIELD_NAME = "form_token"
SALT = "form token"


class FormToken(NamedTuple):
    owner_id: str  # empty for an anonymous user
    nonce: str
    clinic_id: str = ""  # empty if the page had no clinic


def set_form_owner(request: HttpRequest, owner_id: object) -> None:
    """Attribute every form in the response to `request` to the user with id `owner_id`."""
    request.form_owner_id = str(owner_id)  # type: ignore[attr-defined]


def create_form_token(request: HttpRequest) -> str:
    owner_id = getattr(request, "form_owner_id", "")
    clinic = peek_scope().current_clinic
    # A form that is shown again keeps its clinic, even if the request has another or none.
    clinic_id = find_form_clinic_id(request) or (clinic.id if clinic else "")
    return signing.Signer(salt=SALT).sign(f"{owner_id}.{secrets.token_hex(16)}.{clinic_id}")


def find_form_clinic_id(request: HttpRequest) -> int | None:
    """Return the clinic of the form that `request` posts, or recovers after a login."""
    recovered_form = getattr(request, "recovered_form", None)
    token = _parse_form_token(recovered_form.token) if recovered_form else read_form_token(request)
    return int(token.clinic_id) if token and token.clinic_id else None


def read_form_token(request: HttpRequest) -> FormToken | None:
    """Return the posted token, or None if it is missing, forged or sent from another origin."""
    if request.method != "POST" or not is_same_origin(request):
        return None
    return _parse_form_token(request.POST.get(FIELD_NAME, ""))


def _parse_form_token(signed_value: str) -> FormToken | None:
    try:
        value = signing.Signer(salt=SALT).unsign(signed_value)
    except signing.BadSignature:
        return None
    return FormToken(*value.split("."))


def is_same_origin(request: HttpRequest) -> bool:
    """Check the `Origin` header, which browsers add to every POST and a page cannot alter."""
    own_origin = f"{request.scheme}://{request.get_host()}"
    origin = request.headers.get("Origin", own_origin)
    return origin in (own_origin, *settings.CSRF_TRUSTED_ORIGINS)
