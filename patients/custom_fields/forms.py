from typing import Any

from django import forms

from diagnosis_site.languages.numbers import NumberField
from patients.models.custom_fields import FieldDirection, FieldKind


class LinesField(forms.Field):
    """A list of strings, entered one per line."""

    widget = forms.Textarea(attrs={"rows": 3})

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> list[str]:
        return [line for line in (value or "").splitlines() if line.strip()]


class LabelForm(forms.Form):
    label = forms.CharField(help_text="The question as doctors read it")


class DefinitionForm(LabelForm):
    name = forms.CharField(
        help_text="Its key in files and the API, like ferritin. It never changes."
    )
    kind = forms.ChoiceField(choices=FieldKind.choices, help_text="It never changes.")
    unit = forms.CharField(required=False, help_text="For a number")
    min = NumberField(label="Lowest plausible value", required=False, help_text="For a number")
    max = NumberField(label="Highest plausible value", required=False, help_text="For a number")
    choices = LinesField(required=False, help_text="For a choice: one on each line")
    direction = forms.TypedChoiceField(
        label="Effect on the risk", choices=FieldDirection.choices, coerce=int, required=False
    )
