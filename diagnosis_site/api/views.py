"""The base class of API views, and the public OpenAPI schema and reference pages."""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import orjson
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils.translation import gettext
from django.views.decorators.http import require_safe
from drf_spectacular.generators import SchemaGenerator
from rest_framework.exceptions import APIException, MethodNotAllowed
from rest_framework.generics import GenericAPIView
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer, Serializer

from diagnosis_site.accounts.decorators import allow_anonymous
from diagnosis_site.accounts.models import User
from diagnosis_site.api import clinics, idempotency, problem_details
from diagnosis_site.api.components import build_dynamic_schemas
from diagnosis_site.api.parsers import JsonErrorDetail
from diagnosis_site.api.requests import MAX_UPLOAD_BYTES, MEGABYTE, enforce_body_limit
from diagnosis_site.api.serializers import find_unknown_key_errors
from diagnosis_site.clinics.access.scopes import activate_scope
from diagnosis_site.clinics.exceptions import ClinicSelectionError
from diagnosis_site.db.locks import read_snapshot
from diagnosis_site.exceptions import RETRY_AFTER_SECONDS, ServiceError, ServiceUnavailableError
from diagnosis_site.languages.selection import use_english
from diagnosis_site.outages import is_outage

logger = logging.getLogger(__name__)
MAX_REPORTED_ERRORS = 100


class ApiView(GenericAPIView[Any]):
    """Checks the token, role, rate and body size, and honours `Idempotency-Key` on a POST."""

    http_method_names = ["get", "head", "post", "put", "patch", "delete"]
    filter_serializer_class: type[Serializer[Any]] = Serializer
    max_body_bytes = MEGABYTE
    takes_idempotency_key = True
    # Whether a POST names its clinic in the body, and whether it cannot run without one.
    takes_clinic = False
    requires_clinic = True
    # The media type and OpenAPI component of error responses.
    error_schema = (problem_details.PROBLEM_CONTENT_TYPE, problem_details.PROBLEM_COMPONENT)

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        response = super().dispatch(request, *args, **kwargs)
        del self.response  # the view's reference cycle would retain a large response
        return response

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        if request.method not in self.allowed_methods:
            raise MethodNotAllowed(str(request.method))
        super().initial(request, *args, **kwargs)
        if "%00" in request.META.get("QUERY_STRING", ""):
            raise ServiceError(gettext("A query cannot hold a NUL character."))
        if request.method not in ("GET", "HEAD"):
            enforce_body_limit(request._request, self._get_body_limit(request))
        if request.user is not None:
            self._select_clinic(request)
        has_idempotency_key = request.method == "POST" and "HTTP_IDEMPOTENCY_KEY" in request.META
        if has_idempotency_key and self.takes_idempotency_key:
            self.post: Any = partial(idempotency.run_idempotently, self.post)

    def perform_authentication(self, request: Request) -> None:
        if isinstance(user := request.user, User):
            activate_scope(user.clinic_scope, user.id)

    def get_clinic_key(self, body: dict[str, Any]) -> object:
        """Return the unvalidated key of the clinic that `body` names, or None."""
        return body.get(clinics.CLINIC_PARAMETER)

    def _select_clinic(self, request: Request) -> None:
        try:
            clinics.apply_clinic_parameter(request)
            if self.takes_clinic and request.method == "POST":
                key = self.get_clinic_key(request.data) if isinstance(request.data, dict) else None
                clinics.apply_clinic_key(request, key, is_required=self.requires_clinic)
        except ClinicSelectionError as error:
            if request.method == "POST":
                with suppress(ServiceError, APIException):
                    self.annotate_outage(error)  # an error must not hide a red flag
            raise

    def handle_exception(self, exc: Exception) -> Response:
        if isinstance(exc, ServiceError) or not is_outage(exc):
            return super().handle_exception(exc)
        logger.error("The database or disk is unavailable", exc_info=exc)
        error = ServiceUnavailableError()
        if self.request.method == "POST":
            # Ignore a body that is too large or malformed.
            with suppress(ServiceError, APIException, OSError):
                enforce_body_limit(self.request._request, self.max_body_bytes)
                self.annotate_outage(error)
        response = super().handle_exception(error)
        response["Retry-After"] = RETRY_AFTER_SECONDS
        return response

    def annotate_outage(self, error: ServiceError) -> None:
        """Extend `error.extra` from the request body alone. The client may be unauthenticated."""

    def validate_body(self, serializer_class: type[BaseSerializer[Any]]) -> Any:
        """Return the request body as validated by `serializer_class`, or raise a 400 error."""
        serializer = serializer_class(data=self.request.data)
        serializer.is_valid(raise_exception=True)
        return serializer.validated_data

    def validate_filters(self) -> dict[str, Any]:
        """Return the query parameters, as validated by `filter_serializer_class`."""
        serializer = self.filter_serializer_class(data=self.request.query_params)
        serializer.is_valid(raise_exception=True)
        return serializer.validated_data

    def reject_unknown_filters(self, filter_names: Iterable[str]) -> None:
        """Raise an error if a query parameter is neither in `filter_names` nor for pagination."""
        known_names = list(
            dict.fromkeys([*filter_names, clinics.CLINIC_PARAMETER, "cursor", "limit"])
        )
        if errors := find_unknown_key_errors(self.request.query_params, known_names):
            raise ServiceError(gettext("Some filters are not valid."), errors)

    def build_paginated_response(
        self, queryset: QuerySet[Any], serialize: Callable[[list[Any]], Any]
    ) -> Response:
        """Return the requested page of `queryset`, with `serialize(rows)` as its results.

        Query parameters must be fields of `filter_serializer_class` or filters of the view's
        `filterset_class`. The page and its prefetched rows are read from one snapshot.
        """
        filterset_names = getattr(getattr(self, "filterset_class", None), "base_filters", ())
        self.reject_unknown_filters([*self.filter_serializer_class().fields, *filterset_names])
        with read_snapshot():
            rows = self.paginate_queryset(self.filter_queryset(queryset))
        return self.get_paginated_response(serialize(list(rows or ())))

    def handle_json_errors(self, json_errors: list[JsonErrorDetail]) -> None:
        """Raise a 400 error for the parser's `json_errors`.

        A view that must still detect red flags in the body overrides this to defer the error.
        """
        errors = [json_error.to_error_detail() for json_error in json_errors[:MAX_REPORTED_ERRORS]]
        raise ServiceError(gettext("Part of the JSON has no clear meaning."), errors)

    def _get_body_limit(self, request: Request) -> int:
        parser = self.get_content_negotiator().select_parser(request, self.get_parsers())
        return MAX_UPLOAD_BYTES if isinstance(parser, MultiPartParser) else self.max_body_bytes


@lru_cache(maxsize=1)
def _generate_schema_json(cache_key: bytes) -> bytes:
    generator = SchemaGenerator()  # type: ignore[no-untyped-call]
    return orjson.dumps(generator.get_schema(public=True), default=str)  # type: ignore[no-untyped-call]


@allow_anonymous
@use_english
@require_safe
def serve_schema(request: HttpRequest) -> HttpResponse:
    content = _generate_schema_json(orjson.dumps(build_dynamic_schemas()))
    return HttpResponse(content, content_type="application/json")


@allow_anonymous
@use_english
@require_safe
def show_api_reference(request: HttpRequest) -> HttpResponse:
    return render(request, "api/docs.html")
