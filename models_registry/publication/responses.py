"""The downloads that the page and the API share."""

from django.http import HttpResponse, StreamingHttpResponse
from django.utils.http import content_disposition_header

from diagnosis_site.accounts.models import User
from diagnosis_site.spreadsheet import build_csv_response
from models_registry.models import ModelVersion
from models_registry.publication import services


def build_bundle_response(user: User, version: ModelVersion) -> HttpResponse:
    filename = f"{version.disease}-v{version.number}-publication.zip"
    return HttpResponse(
        services.export_bundle(user=user, version=version),
        content_type="application/octet-stream",
        headers={"Content-Disposition": content_disposition_header(True, filename)},
    )


def build_predictions_response(user: User, version: ModelVersion) -> StreamingHttpResponse:
    return build_csv_response(
        f"{version.disease}-v{version.number}-predictions.csv",
        services.PREDICTION_COLUMNS,
        services.export_predictions(user=user, version=version),
    )
