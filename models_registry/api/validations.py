"""Serializers and API views of validations."""

from typing import Literal
from uuid import UUID

from django.urls import reverse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.response import Response

from diagnosis_site.accounts.decorators import allow_analysts
from diagnosis_site.api.requests import ApiRequest
from diagnosis_site.api.views import ApiView
from diseases import get_disease, list_disease_keys
from models_registry.api.filters import DiseaseFilterSerializer
from models_registry.api.serializers import RecordFilterSerializer, create_json_field
from models_registry.api.views import paginate_by_disease
from models_registry.models import Validation
from models_registry.reports.types import JsonObject
from models_registry.training.settings import TrainingSettings
from models_registry.validations.selectors import get_validation_or_404, list_visible_validations
from models_registry.validations.services import start_validation
from models_registry.validations.types import ValidationResult, ValidationVerdict


class NewValidationSerializer(RecordFilterSerializer):
    disease = serializers.ChoiceField(list_disease_keys())
    model = serializers.UUIDField(required=False, help_text="By default, the live version.")


class ValidationSerializer(serializers.ModelSerializer[Validation]):
    model = serializers.UUIDField(source="version_id")
    status = create_json_field(Literal["queued", "running", "succeeded", "failed", "cancelled"])
    message = serializers.CharField(help_text="What it is doing, or why it failed.")
    settings = create_json_field(JsonObject)
    verdict = create_json_field(ValidationVerdict | None)
    created_by = serializers.CharField()

    class Meta:
        model = Validation
        exclude = ["job", "version", "policy", "report", "charts"]


class ValidationDetailSerializer(ValidationSerializer):
    report = create_json_field(ValidationResult | None)
    charts = create_json_field(dict[str, str])

    class Meta(ValidationSerializer.Meta):
        exclude = ["job", "version", "policy"]


def _serialize_validation(request: ApiRequest, validation_id: UUID) -> object:
    return ValidationDetailSerializer(get_validation_or_404(request.user, validation_id)).data


class ValidationListView(ApiView):
    @allow_analysts
    @extend_schema(
        operation_id="list_validations",
        parameters=[DiseaseFilterSerializer],
        responses=ValidationSerializer(many=True),
    )
    def get(self, request: ApiRequest) -> Response:
        """Validations, newest first."""
        validations = list_visible_validations(request.user)
        return paginate_by_disease(self, validations, ValidationSerializer)

    @allow_analysts
    @extend_schema(
        operation_id="start_validation",
        request=NewValidationSerializer,
        responses={202: ValidationDetailSerializer, 409: None},
    )
    def post(self, request: ApiRequest) -> Response:
        """Test an existing version on stored records, in the background. Nothing is trained."""
        body = self.validate_body(NewValidationSerializer)
        validation = start_validation(
            user=request.user,
            disease=get_disease(body["disease"]),
            settings=TrainingSettings.from_input(body),
            version_id=body.get("model"),
        )
        headers = {"Location": reverse("api:validation", args=[validation.id])}
        return Response(_serialize_validation(request, validation.id), 202, headers=headers)


class ValidationDetailView(ApiView):
    @allow_analysts
    @extend_schema(operation_id="get_validation", responses=ValidationDetailSerializer)
    def get(self, request: ApiRequest, id: UUID) -> Response:
        """A validation's status and, once it has succeeded, its report."""
        return Response(_serialize_validation(request, id))
