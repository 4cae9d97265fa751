"""The API's request type, body size limits and absolute URLs."""

from tempfile import SpooledTemporaryFile
from typing import Any

from django.conf import settings
from django.http import HttpRequest
from django.utils.translation import gettext
from rest_framework.request import Request

from diagnosis_site.accounts.models import Token, User
from diagnosis_site.exceptions import ServiceError


def build_public_url(request: HttpRequest, path: str) -> str:
    """Return the absolute URL of `path` under `SITE_URL`, or else under the host of `request`."""
    return f"{settings.SITE_URL}{path}" if settings.SITE_URL else request.build_absolute_uri(path)


MEGABYTE = 2**20
MAX_UPLOAD_BYTES = 201 * MEGABYTE  # a 200 MB file, and the fields around it


class PayloadTooLargeError(ServiceError):
    status = 413


def enforce_body_limit(request: HttpRequest, max_bytes: int) -> None:
    """Raise `PayloadTooLargeError` if the body of `request` exceeds `max_bytes`.

    A body with a `Content-Length` header is rejected without being read.
    """
    content_length = request.META.get("CONTENT_LENGTH") or ""
    if not content_length and "chunked" in request.META.get("HTTP_TRANSFER_ENCODING", "").lower():
        length = _buffer_chunked_body(request, max_bytes)
    else:
        length = int(content_length) if content_length.isdecimal() else 0
    if length > max_bytes:
        raise PayloadTooLargeError(
            gettext("The body of this call can be up to %(size)s MB.")
            % {"size": max_bytes // MEGABYTE}
        )


def _buffer_chunked_body(request: HttpRequest, max_bytes: int) -> int:
    """Buffer a chunked body, stopping once it exceeds `max_bytes`, and return its length.

    Java and .NET clients use chunked encoding, which Django would treat as an empty body.
    """
    body = SpooledTemporaryFile(MEGABYTE)  # noqa: SIM115
    request._stream = body  # type: ignore[assignment]
    try:
        while body.tell() <= max_bytes and (chunk := request.META["wsgi.input"].read(MEGABYTE)):
            body.write(chunk)
    except OSError:
        raise ServiceError(gettext("The body's chunks are malformed or cut short.")) from None
    length = body.tell()
    request.META["CONTENT_LENGTH"] = str(length)
    body.seek(0)
    return length


class ApiRequest(Request):
    """A request that is authenticated by an API token."""

    user: User
    auth: Token
    data: Any
