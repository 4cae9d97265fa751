"""Views of single sign-on. They return 404 unless a provider is configured."""

from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_GET

from diagnosis_site.accounts.decorators import AuthenticatedRequest, allow_anonymous
from diagnosis_site.accounts.form_recovery.responses import restore_form
from diagnosis_site.accounts.forms import IdentityForm
from diagnosis_site.accounts.selectors import get_account
from diagnosis_site.accounts.sessions import end_session
from diagnosis_site.accounts.sso import services
from diagnosis_site.accounts.sso.claims import parse_claims
from diagnosis_site.accounts.sso.exceptions import LoginRejectedError
from diagnosis_site.accounts.views.login import continue_login, get_next_url, reject_login
from diagnosis_site.forms import catch_form_errors, get_post_data


@allow_anonymous
@require_GET
def start_sso_login(request: HttpRequest) -> HttpResponse:
    """Redirect to the provider. A link leads here: CSP `form-action` would block a form."""
    _require_provider()
    from diagnosis_site.accounts.sso.provider import start_authorization

    redirect_uri = request.build_absolute_uri(settings.SITE_URL + reverse("sso-callback"))
    try:
        url = start_authorization(request, redirect_uri, get_next_url(request))
    except LoginRejectedError as error:
        return reject_login(request, error)
    return HttpResponseRedirect(url)


@allow_anonymous
@require_GET
def finish_sso_login(request: HttpRequest) -> HttpResponse:
    """Verify the provider's response, and continue the login as after a correct password."""
    _require_provider()
    from diagnosis_site.accounts.sso.provider import finish_authorization

    try:
        claims, next_url = finish_authorization(request)
        # Only now, so that a forged response cannot log out the current user.
        end_session(request)
        account = services.authenticate_identity(parse_claims(claims))
    except LoginRejectedError as error:
        return reject_login(request, error)
    return continue_login(request, account, next_url)


def link_user(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    """Link the account `id` to a subject of the provider."""
    _require_provider()
    account = get_account(user=request.user, account_id=id)
    form = IdentityForm(get_post_data(request))
    if form.is_valid():
        with catch_form_errors(form):
            services.link_identity(user=request.user, account=account, **form.cleaned_data)
            messages.success(request, f"{account} can now use single sign-on.")
            return redirect("user", account.id)
    context = {"form": restore_form(request, form), "account": account}
    return render(request, "accounts/link_identity.html", context)


def _require_provider() -> None:
    if not settings.OIDC_ISSUER:
        raise Http404
