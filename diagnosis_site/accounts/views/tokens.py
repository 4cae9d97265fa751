"""Admin views of API tokens."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from diagnosis_site.accounts.decorators import AuthenticatedRequest
from diagnosis_site.accounts.form_recovery.responses import restore_form
from diagnosis_site.accounts.forms import TokenForm
from diagnosis_site.accounts.selectors import get_token, list_tokens
from diagnosis_site.accounts.services import tokens
from diagnosis_site.accounts.submissions import mark_result_page
from diagnosis_site.forms import catch_form_errors, get_post_data
from diagnosis_site.pagination import get_numbered_page

PAGE_SIZE = 100


def manage_tokens(request: AuthenticatedRequest) -> HttpResponse:
    """List the tokens. On POST, issue one and render its secret."""
    form, secret = TokenForm(get_post_data(request)), None
    if form.is_valid():
        with catch_form_errors(form):
            # A redirect would require storing the secret in the session, unencrypted.
            secret, form = tokens.issue_token(user=request.user, **form.cleaned_data), TokenForm()
    page = get_numbered_page(request, list_tokens(user=request.user), PAGE_SIZE)
    context = {"form": restore_form(request, form), "secret": secret, "page": page}
    response = render(request, "accounts/tokens.html", context)
    return mark_result_page(response) if secret else response


@require_POST
def revoke_token(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    token = get_token(user=request.user, token_id=id)
    tokens.revoke_token(user=request.user, token=token)
    messages.success(request, f"The token for {token.user} is revoked.")
    return redirect("tokens")
