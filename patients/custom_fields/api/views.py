"""API endpoints of custom fields."""

from django.http import Http404
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework.response import Response

from diagnosis_site.accounts.decorators import allow_all_roles
from diagnosis_site.api.requests import ApiRequest
from diagnosis_site.api.schema_types import get_component
from diagnosis_site.api.views import ApiView
from patients.api_parameters import DISEASE_KEY_PARAMETER, get_disease_or_404
from patients.custom_fields.api.serializers import (
    CustomFieldBody,
    CustomFieldChangeSerializer,
    CustomFieldDefinitionSerializer,
    serialize_custom_field,
)
from patients.custom_fields.definitions import create_field_from_definition
from patients.custom_fields.selectors import select_custom_fields
from patients.services.custom_fields import update_custom_field

FIELD_RESPONSE = get_component(CustomFieldBody)


class CustomFieldListView(ApiView):
    pagination_class = None

    @allow_all_roles
    @extend_schema(
        operation_id="list_custom_fields",
        summary="A disease's custom fields, including retired ones",
        parameters=[DISEASE_KEY_PARAMETER],
        responses=FIELD_RESPONSE(many=True),
    )
    def get(self, request: ApiRequest, key: str) -> Response:
        fields = select_custom_fields(user=request.user).filter(disease=get_disease_or_404(key).key)
        return Response([serialize_custom_field(field) for field in fields])

    @extend_schema(
        operation_id="create_custom_field",
        summary="Add a field to a disease",
        parameters=[DISEASE_KEY_PARAMETER],
        request=CustomFieldDefinitionSerializer,
        responses={201: FIELD_RESPONSE},
    )
    def post(self, request: ApiRequest, key: str) -> Response:
        field = create_field_from_definition(
            request.user,
            get_disease_or_404(key),
            self.validate_body(CustomFieldDefinitionSerializer),
        )
        location = f"{request.path}/{field.name}"
        return Response(serialize_custom_field(field), 201, headers={"Location": location})


class CustomFieldDetailView(ApiView):
    @allow_all_roles
    @extend_schema(
        operation_id="get_custom_field",
        summary="A custom field's definition",
        parameters=[DISEASE_KEY_PARAMETER],
        responses=FIELD_RESPONSE,
    )
    def get(self, request: ApiRequest, key: str, name: str) -> Response:
        disease = get_disease_or_404(key)
        if name not in disease.fields:
            raise Http404
        fields = select_custom_fields(user=request.user)
        return Response(serialize_custom_field(get_object_or_404(fields, disease=key, name=name)))

    @extend_schema(
        operation_id="update_custom_field",
        summary="Relabel, retire or reinstate a custom field",
        parameters=[DISEASE_KEY_PARAMETER],
        request=CustomFieldChangeSerializer,
        responses=FIELD_RESPONSE,
    )
    def patch(self, request: ApiRequest, key: str, name: str) -> Response:
        disease, body = get_disease_or_404(key), self.validate_body(CustomFieldChangeSerializer)
        field = update_custom_field(
            user=request.user,
            disease=disease,
            name=name,
            label=body.get("label"),
            is_retired=body.get("retired"),
        )
        return Response(serialize_custom_field(field))
