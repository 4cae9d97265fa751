"""Views of the current user's own account."""

from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext

from diagnosis_site.accounts.decorators import AuthenticatedRequest, allow_all_roles
from diagnosis_site.accounts.forms import (
    ChangePasswordForm,
    CurrentPasswordForm,
)
from diagnosis_site.accounts.selectors import has_second_factor, is_second_factor_required
from diagnosis_site.accounts.services import second_factor
from diagnosis_site.accounts.services.login import confirm_password
from diagnosis_site.accounts.services.passwords import change_password
from diagnosis_site.accounts.views.enrolment import handle_enrolment
from diagnosis_site.forms import catch_form_errors, get_post_data


@allow_all_roles
def show_account(request: AuthenticatedRequest) -> HttpResponse:
    """Render the account page, and change the password on POST."""
    form = ChangePasswordForm(get_post_data(request))
    if form.is_valid():
        with catch_form_errors(form):
            confirm_password(request, request.user, form.cleaned_data["password"])
            change_password(user=request.user, password=form.cleaned_data["password1"])
            return _redirect_with_message(
                request, gettext("Your password is changed, and other browsers are signed out.")
            )
    context = {
        "form": form,
        "is_enrolled": has_second_factor(request.user),
        "is_required": is_second_factor_required(),
    }
    return render(request, "accounts/account.html", context)


@allow_all_roles
def set_up_second_factor(request: AuthenticatedRequest) -> HttpResponse:
    if has_second_factor(request.user):
        return redirect("account")
    response = handle_enrolment(request, request.user)
    return response or _redirect_with_message(
        request, gettext("Signing in now takes a code from your app.")
    )


@allow_all_roles
def remove_second_factor(request: AuthenticatedRequest) -> HttpResponse:
    form = CurrentPasswordForm(get_post_data(request))
    if form.is_valid():
        with catch_form_errors(form):
            confirm_password(request, request.user, form.cleaned_data["password"])
            second_factor.remove_own_second_factor(user=request.user)
            return _redirect_with_message(
                request, gettext("Signing in now takes only your password.")
            )
    return render(request, "accounts/remove_second_factor.html", {"form": form})


def _redirect_with_message(request: AuthenticatedRequest, message: str) -> HttpResponse:
    """Redirect to the account page with `message`, keeping the current session valid."""
    update_session_auth_hash(request, request.user)
    messages.success(request, message)
    return redirect("account")
