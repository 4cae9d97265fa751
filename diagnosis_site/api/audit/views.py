"""REST endpoint of the audit trail. It is here because the API depends on the audit app."""

from typing import Any

from django import forms
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_serializer
from rest_framework import serializers
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from diagnosis_site.api.pagination import IdCursorPagination
from diagnosis_site.api.requests import ApiRequest, build_public_url
from diagnosis_site.api.views import ApiView
from diagnosis_site.audit.forms import AuditFilterForm
from diagnosis_site.audit.selectors import get_audit_page
from diagnosis_site.exceptions import ErrorDetail, ServiceError

FILTER_PARAMETERS = [
    OpenApiParameter("user", str, description="A username, or `ROLE:NAME` for a token"),
    OpenApiParameter("action", str, description="Such as `assessment.viewed`"),
    OpenApiParameter("since", OpenApiTypes.DATE, description="The first day, in the site's zone"),
    OpenApiParameter("until", OpenApiTypes.DATE, description="The last day"),
    OpenApiParameter("patient", OpenApiTypes.UUID, description="A patient's id"),
    OpenApiParameter("subject", OpenApiTypes.UUID, description="The id of what was acted on"),
    OpenApiParameter("cursor", int, description="As given in `next`"),
    OpenApiParameter(
        "limit",
        {"type": "integer", "minimum": 1},
        description=f"At most {IdCursorPagination.max_page_size} are given",
    ),
]


class AuditEntrySerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField()
    at = serializers.DateTimeField()
    user = serializers.CharField(source="user.username")
    action = serializers.CharField()
    patient = serializers.UUIDField(allow_null=True)
    subject = serializers.UUIDField(allow_null=True)


@extend_schema_serializer(many=False)
class AuditPageSerializer(serializers.Serializer[Any]):
    next = serializers.URLField(allow_null=True)
    results = AuditEntrySerializer(many=True)


class AuditEntryListView(ApiView):
    pagination_class = None

    @extend_schema(
        operation_id="list_audit_entries",
        summary="Search the audit trail, newest first",
        tags=["audit"],
        parameters=FILTER_PARAMETERS,
        responses=AuditPageSerializer,
    )
    def get(self, request: ApiRequest) -> Response:
        form = AuditFilterForm(request.query_params)
        self.reject_unknown_filters(form.fields)
        if not form.is_valid():
            raise ServiceError("Some filters are not valid.", _list_form_errors(form))
        page_size = IdCursorPagination().get_page_size(request)
        entries, cursor = get_audit_page(
            user=request.user,
            search=form.build_search(),
            page_size=page_size,
            cursor=form.cleaned_data["cursor"],
        )
        current_url = build_public_url(request, request.get_full_path())
        next_url = cursor and replace_query_param(current_url, "cursor", cursor)
        return Response(AuditPageSerializer({"next": next_url, "results": entries}).data)


def _list_form_errors(form: forms.Form) -> list[ErrorDetail]:
    errors_by_field = form.errors.get_json_data().items()
    return [
        ErrorDetail(name, error["code"], error["message"])
        for name, errors in errors_by_field
        for error in errors
    ]
