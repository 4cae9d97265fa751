"""The admin's pages for CDS clients, and the prefilled form that a card links to."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext, gettext_noop
from django.views.decorators.http import require_safe

from assessments.forms import IntakeForm
from assessments.integrations.cds_hooks.forms import CdsClientForm, CdsClientUpdateForm
from assessments.integrations.cds_hooks.selectors import count_feedback, find_prefill, list_clients
from assessments.integrations.cds_hooks.services import audit_patient_action, save_client
from assessments.integrations.models import CdsClient
from assessments.integrations.retention import FEEDBACK_RETENTION_PERIOD
from diagnosis_site.accounts.decorators import AuthenticatedRequest, allow_doctors
from diagnosis_site.accounts.form_recovery.responses import restore_form
from diagnosis_site.api.requests import build_public_url
from diagnosis_site.forms import catch_form_errors, get_post_data
from diagnosis_site.localization import translate_text
from diseases.definition import Disease
from diseases.messages import (
    deserialize_message,
)

LINK_EXPIRED_MESSAGE = gettext_noop(
    "That link has expired, so nothing is filled in. Open the chart again for a new one."
)


def manage_clients(request: AuthenticatedRequest) -> HttpResponse:
    form = CdsClientForm(get_post_data(request))
    if _submit_client_form(request, form, CdsClient()):
        return redirect("cds-clients")
    context = {
        "form": form,
        "clients": list_clients(user=request.user),
        "discovery_url": build_public_url(request, reverse("cds-services")),
        "feedback": count_feedback(user=request.user),
        "retention_days": FEEDBACK_RETENTION_PERIOD.days,
    }
    return render(request, "integrations/clients.html", context)


def edit_client(request: AuthenticatedRequest, id: UUID) -> HttpResponse:
    client = get_object_or_404(list_clients(user=request.user), id=id)
    name, keys = client.name, [{"kid": kid, **key} for kid, key in client.keys.items()]
    initial = {
        "name": name,
        "issuer": client.issuer,
        "key_set": {"keys": keys},
        "is_active": client.is_active,
        "clinics": [clinic.key for clinic in client.user.clinic_scope.permitted_clinics],
    }
    form = CdsClientUpdateForm(get_post_data(request), initial=initial)
    if _submit_client_form(request, form, client):
        return redirect("cds-clients")
    return render(request, "integrations/client.html", {"form": form, "name": name})


def _submit_client_form(
    request: AuthenticatedRequest, form: CdsClientForm, client: CdsClient
) -> bool:
    """Save `client` from `form`, and return whether it was saved."""
    if form.is_valid():
        with catch_form_errors(form):
            save_client(user=request.user, client=client, **form.cleaned_data)
            messages.success(request, f"Saved {client.name}.")
            return True
    return False


@allow_doctors
@require_safe
def show_prefilled_form(request: AuthenticatedRequest, disease: Disease, id: UUID) -> HttpResponse:
    if not (prefill := find_prefill(user=request.user, disease=disease, prefill_id=id)):
        messages.warning(request, gettext(LINK_EXPIRED_MESSAGE))
        return redirect("intake", disease)
    audit_patient_action(request.user, "cds.link_opened", prefill.record_number)
    for note in prefill.notes:
        # 0.1.0 stored only the text.
        text = note if isinstance(note, str) else deserialize_message(note["parameters"]["message"])
        messages.info(request, translate_text(text))
    form = IntakeForm(disease, answers=prefill.answers, patient=prefill.record_number)
    return render(request, "assessments/intake.html", {"form": restore_form(request, form)})
