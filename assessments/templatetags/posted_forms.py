"""The labels of a posted form's answers, for pages that cannot render the form. Makes no query."""

from collections.abc import Iterator

from django import forms, template
from django.utils.translation import gettext

from assessments.clinic.forms import OpinionForm, OutcomeForm, PatientEditForm, PatientSearchForm
from assessments.forms import FormQuestion, IntakeForm
from assessments.screening.forms import ScreeningForm
from diagnosis_site.accounts.form_recovery.storage import PostedForm
from diagnosis_site.localization import translate_text
from diseases import list_diseases
from diseases.formatting import format_unit

register = template.Library()
FORM_CLASSES = (ScreeningForm, PatientEditForm, PatientSearchForm, OutcomeForm, OpinionForm)
INTERNAL_NAMES = (
    "nonce",
    "revises",
    "version",
    "form_clinic",
    "confirm_patient",
    "confirm_outcome",
    "confirm_history",
    "recorded-diagnoses",
)


@register.filter
def list_posted_answers(posted_form: PostedForm | None) -> list[tuple[str, str]]:
    """Return (label, text) for each non-blank answer of `posted_form`, in the active language."""
    answers = {
        name: text
        for name, values in (posted_form.field_items if posted_form else ())
        if (text := ", ".join(filter(None, values)))
        and name not in INTERNAL_NAMES
        and not name.startswith("initial-")
    }
    return list(_describe_answers(answers))


def _describe_answers(answers: dict[str, str]) -> Iterator[tuple[str, str]]:
    # Diseases can reuse a field name, so the posted disease comes last and takes precedence.
    diseases = sorted(list_diseases(), key=lambda disease: disease.key == answers.get("disease"))
    intake_forms = [IntakeForm(disease) for disease in diseases]
    questions = {
        field.name: FormQuestion(form, field)
        for form in intake_forms
        for field in form.disease.fields
    }
    form_fields = {name: f for cls in FORM_CLASSES for name, f in cls.base_fields.items()}
    disease_names = {disease.key: translate_text(disease.name) for disease in diseases}
    for name, text in answers.items():
        if question := questions.get(name):
            unit = translate_text(format_unit(answers.get(f"{name}_unit", question.unit_name)))
            answer = dict(question.options).get(text, text)
            yield str(question.bound_field.label), f"{answer} {unit}".strip()
        elif field := form_fields.get(name):
            choices = dict(field.choices) if isinstance(field, forms.ChoiceField) else {}  # type: ignore[arg-type]
            yield str(field.label), str(choices.get(text, text))
        elif name == "disease":
            yield gettext("Disease"), disease_names.get(text, text)
        elif name.removesuffix("_unit") not in questions:
            yield name.replace("_", " "), text
