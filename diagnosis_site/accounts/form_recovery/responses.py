"""Responses to unauthenticated requests, and restoration of their forms after login."""

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.datastructures import MultiValueDict
from django.utils.translation import gettext

from diagnosis_site.accounts.form_recovery import storage
from diagnosis_site.accounts.form_recovery.storage import PostedForm, get_referring_path
from diagnosis_site.accounts.form_tokens import read_form_token
from diagnosis_site.accounts.models import User

RECOVERY_SESSION_KEY = "returning_form"


def build_login_redirect(request: HttpRequest) -> HttpResponse:
    is_page = request.method != "POST" and "HX-Request" not in request.headers
    next_url = request.get_full_path() if is_page else get_referring_path(request)
    return _adapt_redirect_for_htmx(request, redirect_to_login(next_url))


def save_form_for_recovery(request: HttpRequest, current_user: User | None) -> HttpResponse | None:
    """Store the posted form and redirect to its recovery, via login if `current_user` is None.

    Returns None if the form has no data, or its token identifies no active user.
    """
    form, token = PostedForm.from_request(request), read_form_token(request)
    if not (form.answers and token and token.owner_id):
        return None
    if not (owner := User.objects.filter(id=token.owner_id, is_active=True).first()):
        return None
    pending_form, key = storage.store_pending_form(request, owner, form)
    next_url = reverse("held-form", args=[pending_form.id])
    if not current_user:
        messages.info(
            request, gettext("Your answers are kept. They will come back when you sign in.")
        )
    response = _adapt_redirect_for_htmx(
        request, redirect(next_url) if current_user else redirect_to_login(next_url)
    )
    storage.set_key_cookie(response, key)
    return response


def redirect_to_form(request: HttpRequest, pending_form_id: str, form: PostedForm) -> HttpResponse:
    """Redirect to the page of `form`, whose view calls `restore_form`."""
    request.session[RECOVERY_SESSION_KEY] = pending_form_id
    notices = [gettext("Your answers are back, but not yet saved. Send them again.")]
    if form.had_files:
        notices.append(gettext("Choose the file again: files are not kept."))
    messages.warning(request, " ".join(notices))
    return redirect(form.form_url)


def load_recovered_form(request: HttpRequest, user: User) -> None:
    """Set `request.recovered_form` if `request` follows the redirect of `redirect_to_form`."""
    if RECOVERY_SESSION_KEY not in request.session or request.method != "GET":
        return
    form = storage.load_pending_forms(request, user).get(request.session[RECOVERY_SESSION_KEY])
    if form is None:
        del request.session[RECOVERY_SESSION_KEY]
    elif "HX-Request" not in request.headers and request.get_full_path() == form.form_url:
        request.recovered_form = form  # type: ignore[attr-defined]


def restore_form[Form: BaseForm](request: HttpRequest, form: Form) -> Form:
    """Bind `form` to the data that its user posted after their session expired, if there is any.

    Call it just before rendering, so that the view cannot act on the recovered data.
    """
    recovered_form = getattr(request, "recovered_form", None)
    if recovered_form and form.fields.keys() & recovered_form.answers.keys():
        form.data, form.is_bound = MultiValueDict(recovered_form.answers), True
        form.full_clean()
        request.is_form_restored = True  # type: ignore[attr-defined]
    return form


def finish_recovery(request: HttpRequest, response: HttpResponse) -> HttpResponse:
    """Delete the recovered form. If the view did not show it, list its answers instead."""
    form = getattr(request, "recovered_form", None)
    if not form or response.status_code >= 500:
        return response
    storage.delete_pending_form(request.session.pop(RECOVERY_SESSION_KEY))
    if response.status_code == 200 and hasattr(request, "is_form_restored"):
        return response
    return render(request, "accounts/unsent_form.html", {"posted_form": form, "can_send": True})


def _adapt_redirect_for_htmx(request: HttpRequest, response: HttpResponse) -> HttpResponse:
    """Convert `response` to a full-page `HX-Redirect` if htmx sent `request`.

    Otherwise htmx would follow the redirect and swap its target into a page fragment.
    """
    if "HX-Request" in request.headers:
        return HttpResponse(status=401, headers={"HX-Redirect": response["Location"]})
    return response
