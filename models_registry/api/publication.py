"""API views of a model version's publication bundle."""

from uuid import UUID

from django.http import HttpResponse, StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.response import Response

from diagnosis_site.accounts.decorators import allow_analysts
from diagnosis_site.api.requests import ApiRequest
from diagnosis_site.api.schema_types import get_component
from diagnosis_site.api.views import ApiView
from models_registry.publication import responses
from models_registry.publication.selectors import describe_publication
from models_registry.publication.services import start_analysis
from models_registry.publication.types import PublicationBody
from models_registry.selectors import get_version_with_records_or_404


class PublicationView(ApiView):
    @allow_analysts
    @extend_schema(operation_id="get_publication", responses=get_component(PublicationBody))
    def get(self, request: ApiRequest, id: UUID) -> Response:
        """A version's equation, and the state of the rest of its publication bundle."""
        return Response(
            describe_publication(request.user, get_version_with_records_or_404(request.user, id))
        )

    @allow_analysts
    @extend_schema(
        operation_id="start_publication",
        request=None,
        responses={202: get_component(PublicationBody), 409: None},
    )
    def post(self, request: ApiRequest, id: UUID) -> Response:
        """Compute the participants, learning curve and held-out predictions in the background."""
        version = get_version_with_records_or_404(request.user, id)
        start_analysis(user=request.user, version=version)
        body = describe_publication(request.user, version)
        return Response(body, 202, headers={"Location": request.path})


class PublicationBundleView(ApiView):
    @allow_analysts
    @extend_schema(
        operation_id="get_publication_bundle",
        responses={(200, "application/octet-stream"): OpenApiTypes.BINARY},
    )
    def get(self, request: ApiRequest, id: UUID) -> HttpResponse:
        """The publication bundle as a ZIP archive. Its report says what it lacks."""
        return responses.build_bundle_response(
            request.user, get_version_with_records_or_404(request.user, id)
        )


class HeldOutPredictionsView(ApiView):
    @extend_schema(
        operation_id="get_held_out_predictions", responses={(200, "text/csv"): str, 409: None}
    )
    def get(self, request: ApiRequest, id: UUID) -> StreamingHttpResponse:
        """Each held-out record's probability and outcome as CSV. The download is audited."""
        version = get_version_with_records_or_404(request.user, id)
        return responses.build_predictions_response(request.user, version)
