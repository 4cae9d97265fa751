from django import forms

from assessments.integrations.terminology.meanings import list_meanings_by_group


def list_meaning_choices() -> list[tuple[str, object]]:
    groups = list_meanings_by_group().items()
    return [("", "Choose a meaning"), *((name, list(labels.items())) for name, labels in groups)]


class CodeMappingForm(forms.Form):
    system = forms.CharField(
        label="Code system",
        max_length=200,
        required=False,
        help_text="Its URI or OID, as the health record sends it. Leave it empty if none is sent",
    )
    code = forms.CharField(max_length=64)
    meaning = forms.ChoiceField(
        choices=list_meaning_choices,
        help_text="A test or measurement gives this answer by its result. A diagnosis means yes",
    )
