from typing import Any
from uuid import UUID

from django.http import Http404
from drf_spectacular.utils import OpenApiExample, OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from assessments.api.red_flags import find_red_flag
from assessments.api.views import DeferredJsonErrorsView
from assessments.integrations.cors import CrossOriginView
from assessments.integrations.fhir import assess_operation, capabilities
from assessments.integrations.fhir.operation_outcome import build_operation_outcome
from assessments.integrations.fhir.questionnaire import build_questionnaire
from assessments.integrations.fhir.risk_assessment import build_risk_assessment
from assessments.integrations.fhir.search import PARAMETER_TYPES, search_questionnaires
from assessments.integrations.fhir.services import assess_record
from assessments.integrations.terminology.selectors import get_site_index
from assessments.selectors import view_assessment
from diagnosis_site.accounts.decorators import allow_assessors
from diagnosis_site.api.components import (
    SchemaComponent,
    build_enum_schema,
    build_object_schema,
    create_component,
)
from diagnosis_site.api.parsers import JsonParser
from diagnosis_site.api.renderers import JsonRenderer
from diagnosis_site.api.requests import MEGABYTE, ApiRequest, build_public_url
from diagnosis_site.exceptions import ServiceError
from diseases import get_disease, list_disease_keys, list_diseases
from diseases.value_sets.index import get_standard_index
from patients.api_parameters import DISEASE_KEY_PARAMETER, get_disease_or_404

FHIR_JSON = "application/fhir+json"
EXAMPLE = {
    "resourceType": "QuestionnaireResponse",
    "status": "completed",
    "item": [{"linkId": "age", "answer": [{"valueDecimal": 54}]}],
}


def build_resource_schema(name: str, *types: str) -> type[SchemaComponent]:
    """Return the component `Fhir<name>`, which constrains only `resourceType` to `types`."""
    schema = build_object_schema(
        {"resourceType": build_enum_schema(*types or [name])}, additionalProperties=True
    )
    return create_component(f"Fhir{name}", schema)


class FhirParser(JsonParser):
    media_type = FHIR_JSON


class FhirRenderer(JsonRenderer):
    media_type = FHIR_JSON


@extend_schema(tags=["fhir"])
class FhirView(CrossOriginView, DeferredJsonErrorsView):
    parser_classes = (FhirParser, JsonParser)
    renderer_classes = (FhirRenderer,)
    pagination_class = None
    max_body_bytes = 10 * MEGABYTE
    error_schema = (FHIR_JSON, build_resource_schema("OperationOutcome"))

    @property
    def base_url(self) -> str:
        return build_public_url(self.request, "/fhir")

    def handle_exception(self, exc: Exception) -> Response:
        response = super().handle_exception(exc)
        response.data, response.content_type = build_operation_outcome(response.data), FHIR_JSON
        return response


class PublicFhirView(FhirView):
    """Holds no patient data, and clients read it before they have a token."""

    authentication_classes = permission_classes = ()


class CapabilityStatementView(PublicFhirView):
    @extend_schema(
        operation_id="get_fhir_metadata",
        summary="What this FHIR server can do",
        responses=build_resource_schema("CapabilityStatement"),
    )
    def get(self, request: Request) -> Response:
        return Response(capabilities.build_capability_statement(self.base_url))


class AssessDefinitionView(PublicFhirView):
    @extend_schema(
        operation_id="get_fhir_assess_definition",
        summary="The parameters of $assess",
        responses=build_resource_schema("OperationDefinition"),
    )
    def get(self, request: Request) -> Response:
        return Response(capabilities.build_assess_definition(self.base_url))


class QuestionnaireListView(FhirView):
    @allow_assessors
    @extend_schema(
        operation_id="list_questionnaires",
        summary="Search the forms",
        parameters=[OpenApiParameter(name) for name in PARAMETER_TYPES],
        responses=build_resource_schema("Bundle"),
    )
    def get(self, request: ApiRequest) -> Response:
        forms = [build_questionnaire(disease, self.base_url) for disease in list_diseases()]
        return Response(search_questionnaires(forms, request.query_params, self.base_url))


class QuestionnaireDetailView(FhirView):
    @allow_assessors
    @extend_schema(
        operation_id="get_questionnaire",
        summary="A disease's form",
        parameters=[DISEASE_KEY_PARAMETER],
        responses=build_resource_schema("Questionnaire"),
    )
    def get(self, request: ApiRequest, key: str) -> Response:
        return Response(build_questionnaire(get_disease_or_404(key), self.base_url))


class AssessOperationView(FhirView):
    takes_clinic = True

    def get_clinic_key(self, body: dict[str, Any]) -> object:
        return assess_operation.parse_clinic_key(body)

    @allow_assessors
    @extend_schema(
        operation_id="assess_fhir",
        summary="Assess from a QuestionnaireResponse or a Bundle",
        description="The response holds the RiskAssessment, what was used, and what was ignored.",
        parameters=[
            DISEASE_KEY_PARAMETER,
            OpenApiParameter("confirm_patient", bool),
            OpenApiParameter("confirm_history", bool),
        ],
        request=build_resource_schema("Assess", "QuestionnaireResponse", "Bundle", "Parameters"),
        responses={201: build_resource_schema("Parameters")},
        examples=[OpenApiExample("Answers", EXAMPLE, request_only=True, media_type=FHIR_JSON)],
    )
    def post(self, request: ApiRequest, key: str) -> Response:
        disease, body = get_disease_or_404(key), request.data
        errors = [json_error.to_error_detail() for json_error in self.json_errors]
        extracted = assess_operation.parse_request(body, disease, get_site_index(), errors)
        confirm_patient, confirm_history = (
            assess_operation.parse_boolean_parameter(name, body, request.query_params)
            for name in ("confirm_patient", "confirm_history")
        )
        assessment = assess_record(
            user=request.user,
            disease=disease,
            extracted=extracted,
            confirm_patient=confirm_patient,
            confirm_history=confirm_history,
        )
        risk_assessment = build_risk_assessment(assessment, self.base_url, extracted.subject)
        parameters = assess_operation.build_parameters(
            risk_assessment, disease, extracted, self.base_url
        )
        location = {"Location": f"{self.base_url}/RiskAssessment/{assessment.id}"}
        return Response(parameters, 201, headers=location)

    def annotate_outage(self, error: ServiceError) -> None:
        if (key := self.kwargs["key"]) in list_disease_keys():
            disease = get_disease(key)
            extracted = assess_operation.parse_request(
                self.request.data, disease, get_standard_index(), ()
            )
            error.extra = find_red_flag([disease], extracted.get_answers())


class RiskAssessmentDetailView(FhirView):
    @allow_assessors
    @extend_schema(
        operation_id="get_risk_assessment",
        summary="Any assessment, however it was made",
        responses=build_resource_schema("RiskAssessment"),
    )
    def get(self, request: ApiRequest, id: UUID) -> Response:
        assessment = view_assessment(user=request.user, assessment_id=id)
        return Response(build_risk_assessment(assessment, self.base_url))


@extend_schema(exclude=True)
class FhirNotFoundView(PublicFhirView):
    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        raise Http404("There is nothing at this address. See /fhir/metadata.")
