"""`Idempotency-Key` support: a retried POST replays the stored response without side effects."""

import hashlib
import re
import zlib
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import orjson
from django.conf import settings
from django.http import HttpResponse, HttpResponseBase, QueryDict, StreamingHttpResponse
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.translation import get_language, gettext
from rest_framework.response import Response

from diagnosis_site.api.models import IdempotencyRecord
from diagnosis_site.api.requests import ApiRequest
from diagnosis_site.clinics.access import get_scope
from diagnosis_site.db.keyed_transactions import open_keyed_transaction
from diagnosis_site.exceptions import ServiceError

HEADER_NAME = "Idempotency-Key"
KEY_PATTERN = re.compile(r"[ -~]{1,255}")
RETENTION_PERIOD = timedelta(hours=24)
# Stored fingerprints depend on this value.
FINGERPRINT_SALT = "diagnosis_site.api.idempotency"
CHUNK_BYTES = 2**14


class IdempotencyKeyReusedError(ServiceError):
    status = 422


class ResponseErasedError(ServiceError):
    status = 410


def run_idempotently(
    handler: Callable[..., Response], request: ApiRequest, *args: Any, **kwargs: Any
) -> HttpResponseBase:
    """Call `handler` once per idempotency key, and replay its response for a retry.

    The response is stored in the handler's transaction. An error response is not stored, so its key
    stays unused.
    """
    if not KEY_PATTERN.fullmatch(client_key := request.headers[HEADER_NAME]):
        raise ServiceError.for_field(
            HEADER_NAME, "invalid", gettext("A key has 1 to 255 printable ASCII characters.")
        )
    key = hashlib.sha256(f"{request.user.id} {client_key}".encode()).hexdigest()
    fingerprint, renderer = _compute_fingerprint(request), request.accepted_renderer
    clinics = get_scope().selected_clinics
    with open_keyed_transaction(key):
        started_at = timezone.now()
        stored_record = IdempotencyRecord.objects.filter(key=key).first()
        if stored_record and stored_record.finished_at > started_at - RETENTION_PERIOD:
            if stored_record.clinic_id not in (None, *(clinic.id for clinic in clinics)):
                fingerprint = ""  # another clinic's response is never replayed
            return _replay_response(stored_record, fingerprint, renderer.media_type)
        response = handler(request, *args, **kwargs)
        if response.status_code >= 400:
            return response
        chunks: Any = response if response.streaming else [renderer.render(response.data)]
        compressor = zlib.compressobj(1)
        record = IdempotencyRecord(
            key=key,
            request=_add_language(fingerprint, get_language()),
            user_id=request.user.id,
            clinic=clinics[0] if len(clinics) == 1 else None,
            started_at=started_at,
            finished_at=timezone.now(),
            status=response.status_code,
            location=response.get("Location", ""),
            body=b"".join([*map(compressor.compress, chunks), compressor.flush()]),
        )
        record.save(force_insert=stored_record is None)
    return _build_response(record, renderer.media_type)


def _compute_fingerprint(request: ApiRequest) -> str:
    """Return an HMAC of the URL and parsed body, independent of key order and form boundary."""
    body = request.data
    if isinstance(body, QueryDict):
        body = {
            name: [_digest_form_value(value) for value in values] for name, values in body.lists()
        }
    serialized_request = orjson.dumps([request.get_full_path(), body], option=orjson.OPT_SORT_KEYS)
    # An HMAC, because patient answers have too little entropy for an unkeyed hash.
    return salted_hmac(FINGERPRINT_SALT, serialized_request, algorithm="sha256").hexdigest()


def _add_language(fingerprint: str, language: str | None) -> str:
    """Return `fingerprint` as stored for a response in `language`, which a replay must declare."""
    if language in (settings.LANGUAGE_CODE, None):
        return fingerprint
    return hashlib.sha256(f"{fingerprint} {language}".encode()).hexdigest()


def _digest_form_value(value: Any) -> Any:
    if isinstance(value, str):
        return value
    digest = hashlib.file_digest(value.file, "sha256").hexdigest()
    value.seek(0)
    return {"file": digest}


def _replay_response(
    record: IdempotencyRecord, fingerprint: str, media_type: str
) -> HttpResponseBase:
    languages = {_add_language(fingerprint, code): code for code, _ in settings.LANGUAGES}
    if record.request not in languages:
        detail = gettext(
            "This key was used for a different request. Give each request a key of its own."
        )
        raise IdempotencyKeyReusedError.for_field(HEADER_NAME, "key_reused", detail)
    if record.body is None:
        raise ResponseErasedError(
            gettext("This request was carried out, and a patient in it has since been erased.")
        )
    response = _build_response(record, media_type)
    response["Idempotent-Replayed"] = "true"
    response["Content-Language"] = languages[record.request]
    return response


def _build_response(record: IdempotencyRecord, media_type: str) -> HttpResponseBase:
    """Build the response stored in `record`. A large body is decompressed as it is streamed."""
    compressed_body, decompressor = bytes(record.body or b""), zlib.decompressobj()
    chunks = (
        decompressor.decompress(compressed_body[offset : offset + CHUNK_BYTES])
        for offset in range(0, len(compressed_body), CHUNK_BYTES)
    )
    response_class = StreamingHttpResponse if len(compressed_body) > CHUNK_BYTES else HttpResponse
    headers = {"Location": record.location} if record.location else {}
    return response_class(chunks, media_type, record.status, headers=headers)
