"""Error handlers. They return an HTML page, or problem details to an API client."""

import sys

from django.conf import settings
from django.contrib.auth.models import AnonymousUser
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.template.response import TemplateResponse
from django.utils.translation import gettext, ngettext

from diagnosis_site.accounts.form_recovery.responses import (
    build_login_redirect,
    save_form_for_recovery,
)
from diagnosis_site.accounts.form_recovery.storage import PostedForm, get_referring_path
from diagnosis_site.accounts.form_tokens import is_same_origin, read_form_token, set_form_owner
from diagnosis_site.accounts.middleware import is_protected_form
from diagnosis_site.accounts.sessions import get_logged_in_user
from diagnosis_site.api.problem_details import PROBLEM_CONTENT_TYPE, build_problem
from diagnosis_site.exceptions import RETRY_AFTER_SECONDS, ServiceUnavailableError
from diagnosis_site.languages.selection import activate_user_language
from diagnosis_site.middleware import is_api_request
from diagnosis_site.outages import is_outage


def handle_bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if is_outage(exception):  # Django reports a failed session write as a bad request
        return render_outage_page(request)
    return _render_error(
        request, 400, gettext("That request could not be read"), gettext("Go back and try again.")
    )


def handle_forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    activate_user_language(request)
    advice = gettext("Your role does not allow this. Ask an admin if you need it.")
    return _render_error(request, 403, gettext("You cannot open this page"), advice)


def handle_not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    activate_user_language(request)
    advice = gettext(
        "There is nothing at this address. Check it: addresses here end without a slash."
    )
    return _render_error(request, 404, gettext("Page not found"), advice)


def handle_server_error(request: HttpRequest) -> HttpResponse:
    # Django calls this while it handles the exception. API views report an outage themselves.
    if is_outage(sys.exception()) and not _expects_json(request):
        return render_outage_page(request)
    advice = gettext(
        "This may not have been saved. Try again, and tell an admin if it keeps happening."
    )
    return _render_error(request, 500, gettext("Something went wrong"), advice)


def handle_lockout(request: HttpRequest, *_: object) -> HttpResponse:
    seconds = int(settings.AXES_COOLOFF_TIME.total_seconds())
    advice = ngettext(
        "This account is locked after too many wrong passwords. Try again in %(minutes)s "
        "minute, or ask an admin to unlock it.",
        "This account is locked after too many wrong passwords. Try again in %(minutes)s "
        "minutes, or ask an admin to unlock it.",
        seconds // 60,
    ) % {"minutes": seconds // 60}
    response = _render_error(request, 429, gettext("Too many attempts"), advice)
    response["Retry-After"] = seconds
    return response


def handle_csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Save or redisplay the form of a `request` that failed the CSRF check.

    The usual cause is a page left open across a login, which rotates the token.
    """
    if _expects_json(request):
        return handle_forbidden(request, PermissionError(reason))
    if user := get_logged_in_user(request):
        set_form_owner(request, user.id)
    if is_protected_form(request) and (response := save_form_for_recovery(request, user)):
        return response
    if "HX-Request" in request.headers:
        return build_login_redirect(request)
    # Only a same-origin form is redisplayed, and it cannot be resubmitted.
    is_trusted = "Origin" in request.headers and is_same_origin(request)
    context = {
        "posted_form": PostedForm.from_request(request)
        if is_trusted and is_protected_form(request)
        else None,
        "page": get_referring_path(request),
    }
    return render(request, "accounts/unsent_form.html", context, status=403)


def _render_error(request: HttpRequest, status: int, title: str, advice: str) -> HttpResponse:
    if _expects_json(request):
        return JsonResponse(
            build_problem(status, advice), status=status, content_type=PROBLEM_CONTENT_TYPE
        )
    context = {"title": title, "advice": advice}
    if status in (400, 500):  # the session or the database may be what failed
        return HttpResponse(render_to_string("error.html", context), status=status)
    return render(request, "error.html", context, status=status)


def _expects_json(request: HttpRequest) -> bool:
    return is_api_request(request) or request.path.startswith("/api/")


def render_outage_page(request: HttpRequest) -> HttpResponse:
    """Return a 503 page without using the database. A posted form is shown as it was typed."""
    response = TemplateResponse(request, "outage.html")
    # The session is unreadable, so the token is the evidence that a user typed this on the site.
    token = read_form_token(request)
    if token and token.owner_id and (match := request.resolver_match):
        set_form_owner(request, token.owner_id)
        response.context_data = {"posted_form": PostedForm.from_request(request)}
        if fallback_view := getattr(match.func, "outage_view", None):
            response = fallback_view(request, **match.kwargs)
    overrides = {"user": AnonymousUser(), "messages": (), "is_outage": True}
    response.context_data = (response.context_data or {}) | overrides
    response.status_code = ServiceUnavailableError.status
    response["Retry-After"] = RETRY_AFTER_SECONDS
    return response.render()
