"""The form of one row of the recall list."""

from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.translation import gettext, gettext_lazy, pgettext_lazy

from assessments.clinic.selectors.recalls import select_owners
from assessments.models import MAX_NOTE_LENGTH, Assessment


class RecallForm(forms.Form):
    """Submits its initial values as hidden inputs, so that only changed fields are saved."""

    note = forms.CharField(
        label=pgettext_lazy("about a call to a patient", "Note"),
        help_text=gettext_lazy("What happened on the call. Needed if the due date changes"),
        max_length=MAX_NOTE_LENGTH,
        required=False,
        widget=forms.TextInput({"dir": "auto"}),
    )
    due_date = forms.DateField(
        label=gettext_lazy("Due date"),
        input_formats=["%Y-%m-%d"],
        widget=forms.DateInput({"type": "date"}, format="%Y-%m-%d"),
        show_hidden_initial=True,
    )
    owner = forms.CharField(
        label=pgettext_lazy("person responsible for a recall", "Owner"),
        required=False,
        widget=forms.Select,
        show_hidden_initial=True,
    )

    def __init__(self, assessment: Assessment, data: QueryDict | None) -> None:
        owner, due_date = assessment.owner, assessment.due_date
        initial = {"due_date": due_date and due_date.isoformat(), "owner": owner and owner.username}
        super().__init__(data, initial=initial)
        # The current owner stays an option after leaving the clinic.
        owners = dict.fromkeys(filter(None, [*select_owners(assessment.clinic_id), owner]))
        options = [(user.username, str(user)) for user in owners]
        self.fields["owner"].widget.choices = [("", gettext("No owner")), *options]

    def get_changes(self) -> dict[str, Any]:
        return {name: self.cleaned_data[name] for name in self.changed_data if name != "note"}
