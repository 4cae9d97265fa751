"""REST endpoints for screenings."""

from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework.response import Response

from assessments.api.red_flags import add_red_flags, find_red_flag
from assessments.api.serializers import parse_assessment_input
from assessments.api.views import DeferredJsonErrorsView
from assessments.screening.api import schemas
from assessments.screening.api.serializers import parse_disease_keys, serialize_screening
from assessments.screening.selectors.screenings import view_screening
from assessments.screening.services.screenings import create_screening
from diagnosis_site.accounts.decorators import allow_assessors
from diagnosis_site.api.requests import ApiRequest
from diagnosis_site.api.views import ApiView
from diagnosis_site.exceptions import ServiceError
from diseases.screening.questionnaire import get_questionnaire


class ScreeningListView(DeferredJsonErrorsView):
    takes_clinic = True

    @allow_assessors
    @extend_schema(
        operation_id="screen",
        summary="Screen one patient for several diseases",
        description="An error still has `band` and `next_step` if the answers hold a red flag.",
        tags=["assessments"],
        request=schemas.SCREENING_REQUEST,
        responses={201: schemas.SCREENING_RESPONSE},
    )
    def post(self, request: ApiRequest) -> Response:
        body = request.data
        try:
            disease_keys = parse_disease_keys(body)
            assessment_input = parse_assessment_input(
                body, self.json_errors, ["diseases", "clinic"]
            )
            stored = create_screening(
                user=request.user, assessment_input=assessment_input, disease_keys=disease_keys
            )
        except ServiceError as error:
            add_red_flags([get_questionnaire().definition], [(body, error)])
            raise
        headers = {"Location": f"{request.path}/{stored.id}"}
        return Response(serialize_screening(stored.id, stored.results), 201, headers=headers)

    def annotate_outage(self, error: ServiceError) -> None:
        error.extra = find_red_flag([get_questionnaire().definition], self.request.data)


class ScreeningDetailView(ApiView):
    @allow_assessors
    @extend_schema(
        operation_id="get_screening",
        summary="A screening, with the current result for each disease",
        description="An integration sees only its own results. One that a clinician has "
        "corrected since is in `outdated`.",
        tags=["assessments"],
        responses=schemas.SCREENING_RESPONSE,
    )
    def get(self, request: ApiRequest, id: UUID) -> Response:
        state = view_screening(user=request.user, screening_id=id)
        assessments = state.list_readable_assessments(request.user)
        results = [assessment.serialize_result() for assessment in assessments]
        current = [part.assessment for part in state.parts]
        replaced_keys = [item.disease for item in assessments if item not in current]
        outdated_keys = dict.fromkeys([*state.outdated_keys, *replaced_keys])
        return Response(serialize_screening(id, results, outdated_keys))
