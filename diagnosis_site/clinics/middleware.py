"""The lifetime of a request's clinic scope."""

from collections.abc import Iterator
from typing import Any

from django.contrib.auth import get_user_model
from django.http import FileResponse, HttpRequest, HttpResponseBase, StreamingHttpResponse

from diagnosis_site.audit.services import record_audit_entry
from diagnosis_site.clinics.access.scopes import (
    ClinicScope,
    open_request_scope,
    peek_scope,
    use_scope,
)
from diagnosis_site.middleware import GetResponse

ACCESS_DENIED_ACTION = "clinic.refused"


def scope_request(get_response: GetResponse) -> GetResponse:
    """Confine each request to the scope that its authentication sets, and audit a denial."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        with open_request_scope() as caller:
            response = get_response(request)
            if isinstance(response, StreamingHttpResponse) and not isinstance(
                response, FileResponse
            ):
                chunks: Any = response.streaming_content
                response.streaming_content = _iter_in_scope(chunks, peek_scope())
        if caller.is_denied:
            user = get_user_model()(pk=caller.user_id)
            subject = caller.denied_clinic.audit_subject if caller.denied_clinic else None
            record_audit_entry(user, ACCESS_DENIED_ACTION, subject=subject)
        return response

    return middleware


def _iter_in_scope(chunks: Iterator[bytes], scope: ClinicScope) -> Iterator[bytes]:
    """Yield `chunks`, producing each in `scope`. They are read after the middleware returns."""
    while True:
        with use_scope(scope):
            chunk = next(chunks, None)
        if chunk is None:
            return
        yield chunk
