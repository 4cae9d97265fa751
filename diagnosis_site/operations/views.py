from django.conf import settings
from django.db import Error
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils.crypto import constant_time_compare
from django.views.decorators.http import require_safe

from diagnosis_site import __version__
from diagnosis_site.accounts.decorators import AuthenticatedRequest, allow_anonymous
from diagnosis_site.accounts.services.tokens import authenticate_token
from diagnosis_site.api.problem_details import PROBLEM_CONTENT_TYPE, build_problem
from diagnosis_site.jobs.models import ProcessHeartbeat
from diagnosis_site.operations.health import collect_health_snapshot, run_health_checks


@allow_anonymous
@require_safe
def check_liveness(request: HttpRequest) -> HttpResponse:
    return JsonResponse({"status": "ok"})


@allow_anonymous
@require_safe
def check_readiness(request: HttpRequest) -> HttpResponse:
    """Respond to a readiness probe, with 503 if the database is unavailable.

    The broker and workers are not checked, because assessments need neither.
    """
    try:
        ProcessHeartbeat.objects.exists()
    except Error:
        return _build_problem_response(503, "The database is not answering.")
    return JsonResponse({"status": "ok"})


@allow_anonymous
@require_safe
def export_metrics(request: HttpRequest) -> HttpResponse:
    from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

    from diagnosis_site.operations.metrics import SiteCollector

    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    if not (scheme.lower() == "bearer" and secret and _can_read_metrics(secret)):
        response = _build_problem_response(401, "Send the metrics token, or an admin's API token.")
        response["WWW-Authenticate"] = "Bearer"
        return response
    return HttpResponse(generate_latest(SiteCollector()), content_type=CONTENT_TYPE_PLAIN_0_0_4)


@require_safe
def show_status(request: AuthenticatedRequest) -> HttpResponse:
    health = collect_health_snapshot()
    results = run_health_checks(health)
    context = {
        "results": results,
        "problems": [result for result in results if result.advice],
        "heartbeats": health.heartbeats,
        "version": __version__,
    }
    return render(request, "operations/status.html", context)


def _can_read_metrics(secret: str) -> bool:
    if constant_time_compare(secret, settings.METRICS_TOKEN):
        return True
    token = authenticate_token(secret)
    return token is not None and token.user.is_admin


def _build_problem_response(status: int, detail: str) -> HttpResponse:
    return JsonResponse(
        build_problem(status, detail), status=status, content_type=PROBLEM_CONTENT_TYPE
    )
