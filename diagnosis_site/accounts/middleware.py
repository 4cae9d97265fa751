"""Access control and duplicate-submission handling for pages."""

import logging
from http.cookies import SimpleCookie
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import Error
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin

from diagnosis_site.accounts.form_recovery.responses import (
    build_login_redirect,
    finish_recovery,
    load_recovered_form,
    save_form_for_recovery,
)
from diagnosis_site.accounts.form_recovery.storage import PostedForm
from diagnosis_site.accounts.form_tokens import FormToken, read_form_token, set_form_owner
from diagnosis_site.accounts.memberships import activate_page_scope, reject_foreign_clinic
from diagnosis_site.accounts.sessions import get_logged_in_user
from diagnosis_site.accounts.submissions import (
    CANCELLED_RESPONSE,
    COMMAND_HEADER,
    Submission,
    report_outcome,
)
from diagnosis_site.middleware import PageOnlyMixin, is_api_request

logger = logging.getLogger(__name__)


def is_protected_form(request: HttpRequest) -> bool:
    """Return whether `request` is a POST to a view that requires a login."""
    match = request.resolver_match
    return request.method == "POST" and match is not None and not hasattr(match.func, "is_public")


class AccessMiddleware(PageOnlyMixin, MiddlewareMixin):
    """Enforces the roles that a page view declares, and drives form recovery after a login."""

    def process_view(self, request: HttpRequest, view: Any, *_: Any) -> HttpResponse | None:
        if is_api_request(request):
            return None
        if user := get_logged_in_user(request):
            set_form_owner(request, user.id)
            load_recovered_form(request, user)
            activate_page_scope(request, user)
        if not getattr(view, "is_public", False):
            if not user:
                response = (
                    save_form_for_recovery(request, None) if is_protected_form(request) else None
                )
                return response or build_login_redirect(request)
            if not user.has_role(*getattr(view, "roles", ())):
                raise PermissionDenied
            if error_response := reject_foreign_clinic(request, view):
                return error_response
        request.is_authorized = True  # type: ignore[attr-defined]
        return None

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        response = finish_recovery(request, response)
        response.headers.setdefault("Cache-Control", "no-store")
        return response


class SubmitOnceMiddleware(PageOnlyMixin, MiddlewareMixin):
    """Replays the stored response to a duplicate POST instead of calling the view again.

    It must precede the session and CSRF middleware, whose cookies it stores and replays.
    """

    def process_view(self, request: HttpRequest, *_: Any) -> HttpResponse | None:
        # htmx posts only lookups and previews, each of which reuses its form's token.
        if is_api_request(request) or "HX-Request" in request.headers:
            return None
        token = read_form_token(request)
        is_cancellation = request.headers.get(COMMAND_HEADER) == "cancel"
        if is_cancellation and not (token and token.owner_id):
            return HttpResponse(status=409)
        if not token:
            return None
        submission = Submission(request)
        if not (row := submission.claim_submission()):
            if is_cancellation:
                submission.store_response(CANCELLED_RESPONSE)
                return CANCELLED_RESPONSE.to_response()
            request.submission = submission  # type: ignore[attr-defined]
            return None
        if not row.encrypted_response:
            return _render_unconfirmed_form(request, token)
        stored_response = submission.decrypt_response(row)
        if stored_response != CANCELLED_RESPONSE and not stored_response.is_visible_to(request):
            return render(request, "accounts/duplicate_form.html", status=409)
        request.replayed_cookies = stored_response.set_cookies  # type: ignore[attr-defined]
        return stored_response.to_response()

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        # After a double click, the browser has discarded the first response and its cookies.
        # They are set here, because the session middleware deletes a cookie that has been rotated.
        for header in getattr(request, "replayed_cookies", ()):
            response.cookies.update(SimpleCookie(header))
        if submission := getattr(request, "submission", None):
            try:
                submission.finish(request, response)
            except Error:  # the user must still see the response
                logger.exception("Could not store the response to a form submission")
        if COMMAND_HEADER in request.headers:
            report_outcome(request, response)
        return response


def _render_unconfirmed_form(request: HttpRequest, token: FormToken) -> HttpResponse:
    posted_form = None
    if (user := get_logged_in_user(request)) and str(user.id) == token.owner_id:
        set_form_owner(request, user.id)
        posted_form = PostedForm.from_request(request)
    return render(
        request, "accounts/unconfirmed_form.html", {"posted_form": posted_form}, status=409
    )
