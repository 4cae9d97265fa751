"""Views for login, logout and form recovery."""

from uuid import UUID

from django.conf import settings
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST

from diagnosis_site.accounts import sessions
from diagnosis_site.accounts.decorators import (
    AuthenticatedRequest,
    allow_all_roles,
    allow_anonymous,
)
from diagnosis_site.accounts.form_recovery.responses import redirect_to_form
from diagnosis_site.accounts.form_recovery.storage import load_pending_forms
from diagnosis_site.accounts.forms import LoginForm, TotpCodeForm
from diagnosis_site.accounts.models import User
from diagnosis_site.accounts.selectors import has_second_factor
from diagnosis_site.accounts.services import login, second_factor
from diagnosis_site.accounts.sso.exceptions import LoginRejectedError
from diagnosis_site.accounts.sso.services import audit_rejection
from diagnosis_site.accounts.views.enrolment import handle_enrolment
from diagnosis_site.forms import catch_form_errors, get_post_data


@allow_anonymous
def log_in(request: HttpRequest) -> HttpResponse:
    if request.user.is_authenticated and request.method != "POST" and "next" in request.GET:
        return redirect(get_next_url(request))
    form = LoginForm(get_post_data(request))
    if form.is_valid():
        with catch_form_errors(form):
            return continue_login(
                request, login.authenticate_credentials(request, **form.cleaned_data)
            )
    context = {
        "form": form,
        "next": get_next_url(request),
        "has_admin": User.objects.filter_active_admins().exists(),
        # The callback returns to `SITE_URL`, so the session cookie must be set on that host.
        "sso_url": settings.SITE_URL + reverse("sso-start") if settings.OIDC_ISSUER else None,
    }
    return render(request, "accounts/login.html", context)


def continue_login(request: HttpRequest, user: User, next_url: str | None = None) -> HttpResponse:
    """Redirect `user`, whose first factor is verified, to the second factor or to `next_url`.

    `next_url` must be a local path. It defaults to the `next` parameter.
    """
    next_url = next_url or get_next_url(request)
    if not user.role:
        return reject_login(request, LoginRejectedError("no_role", user))
    if login.start_login(request, user):
        return _redirect_after_login(request, user, next_url)
    return redirect_to_login(next_url, "sign-in-code")


def reject_login(request: HttpRequest, error: LoginRejectedError) -> HttpResponse:
    """Audit `error`, and render the page that explains it."""
    audit_rejection(error)
    context = {"error": error, "next": get_next_url(request)}
    response = render(request, "accounts/login_rejected.html", context, status=error.status)
    # The language form returns to its referrer, which would replay the provider's response.
    response["Referrer-Policy"] = "strict-origin"
    return response


@allow_anonymous
def verify_second_factor(request: HttpRequest) -> HttpResponse:
    if not (user := login.get_pending_two_factor_user(request)):
        return redirect_to_login(get_next_url(request))
    if has_second_factor(user):
        response = _handle_code_form(request, user)
    else:
        response = handle_enrolment(request, user)
    if response:
        return response
    login.complete_login(request, user)
    return _redirect_after_login(request, user, get_next_url(request))


@allow_anonymous
@require_POST
def log_out(request: HttpRequest) -> HttpResponse:
    sessions.end_session(request)
    return redirect("sign-in")


@allow_all_roles
def recover_form(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    if form := load_pending_forms(request, request.user).get(str(id)):
        return redirect_to_form(request, str(id), form)
    return render(request, "accounts/pending_form_missing.html")


def _handle_code_form(request: HttpRequest, user: User) -> HttpResponse | None:
    form = TotpCodeForm(get_post_data(request))
    if form.is_valid():
        with catch_form_errors(form):
            second_factor.verify_totp_code(user=user, code=form.cleaned_data["code"])
            return None
    return render(request, "accounts/totp_code.html", {"form": form})


def _redirect_after_login(request: HttpRequest, user: User, next_url: str) -> HttpResponse:
    if next_url == "/" and (form_ids := list(load_pending_forms(request, user))):
        next_url = reverse("held-form", args=[form_ids[0]])
    return redirect(next_url)


def get_next_url(request: HttpRequest) -> str:
    """Return the `next` parameter if it is a local path, and otherwise `/`."""
    next_url = request.POST.get("next") or request.GET.get("next", "")
    is_local = next_url.startswith("/") and url_has_allowed_host_and_scheme(next_url, None)
    return next_url if is_local and next_url.isprintable() else "/"
