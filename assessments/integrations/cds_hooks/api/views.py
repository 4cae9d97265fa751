from typing import Any

from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from assessments.api.red_flags import find_red_flag
from assessments.api.views import DeferredJsonErrorsView
from assessments.integrations.cds_hooks import patient_view
from assessments.integrations.cds_hooks.api.authentication import JwtAuthentication
from assessments.integrations.cds_hooks.api.serializers import CdsFeedbackSerializer
from assessments.integrations.cds_hooks.services import create_cards, record_feedback
from assessments.integrations.cds_hooks.types import (
    CdsDiscoveryBody,
    CdsRequestBody,
    CdsResponseBody,
)
from assessments.integrations.cors import CrossOriginView
from assessments.integrations.terminology.selectors import get_site_index
from diagnosis_site.accounts.decorators import allow_assessors
from diagnosis_site.api.authentication import BearerTokenAuthentication
from diagnosis_site.api.components import create_component
from diagnosis_site.api.requests import MEGABYTE, ApiRequest, build_public_url
from diagnosis_site.api.schema_types import build_schema, get_component
from diagnosis_site.exceptions import ServiceError
from diseases import get_disease, list_disease_keys, list_diseases
from diseases.value_sets.index import get_standard_index
from patients.api_parameters import DISEASE_KEY_PARAMETER, get_disease_or_404

CLINIC_EXTENSION = "pretest.clinic"
EXAMPLE_REQUEST = {
    "hook": patient_view.HOOK,
    "hookInstance": "5f0c1c9e-6a0b-4c53-9d0e-2f6a7b1c8d34",
    "context": {"userId": "Practitioner/7", "patientId": "42"},
    "prefetch": {
        "patient": {
            "resourceType": "Patient",
            "id": "42",
            "gender": "male",
            "birthDate": "1961-04-09",
        },
        "observations": None,
        "conditions": None,
    },
}


@extend_schema(tags=["cds-hooks"])
class CdsView(CrossOriginView):
    authentication_classes: Any = (JwtAuthentication, BearerTokenAuthentication)
    takes_idempotency_key = False  # both POST endpoints are safe to retry


class CdsDiscoveryView(CdsView):
    authentication_classes = permission_classes = ()

    @extend_schema(
        operation_id="list_cds_services",
        summary="The services",
        responses=get_component(CdsDiscoveryBody),
    )
    def get(self, request: Request) -> Response:
        index = get_site_index()
        descriptions = [
            patient_view.describe_service(disease, index) for disease in list_diseases()
        ]
        return Response(CdsDiscoveryBody(services=descriptions))


class CdsServiceView(CdsView, DeferredJsonErrorsView):
    max_body_bytes = 10 * MEGABYTE
    takes_clinic = True

    def get_clinic_key(self, body: dict[str, Any]) -> object:
        extension = body.get("extension")
        return extension.get(CLINIC_EXTENSION) if isinstance(extension, dict) else None

    @allow_assessors
    @extend_schema(
        operation_id="call_cds_service",
        summary="Cards for a chart that has been opened",
        description="Low risk gives no card. No assessment is stored.",
        parameters=[DISEASE_KEY_PARAMETER],
        request=create_component(
            "CdsCall", build_schema(CdsRequestBody) | {"example": EXAMPLE_REQUEST}
        ),
        responses={
            200: get_component(CdsResponseBody),
            412: OpenApiResponse(None, "No patient was prefetched."),
        },
    )
    def post(self, request: ApiRequest, key: str) -> Response:
        disease, body = get_disease_or_404(key), request.data
        errors = [json_error.to_error_detail() for json_error in self.json_errors]
        extracted = patient_view.parse_request(body, disease, get_site_index(), errors)
        site_url = build_public_url(request, "/").removesuffix("/")
        cards = create_cards(
            user=request.user, disease=disease, extracted=extracted, site_url=site_url
        )
        return Response(CdsResponseBody(cards=cards))

    def annotate_outage(self, error: ServiceError) -> None:
        if (key := self.kwargs["key"]) in list_disease_keys():
            disease = get_disease(key)
            extracted = patient_view.parse_request(
                self.request.data, disease, get_standard_index(), ()
            )
            error.extra = find_red_flag([disease], extracted.get_answers())


class CdsFeedbackView(CdsView):
    @allow_assessors
    @extend_schema(
        operation_id="send_cds_feedback",
        summary="Say what became of cards",
        parameters=[DISEASE_KEY_PARAMETER],
        request=CdsFeedbackSerializer,
        responses={200: {"type": "object"}},
    )
    def post(self, request: ApiRequest, key: str) -> Response:
        disease, body = get_disease_or_404(key), self.validate_body(CdsFeedbackSerializer)
        record_feedback(user=request.user, disease=disease, outcomes=body["feedback"])
        return Response({})
