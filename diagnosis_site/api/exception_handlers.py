"""The REST framework exception handler."""

from collections.abc import Iterator
from typing import Any

from django.core.exceptions import ObjectDoesNotExist
from django.http import Http404
from django.utils.translation import gettext
from rest_framework.exceptions import NotFound, ValidationError
from rest_framework.response import Response

from diagnosis_site.api.problem_details import PROBLEM_CONTENT_TYPE, build_problem
from diagnosis_site.exceptions import ErrorDetail, ServiceError
from diagnosis_site.languages.formats import is_english_active


def handle_api_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    """Return `error` as a problem details response, or None if it is unexpected."""
    from rest_framework.views import exception_handler  # imported late: it loads the API settings

    if isinstance(error, ValidationError):
        error = ServiceError(
            gettext("Some fields are not valid."), flatten_serializer_errors(error.detail)
        )
    # The message of `get_object_or_404` names the model class, which has no translation.
    is_missing_row = isinstance(error, Http404) and isinstance(
        error.__context__, ObjectDoesNotExist
    )
    if is_missing_row and not is_english_active():
        error = NotFound()
    if isinstance(error, ServiceError):
        body = build_problem(error.status, error.detail, error.errors, **error.extra)
        return Response(body, error.status, content_type=PROBLEM_CONTENT_TYPE)
    if response := exception_handler(error, context):
        response.data = build_problem(response.status_code, response.data["detail"])
        response.content_type = PROBLEM_CONTENT_TYPE
    return response


def flatten_serializer_errors(errors: Any, field: str | None = None) -> Iterator[ErrorDetail]:
    """Yield each of a serializer's `errors`, with its dotted path prefixed by `field`."""
    if isinstance(errors, dict):
        for key, child_errors in errors.items():
            field_path = f"{field}.{key}" if field else str(key)
            yield from flatten_serializer_errors(
                child_errors, field if key == "non_field_errors" else field_path
            )
    elif isinstance(errors, list):
        for index, child_errors in enumerate(errors):
            yield from flatten_serializer_errors(
                {index: child_errors} if isinstance(child_errors, dict) else child_errors, field
            )
    else:
        yield ErrorDetail(field, errors.code, str(errors))
