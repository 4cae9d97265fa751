"""The publication page of a model version, and its downloads."""

from uuid import UUID

from django.http import HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render

from diagnosis_site.accounts.decorators import AuthenticatedRequest, allow_analysts
from diagnosis_site.forms import catch_errors_as_message
from models_registry.publication import responses
from models_registry.publication.document import build_sections
from models_registry.publication.selectors import describe_publication
from models_registry.publication.services import start_analysis
from models_registry.selectors import get_version_with_records_or_404


@allow_analysts
def show_publication(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    """Show the publication report of the version `id`. A POST starts its analysis."""
    version = get_version_with_records_or_404(request.user, id)
    if request.method == "POST":
        with catch_errors_as_message(request):
            start_analysis(user=request.user, version=version)
        return redirect("model-publication", id)
    body = describe_publication(request.user, version)
    if request.htmx:
        is_running = body["status"] == "running"
        return HttpResponse(status=204, headers={} if is_running else {"HX-Refresh": "true"})
    sections = build_sections(request.user, version, body)
    context = {"version": version, "publication": body, "sections": sections}
    return render(request, "publication/page.html", context)


@allow_analysts
def download_bundle(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    return responses.build_bundle_response(
        request.user, get_version_with_records_or_404(request.user, id)
    )


def download_predictions(request: AuthenticatedRequest, id: UUID) -> HttpResponseBase:
    version = get_version_with_records_or_404(request.user, id)
    with catch_errors_as_message(request):
        return responses.build_predictions_response(request.user, version)
    return redirect("model-publication", id)
