"""Forms for patients, outcomes and opinions. They parse input; the services validate it."""

import unicodedata
from collections.abc import Mapping
from dataclasses import astuple
from typing import Any

from django import forms
from django.core.exceptions import BadRequest
from django.utils.translation import gettext, gettext_lazy, pgettext_lazy

from assessments.clinic.selectors.visits import VisitHistory
from assessments.forms import IntakeForm
from diagnosis_site.languages.formats import StrOrPromise
from diagnosis_site.localization import translate_text
from diseases.definition import Disease
from patients.models import OutcomeStatus, Revision
from patients.services.visits import OutcomeInput
from patients.validators import MAX_NAME_LENGTH, MAX_RECORD_NUMBER_LENGTH


def _build_date_field(label: StrOrPromise, help_text: str = "") -> forms.DateField:
    return forms.DateField(
        label=label,
        help_text=help_text,
        required=False,
        input_formats=["%Y-%m-%d"],
        widget=forms.DateInput({"type": "date"}, format="%Y-%m-%d"),
    )


def _build_boolean_field(
    label: StrOrPromise, yes_label: StrOrPromise, no_label: StrOrPromise, **options: Any
) -> forms.TypedChoiceField:
    return forms.TypedChoiceField(
        label=label,
        choices=[("yes", yes_label), ("no", no_label)],
        coerce=lambda value: value == "yes",
        empty_value=None,
        widget=forms.RadioSelect,
        **options,
    )


class PatientSearchForm(forms.Form):
    text = forms.CharField(label=pgettext_lazy("verb", "Search"), max_length=MAX_NAME_LENGTH)


class PatientForm(forms.Form):
    record_number = forms.CharField(
        label=gettext_lazy("Record number"), max_length=MAX_RECORD_NUMBER_LENGTH
    )
    name = forms.CharField(
        label=gettext_lazy("Name"),
        max_length=MAX_NAME_LENGTH,
        required=False,
        widget=forms.TextInput({"dir": "auto"}),
    )
    birth_date = _build_date_field(gettext_lazy("Date of birth"))
    phone = forms.CharField(
        label=gettext_lazy("Phone number"),
        help_text=gettext_lazy("For the recall list"),
        required=False,
        widget=forms.TelInput({"dir": "ltr"}),
    )


class PatientEditForm(PatientForm):
    """Submits its initial values as hidden inputs, so that only changed fields are saved."""

    version = forms.IntegerField(required=False, widget=forms.HiddenInput)

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        for name in PatientForm.base_fields:
            self.fields[name].show_hidden_initial = True

    def get_changes(self) -> dict[str, Any]:
        return {name: self.cleaned_data[name] for name in self.changed_data if name != "version"}


class OutcomeForm(forms.Form):
    outcome = _build_boolean_field(
        gettext_lazy("Result"),
        pgettext_lazy("outcome", "Positive"),
        pgettext_lazy("outcome", "Negative"),
        required=False,
    )
    status = forms.ChoiceField(
        label=gettext_lazy("How certain is it?"),
        help_text=gettext_lazy(
            "Only confirmed outcomes check the model, and by default only they train one"
        ),
        choices=[
            (OutcomeStatus.CONFIRMED.value, gettext_lazy("Confirmed by a test")),
            *OutcomeStatus.choices[1:],
        ],
        widget=forms.RadioSelect,
    )
    test = forms.CharField(
        label=gettext_lazy("Test"),
        max_length=100,
        required=False,
        widget=forms.TextInput({"list": "outcome-tests"}),
    )
    date = _build_date_field(gettext_lazy("Date of the test"))
    revises = forms.IntegerField(widget=forms.HiddenInput)

    def __init__(self, disease: Disease, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["outcome"].help_text = gettext("Positive means %(outcome)s") % {
            "outcome": translate_text(disease.outcome)
        }
        if disease.outcome_types:
            self.fields["type"] = forms.ChoiceField(
                label=gettext_lazy("Type, if positive"),
                choices=[
                    ("", gettext_lazy("Not stated")),
                    *((key, translate_text(label)) for key, label in disease.outcome_types.items()),
                ],
                required=False,
            )

    def get_finding(self) -> OutcomeInput:
        details = {k: v for k, v in self.cleaned_data.items() if k not in ("outcome", "revises")}
        return OutcomeInput(result=self.cleaned_data["outcome"], **details)

    def get_confirmation(self) -> str:
        """Return the confirmation checkbox's value, which is valid only for these field values."""
        return "|".join(map(str, astuple(self.get_finding())))


class OpinionForm(forms.Form):
    agrees = _build_boolean_field(
        gettext_lazy("Do you agree with this result?"),
        gettext_lazy("I agree"),
        gettext_lazy("I disagree"),
        error_messages={"required": gettext_lazy("Say whether you agree.")},
    )
    reason = forms.CharField(
        label=gettext_lazy("Reason"),
        help_text=gettext_lazy("Needed if you disagree"),
        max_length=500,
        required=False,
    )


class PatientMergeForm(forms.Form):
    duplicate = forms.CharField(
        label="The duplicate’s record number", max_length=MAX_RECORD_NUMBER_LENGTH
    )


class PatientEraseForm(forms.Form):
    """Is valid only if the user types `expected_number`, the patient's record number."""

    record_number = forms.CharField(
        label="Type the record number to confirm", max_length=MAX_RECORD_NUMBER_LENGTH
    )

    def __init__(self, expected_number: str, *args: Any) -> None:
        super().__init__(*args)
        self._expected_number = expected_number

    def clean_record_number(self) -> str:
        if (
            unicodedata.normalize("NFC", self.cleaned_data["record_number"])
            != self._expected_number
        ):
            raise forms.ValidationError("That is not this patient’s record number.")
        return self._expected_number


def get_base_revision(form: IntakeForm, history: VisitHistory) -> Revision:
    """Return the revision from which the bound `form` was rendered."""
    revisions_by_number = {str(revision.number): revision for revision in history.revisions}
    if not (base := revisions_by_number.get(form.get_text("revises"))):
        raise BadRequest(f"`revises` is not a revision number of visit {history.visit.id}.")
    return base


def merge_answers(
    history: VisitHistory, base: Revision, edited: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the current answers of `history`, with the changes that `edited` makes to `base`."""
    names = history.disease.fields.names
    edits = {name: edited.get(name) for name in names if edited.get(name) != base.answers.get(name)}
    return {**history.revision.answers, **edits}
