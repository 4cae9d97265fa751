"""REST endpoints for assessments and disease definitions."""

from collections.abc import Sequence
from uuid import UUID

from django.http import StreamingHttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework.response import Response

from assessments.api import schemas
from assessments.api.filters import AssessmentFilterSerializer, filter_assessments
from assessments.api.red_flags import add_red_flags, find_red_flag_in_request
from assessments.api.serializers import (
    parse_assessment_input,
    parse_batch_inputs,
    parse_disease,
    serialize_disease,
    serialize_listed_assessment,
    stream_batch_results,
)
from assessments.models import Assessment
from assessments.replay import replay_assessment
from assessments.scoring.translation import translate_result
from assessments.selectors import select_assessments, view_assessment
from assessments.services import create_assessment, create_assessments
from diagnosis_site.accounts.decorators import allow_all_roles, allow_assessors
from diagnosis_site.api.parsers import JsonErrorDetail
from diagnosis_site.api.requests import MEGABYTE, ApiRequest
from diagnosis_site.api.views import ApiView
from diagnosis_site.audit.services import record_audit_entries
from diagnosis_site.exceptions import ServiceError
from diseases import list_diseases
from models_registry.serving import get_active_model_and_policy
from patients.api_parameters import DISEASE_KEY_PARAMETER, get_disease_or_404


class DeferredJsonErrorsView(ApiView):
    """Stores the parser's errors in `json_errors`, so that a handler can report a red flag."""

    json_errors: Sequence[JsonErrorDetail] = ()

    def handle_json_errors(self, json_errors: list[JsonErrorDetail]) -> None:
        self.json_errors = json_errors


@extend_schema(tags=["assessments"])
class AssessmentListView(DeferredJsonErrorsView):
    filter_serializer_class = AssessmentFilterSerializer
    takes_clinic = True

    @allow_assessors
    @extend_schema(
        operation_id="list_assessments",
        summary="List assessments, newest first",
        description="An integration sees only its own.",
        parameters=[AssessmentFilterSerializer],
        responses=schemas.LIST_ITEM_RESPONSE(many=True),
    )
    def get(self, request: ApiRequest) -> Response:
        def serialize_rows(rows: list[Assessment]) -> list[schemas.ListedResult]:
            record_audit_entries(
                request.user,
                "assessment.listed",
                patients=[assessment.visit.patient_id for assessment in rows],
                subjects=[assessment.id for assessment in rows],
            )
            return [serialize_listed_assessment(assessment) for assessment in rows]

        assessments = filter_assessments(select_assessments(request.user), self.validate_filters())
        return self.build_paginated_response(
            assessments.prefetch_related("visit__patient"), serialize_rows
        )

    @allow_assessors
    @extend_schema(
        operation_id="assess",
        summary="Assess one patient",
        description="An error still has `band` and `next_step` if the answers hold a red flag.",
        request=schemas.ASSESSMENT_REQUEST,
        responses={201: schemas.ASSESSMENT_RESPONSE},
        examples=schemas.build_request_examples(),
    )
    def post(self, request: ApiRequest) -> Response:
        body, disease = request.data, None
        try:
            disease = parse_disease(body)
            assessment_input = parse_assessment_input(body, self.json_errors, ["disease", "clinic"])
            result = create_assessment(
                user=request.user, disease=disease, assessment_input=assessment_input
            )
        except ServiceError as error:
            add_red_flags([disease] if disease else list_diseases(), [(body, error)])
            raise
        headers = {"Location": f"{request.path}/{result['id']}"}
        return Response(translate_result(result), 201, headers=headers)

    def annotate_outage(self, error: ServiceError) -> None:
        error.extra = find_red_flag_in_request(self.request.data)


class AssessmentBatchView(DeferredJsonErrorsView):
    max_body_bytes = 32 * MEGABYTE
    takes_clinic = True

    @allow_assessors
    @extend_schema(
        operation_id="assess_batch",
        summary=f"Assess up to {schemas.MAX_BATCH_ROWS:,} patients",
        description="`results` is in the order of `rows`. The good rows are stored together. "
        "A slow model lowers the row limit, which the error `too_many` gives as `max_rows`.",
        tags=["assessments"],
        request=schemas.BATCH_REQUEST,
        responses=schemas.BATCH_RESPONSE,
    )
    def post(self, request: ApiRequest) -> StreamingHttpResponse:
        disease = parse_disease(request.data)
        model, _ = get_active_model_and_policy(disease.key)
        inputs = parse_batch_inputs(request.data, self.json_errors, model)
        results = (
            create_assessments(user=request.user, disease=disease, inputs=inputs) if inputs else []
        )
        pairs = zip(request.data["rows"], results, strict=True)
        rejected = [(row, result) for row, result in pairs if isinstance(result, ServiceError)]
        add_red_flags([disease], rejected)
        request.data.clear()  # `request` is in a reference cycle, which would delay freeing it
        return StreamingHttpResponse(stream_batch_results(results), content_type="application/json")


class AssessmentDetailView(ApiView):
    @allow_assessors
    @extend_schema(
        operation_id="get_assessment",
        summary="An assessment, exactly as it was given",
        tags=["assessments"],
        responses=schemas.ASSESSMENT_RESPONSE,
    )
    def get(self, request: ApiRequest, id: UUID) -> Response:
        assessment = view_assessment(user=request.user, assessment_id=id)
        return Response(translate_result(assessment.serialize_result()))


class AssessmentReplayView(ApiView):
    @allow_assessors
    @extend_schema(
        operation_id="replay_assessment",
        summary="Score the stored answers again, with the model and policy of the time",
        tags=["assessments"],
        responses=schemas.REPLAY_RESPONSE,
    )
    def get(self, request: ApiRequest, id: UUID) -> Response:
        replay = replay_assessment(view_assessment(user=request.user, assessment_id=id))
        if replay["replayed"]:
            replay["replayed"] = translate_result(replay["replayed"])
        return Response(replay)


class DiseaseListView(ApiView):
    pagination_class = None

    @allow_all_roles
    @extend_schema(
        operation_id="list_diseases",
        summary="Every disease, with its fields",
        responses=schemas.DISEASE_RESPONSE(many=True),
    )
    def get(self, request: ApiRequest) -> Response:
        return Response([serialize_disease(disease) for disease in list_diseases()])


class DiseaseDetailView(ApiView):
    @allow_all_roles
    @extend_schema(
        operation_id="get_disease",
        summary="A disease's fields, units and ranges",
        parameters=[DISEASE_KEY_PARAMETER],
        responses=schemas.DISEASE_RESPONSE,
    )
    def get(self, request: ApiRequest, key: str) -> Response:
        return Response(serialize_disease(get_disease_or_404(key)))
