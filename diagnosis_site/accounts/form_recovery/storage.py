"""Encrypted storage of posted forms while their owner logs in again.

The database holds the ciphertext and a cookie holds the key, so neither reveals the data alone.
"""

import json
import re
from dataclasses import asdict, dataclass
from datetime import timedelta
from urllib.parse import urlsplit

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.urls import is_valid_path
from django.utils import timezone

from diagnosis_site.accounts.form_tokens import FIELD_NAME
from diagnosis_site.accounts.models import PendingForm, User

KEY_COOKIE = "held_form_key"
RETENTION_PERIOD = timedelta(hours=8)
MAX_FORMS_PER_USER = 20
TOKEN_FIELDS = ("csrfmiddlewaretoken", FIELD_NAME)
SECRET_FIELD_PATTERN = re.compile("password|secret", re.IGNORECASE)


@dataclass(frozen=True)
class PostedForm:
    """The data of a form POST, without tokens and secrets. Field names are stored JSON keys."""

    page: str  # path of the page that rendered the form
    action: str  # path that the form was posted to
    answers: dict[str, list[str]]
    had_files: bool
    by_script: bool  # whether htmx sent the request
    token: str  # unique per rendering, so it distinguishes browser tabs
    had_secrets: bool = False

    @classmethod
    def from_request(cls, request: HttpRequest) -> PostedForm:
        fields = {
            name: list(values) for name, values in request.POST.lists() if name not in TOKEN_FIELDS
        }
        answers = {
            name: values for name, values in fields.items() if not SECRET_FIELD_PATTERN.search(name)
        }
        return cls(
            page=get_referring_path(request),
            action=request.get_full_path(),
            answers=answers,
            had_files=bool(request.FILES),
            by_script="HX-Request" in request.headers,
            token=request.POST.get(FIELD_NAME, ""),
            had_secrets=answers != fields,
        )

    @property
    def form_url(self) -> str:
        """The URL of the page that shows this form. A form's action shows it on GET."""
        return self.page if self.by_script else self.action

    @property
    def is_resendable(self) -> bool:
        """Whether posting `answers` to `action` would repeat the original request in full."""
        return not (self.by_script or self.had_files or self.had_secrets)

    @property
    def field_items(self) -> list[tuple[str, list[str]]]:
        """The items of `answers`. In a template, a key named `items` would shadow the method."""
        return list(self.answers.items())


def get_referring_path(request: HttpRequest) -> str:
    """Return the local path and query of the page that sent `request`, or else its own."""
    referrer = request.headers.get("HX-Current-URL") or request.headers.get("Referer", "")
    try:
        url = urlsplit(referrer)
    except ValueError:
        return request.get_full_path()
    if url.netloc != request.get_host() or not is_valid_path(url.path):
        return request.get_full_path()
    return f"{url.path}?{url.query}" if url.query else url.path


@transaction.atomic
def store_pending_form(
    request: HttpRequest, owner: User, form: PostedForm
) -> tuple[PendingForm, str]:
    """Encrypt and store `form` for `owner`. Return the row, and the key for `set_key_cookie`."""
    key = _read_key_cookie(request) or Fernet.generate_key().decode()
    delete_expired_pending_forms()
    # Replace a duplicate from a double click, which would later be restored as if unsaved.
    for pending_form_id, stored_form in load_pending_forms(request, owner).items():
        if stored_form.token == form.token:
            delete_pending_form(pending_form_id)
    owner_forms = PendingForm.objects.filter(user=owner).order_by("-id")
    PendingForm.objects.filter(id__in=owner_forms.values("id")[MAX_FORMS_PER_USER - 1 :]).delete()
    ciphertext = Fernet(key).encrypt(json.dumps(asdict(form)).encode()).decode()
    return owner_forms.create(
        user=owner, sealed=ciphertext, expires_at=timezone.now() + RETENTION_PERIOD
    ), key


def set_key_cookie(response: HttpResponse, encryption_key: str) -> None:
    secure = settings.SESSION_COOKIE_SECURE
    response.set_signed_cookie(
        KEY_COOKIE,
        encryption_key,
        max_age=RETENTION_PERIOD,
        secure=secure,
        httponly=True,
        samesite="Lax",
    )


def load_pending_forms(request: HttpRequest, user: User) -> dict[str, PostedForm]:
    """Return the forms of `user` that the key cookie decrypts, by id, newest first."""
    forms: dict[str, PostedForm] = {}
    if not (key := _read_key_cookie(request)):
        return forms
    for pending_form in PendingForm.objects.filter(
        user=user, expires_at__gt=timezone.now()
    ).order_by("-id"):
        try:
            forms[str(pending_form.id)] = PostedForm(
                **json.loads(Fernet(key).decrypt(pending_form.sealed))
            )
        except InvalidToken:
            continue
    return forms


def delete_pending_form(pending_form_id: str) -> None:
    PendingForm.objects.filter(id=pending_form_id).delete()


def delete_expired_pending_forms() -> None:
    PendingForm.objects.filter(expires_at__lte=timezone.now()).delete()


def _read_key_cookie(request: HttpRequest) -> str | None:
    return request.get_signed_cookie(KEY_COOKIE, default=None)
