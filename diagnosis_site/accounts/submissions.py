"""Makes a page's POST idempotent, so that duplicate submissions have no effect.

A submission is identified by its form token, URL, fields and files. Its first request inserts a
`FormSubmission` row and runs the view. Duplicates wait for that request and replay its response.

A view reports that it acted by returning a redirect, or a page passed to `mark_result_page`. Any
other response (validation errors, a search, a download) is not stored, and the view runs again.
Stored responses are encrypted with a key derived from the submission, which only the browser has.

static/js/offline.js sends a form with the header `Form-Command`, and retries it until a response
has `Form-Outcome`. If the user edits the form meanwhile, it first sends the earlier submission with
the command `cancel`. That either prevents the submission for good or replays its redirect, whose
location the edited form then posts as `amends`.
"""

import hashlib
import json
import time
from base64 import urlsafe_b64encode
from dataclasses import asdict, dataclass
from datetime import timedelta
from http import HTTPStatus
from typing import Any, Self
from urllib.parse import urlsplit

from cryptography.fernet import Fernet
from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import Resolver404, resolve
from django.utils import timezone
from django.utils.crypto import salted_hmac

from diagnosis_site.accounts.models import FormSubmission
from diagnosis_site.accounts.sessions import get_logged_in_user

# No session lasts longer, and the next login invalidates the form's CSRF token.
RETENTION_PERIOD = timedelta(seconds=settings.SESSION_COOKIE_AGE)
PENDING_TIMEOUT = timedelta(seconds=30)
POLL_INTERVAL_SECONDS = 0.05
IDENTITY_COOKIES = (settings.SESSION_COOKIE_NAME, settings.CSRF_COOKIE_NAME)
COMMAND_HEADER = "Form-Command"


def mark_result_page(response: HttpResponse) -> HttpResponse:
    """Mark `response` as the result of an action, to be replayed. It must hold no patient data."""
    response.is_result_page = True  # type: ignore[attr-defined]
    return response


def get_amended_id(request: HttpRequest, url_name: str) -> Any:
    """Return the `id` in the posted `amends` path if its URL is named `url_name`, or else None."""
    try:
        match = resolve(urlsplit(request.POST.get("amends", "")).path)
    except Resolver404, ValueError:
        return None
    return match.kwargs["id"] if match.url_name == url_name else None


def report_outcome(request: HttpRequest, response: HttpResponse) -> None:
    """Describe `response` in headers, for a script that cannot read a redirect.

    A server error gets no outcome, so that the script retries.
    """
    if response.status_code >= HTTPStatus.INTERNAL_SERVER_ERROR:
        return
    if "Location" not in response:
        is_cancelled = response.status_code == CANCELLED_RESPONSE.status
        response["Form-Outcome"] = "cancelled" if is_cancelled else "page"
        return
    has_acted = hasattr(request, "is_authorized") or hasattr(request, "replayed_cookies")
    response["Form-Outcome"] = "saved" if has_acted else "redirect"
    response["Form-Location"] = response["Location"]
    del response["Location"]
    response.status_code = HTTPStatus.OK


def delete_expired_submissions() -> None:
    FormSubmission.objects.filter(created_at__lte=timezone.now() - RETENTION_PERIOD).delete()


@dataclass(frozen=True)
class StoredResponse:
    status: int
    location: str
    content: str
    set_cookies: list[str]
    # The values of `IDENTITY_COOKIES` before and after the browser receives the response.
    identities: list[list[str]]

    @classmethod
    def from_response(cls, request: HttpRequest, response: HttpResponse) -> Self:
        new_cookies = {name: morsel.value for name, morsel in response.cookies.items()}
        return cls(
            status=response.status_code,
            location=response.get("Location", ""),
            content=response.text,
            set_cookies=[morsel.OutputString() for morsel in response.cookies.values()],
            identities=[
                _get_identity(request.COOKIES),
                _get_identity(request.COOKIES | new_cookies),
            ],
        )

    def is_visible_to(self, request: HttpRequest) -> bool:
        """Return whether `request` may receive this stored response.

        It requires the same browser session and, for a page, a login that is still valid.
        """
        is_same_session = _get_identity(request.COOKIES) in self.identities
        return is_same_session and bool(self.location or get_logged_in_user(request))

    def to_response(self) -> HttpResponse:
        headers = {"Location": self.location} if self.location else {}
        return HttpResponse(self.content, status=self.status, headers=headers)


CANCELLED_RESPONSE = StoredResponse(HTTPStatus.NO_CONTENT, "", "", [], [])


class Submission:
    """The `FormSubmission` row of one POST, and the key to its stored response."""

    def __init__(self, request: HttpRequest) -> None:
        digests = [
            (name, upload.name, _hash_file(upload))
            for name, uploads in request.FILES.lists()
            for upload in uploads
        ]
        content = json.dumps([request.get_full_path(), list(request.POST.lists()), digests])
        digest = salted_hmac("form submission", content, algorithm="sha512").digest()
        self._key = digest[:32].hex()
        self._cipher = Fernet(urlsafe_b64encode(digest[32:]))
        self._rows = FormSubmission.objects.filter(key=self._key)

    def claim_submission(self) -> FormSubmission | None:
        """Insert the row and return None, or wait for an earlier request's row and return it."""
        while True:
            new_row = FormSubmission(key=self._key)
            FormSubmission.objects.bulk_create([new_row], ignore_conflicts=True)
            while row := self._rows.first():
                if row.id == new_row.id:
                    return None
                if row.is_finished or row.created_at + PENDING_TIMEOUT < timezone.now():
                    return row
                time.sleep(POLL_INTERVAL_SECONDS)

    def finish(self, request: HttpRequest, response: HttpResponse) -> None:
        """Store `response` if the view acted, and otherwise allow the view to run again."""
        is_result = isinstance(response, HttpResponseRedirect) or hasattr(
            response, "is_result_page"
        )
        if not getattr(request, "is_authorized", False):
            self._rows.delete()
        elif response.status_code >= 500:  # the action may have been committed
            self._rows.update(is_finished=True)
        elif is_result:
            self.store_response(StoredResponse.from_response(request, response))
        else:
            self._rows.delete()

    def store_response(self, stored_response: StoredResponse) -> None:
        plaintext = json.dumps(asdict(stored_response))
        ciphertext = self._cipher.encrypt(plaintext.encode()).decode()
        self._rows.update(is_finished=True, encrypted_response=ciphertext)

    def decrypt_response(self, row: FormSubmission) -> StoredResponse:
        return StoredResponse(**json.loads(self._cipher.decrypt(row.encrypted_response)))


def _get_identity(cookies: dict[str, str]) -> list[str]:
    return [cookies.get(name, "") for name in IDENTITY_COOKIES]


def _hash_file(upload: Any) -> str:
    digest = hashlib.file_digest(upload.file, "sha256").hexdigest()
    upload.seek(0)
    return digest
