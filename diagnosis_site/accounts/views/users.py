"""Admin views of user accounts."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from diagnosis_site.accounts.decorators import AuthenticatedRequest
from diagnosis_site.accounts.form_recovery.responses import restore_form
from diagnosis_site.accounts.forms import NewUserForm, UserForm
from diagnosis_site.accounts.lockout import get_locked_usernames
from diagnosis_site.accounts.models import User
from diagnosis_site.accounts.selectors import (
    get_account,
    has_second_factor,
    is_second_factor_required,
    list_accounts,
    select_identities,
)
from diagnosis_site.accounts.services import second_factor, users
from diagnosis_site.accounts.services.passwords import get_password_reset_path
from diagnosis_site.accounts.sso.services import unlink_identity
from diagnosis_site.accounts.submissions import mark_result_page
from diagnosis_site.forms import catch_errors_as_message, catch_form_errors, get_post_data
from diagnosis_site.pagination import get_numbered_page

PAGE_SIZE = 100
USER_ACTIONS: dict[str, tuple[Callable[..., str | None], str]] = {
    "switch-off": (users.deactivate_user, "{} is switched off and signed out."),
    "switch-on": (users.activate_user, "{} is switched on."),
    "unlock": (users.unlock_user, "{} is unlocked."),
    "unlink": (unlink_identity, "{} is unlinked from single sign-on."),
    "reset-password": (users.reset_password, ""),
    "reset-second-factor": (second_factor.reset_second_factor, "{} has no second factor now."),
}


def manage_users(request: AuthenticatedRequest) -> HttpResponse:
    """List the users, and create one on POST."""
    form = NewUserForm(get_post_data(request))
    if form.is_valid():
        with catch_form_errors(form):
            return _create_user(request, **form.cleaned_data)
    context = {
        "form": restore_form(request, form),
        "page": get_numbered_page(request, list_accounts(user=request.user), PAGE_SIZE),
        "locked_usernames": get_locked_usernames(),
        "is_required": is_second_factor_required(),
    }
    return render(request, "accounts/users.html", context)


def edit_user(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    account = get_account(user=request.user, account_id=id)
    clinic_keys = [clinic.key for clinic in account.clinics.all()]
    initial = {"name": account.name, "role": account.role, "clinics": clinic_keys}
    form = UserForm(get_post_data(request), initial=initial)
    if form.is_valid():
        with catch_form_errors(form):
            users.update_user(user=request.user, account=account, **form.cleaned_data)
            messages.success(request, "Saved. The change applies at once.")
            return _redirect_to_user(request, account)
    context = {
        "form": restore_form(request, form),
        "account": account,
        "locked_usernames": get_locked_usernames(),
        "is_enrolled": has_second_factor(account),
        "has_sso": bool(settings.OIDC_ISSUER),
        "identity": select_identities().filter(user=account).first(),
    }
    return render(request, "accounts/user.html", context)


@require_POST
def run_user_action(request: AuthenticatedRequest, id: UUID, button: str) -> HttpResponse:
    """Run the entry `button` of `USER_ACTIONS` on the account `id`."""
    account = get_account(user=request.user, account_id=id)
    if button not in USER_ACTIONS:
        raise Http404
    action, message = USER_ACTIONS[button]
    with catch_errors_as_message(request):
        if path := action(user=request.user, account=account):
            return _render_password_link(request, account, path)
        messages.success(request, message.format(account))
    return _redirect_to_user(request, account)


@require_POST
def require_second_factor(request: AuthenticatedRequest) -> HttpResponse:
    required = request.POST.get("required") == "yes"
    second_factor.require_second_factor(user=request.user, required=required)
    return redirect("users")


def _create_user(
    request: AuthenticatedRequest, password1: str, password2: str, **fields: Any
) -> HttpResponse:
    account = users.add_user(user=request.user, password=password1, **fields)
    if not password1:
        return _render_password_link(request, account, get_password_reset_path(account))
    messages.success(request, f"{account} can now sign in as {account.username}.")
    return redirect("users")


def _render_password_link(request: AuthenticatedRequest, account: User, path: str) -> HttpResponse:
    context = {
        "account": account,
        "link": request.build_absolute_uri(settings.SITE_URL + path),
        "hours": settings.PASSWORD_RESET_TIMEOUT // 3600,
    }
    return mark_result_page(render(request, "accounts/password_link.html", context))


def _redirect_to_user(request: AuthenticatedRequest, account: User) -> HttpResponse:
    """Redirect to the page of `account`, or to `/` if the current user is no longer an admin."""
    is_still_admin = User.objects.filter_active_admins().filter(id=request.user.id).exists()
    return redirect("user", account.id) if is_still_admin else redirect("/")
