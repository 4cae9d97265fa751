"""Views that a one-time secret in the URL authorizes."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from diagnosis_site.accounts.decorators import allow_anonymous
from diagnosis_site.accounts.forms import FirstAdminForm, NewPasswordForm
from diagnosis_site.accounts.models import User
from diagnosis_site.accounts.services.first_admin import create_first_admin, is_first_admin_secret
from diagnosis_site.accounts.services.passwords import (
    is_password_reset_secret,
    set_password_by_link,
)
from diagnosis_site.accounts.views.login import continue_login
from diagnosis_site.forms import catch_form_errors, get_post_data


@allow_anonymous
def set_up_first_admin(request: HttpRequest, secret: str) -> HttpResponse:
    if not is_first_admin_secret(secret):
        return render(request, "accounts/invalid_link.html", status=404)
    form = FirstAdminForm(get_post_data(request))
    if form.is_valid():
        username, password = form.cleaned_data["username"], form.cleaned_data["password1"]
        with catch_form_errors(form):
            admin = create_first_admin(secret=secret, username=username, password=password)
            return continue_login(request, admin)
    return render(request, "accounts/first_admin.html", {"form": form})


@allow_anonymous
def set_password(request: HttpRequest, id: UUID, secret: str) -> HttpResponse:
    account = User.objects.exclude_service_accounts().filter(id=id).first()
    if not (account and is_password_reset_secret(account, secret)):
        return render(request, "accounts/invalid_link.html", status=404)
    form = NewPasswordForm(get_post_data(request))
    if form.is_valid():
        password = form.cleaned_data["password1"]
        with catch_form_errors(form):
            account = set_password_by_link(account=account, secret=secret, password=password)
            return continue_login(request, account)
    return render(request, "accounts/set_password.html", {"form": form, "account": account})
