"""Views for a form posted during a database outage. They show its red flags and make no query."""

from django.http import HttpRequest
from django.template.response import TemplateResponse

from assessments.forms import IntakeForm
from diagnosis_site.accounts.form_recovery.storage import PostedForm
from diseases import get_disease, list_disease_keys
from diseases.definition import Disease


def redisplay_intake(request: HttpRequest, disease: Disease) -> TemplateResponse:
    """Render the posted intake form of `disease` again, with its answers and red flags."""
    form = IntakeForm(disease, request.POST)
    form.model_inputs = disease.starter_inputs
    return TemplateResponse(request, "assessments/intake.html", {"form": form})


def redisplay_answers(request: HttpRequest, **_: object) -> TemplateResponse:
    """List the posted answers of a page that needs a stored visit, or of a live preview."""
    key = request.POST.get("disease", "")
    form = IntakeForm(get_disease(key), request.POST) if key in list_disease_keys() else None
    context = {"form": form, "posted_form": PostedForm.from_request(request)}
    return TemplateResponse(request, "outage.html", context)
