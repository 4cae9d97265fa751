"""The upload form and the mapping form, shared by imports and file scoring."""

from hashlib import sha256
from typing import Any

from django import forms
from django.contrib.humanize.templatetags.humanize import intcomma
from django.utils.functional import lazy
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext, gettext_lazy

from diagnosis_site.localization import translate_text
from diseases import list_diseases
from diseases.definition import Disease
from diseases.fields import Choice
from patients.parsing import limits
from patients.parsing.headings import get_field, get_target_label
from patients.parsing.preview import format_count

OPTION_LABELS = {
    "error": "A mistake: a bad row",
    "as_written": "A real value",
    "at_limit": "As the limit: >500 is 500",
    "uci": "Yes, that order",
    "one_by_one": "No, match them one by one",
    "reversed": "It is reversed: swap yes and no",
    "no_outcomes": "Import without outcomes",
    "correct": "It is correct as written",
    "blank": "Their last cells are blank",
}
SHORT_LABELS = {
    "column": "Holds",
    "unit": "Unit",
    "date_order": "Order",
    "limits": "Limits",
    "missing": "Also unknown",
}


def get_group_title(question: dict[str, Any]) -> str:
    """Return the title under which `question` is shown, or "" if it concerns the whole file."""
    return str(question.get("group") or (question["column"] and f"Column “{question['column']}”"))


def _describe_accepted_files() -> str:
    text = gettext(
        "CSV, TSV, Excel, SPSS or Stata, as it is. Up to %(size)s MB and %(count)s rows."
    )
    return text % {"size": limits.MAX_BYTES // limits.MEGABYTE, "count": intcomma(limits.MAX_ROWS)}


class UploadForm(forms.Form):
    disease = forms.ChoiceField(
        label=gettext_lazy("Disease"),
        choices=lambda: [
            (disease.key, translate_text(disease.name)) for disease in list_diseases()
        ],
        widget=forms.RadioSelect,
    )
    file = forms.FileField(
        label=gettext_lazy("File"),
        allow_empty_file=True,
        help_text=lazy(_describe_accepted_files, str)(),
    )


class MappingForm(forms.Form):
    """A form with a field for each decision in `mapping`, a serialized file mapping."""

    def __init__(self, disease: Disease, mapping: dict[str, Any], data: Any = None) -> None:
        super().__init__(data)
        self.disease, self.columns = disease, mapping.get("columns", [])
        # Named by id and not by position, so that a stale page cannot answer another question.
        self.decisions = {
            "q" + sha256(decision["id"].encode()).hexdigest()[:12]: decision
            for decision in mapping.get("decisions", [])
        }
        self.fields = {
            name: self._build_field(decision) for name, decision in self.decisions.items()
        }

    def get_answers(self) -> dict[str, str]:
        """Return the submitted options of open questions and changed decisions, by question id."""
        return {
            decision["id"]: self.cleaned_data[name]
            for name, decision in self.decisions.items()
            if name in self.data
            and (name in self.changed_data or decision["answer"] is None)
            and (self.cleaned_data[name] or not decision["options"])
        }

    def list_questions(self) -> list[forms.BoundField]:
        return [
            self[name] for name, decision in self.decisions.items() if decision["answer"] is None
        ]

    def group_questions(self) -> list[tuple[str, list[forms.BoundField]]]:
        groups: dict[str, list[forms.BoundField]] = {}
        for field in self.list_questions():
            groups.setdefault(get_group_title(self.decisions[field.name]), []).append(field)
        return list(groups.items())

    def list_column_fields(self) -> list[dict[str, Any]]:
        """Return each column of the file, with the form fields of its answered decisions."""
        fields_by_heading = self._group_answered_fields()
        return [
            column | {"fields": fields_by_heading.get(column["heading"], [])}
            for column in self.columns
        ]

    def list_file_fields(self) -> list[forms.BoundField]:
        """Return the form fields of the answered decisions that concern no single column."""
        return self._group_answered_fields().get("", [])

    def _group_answered_fields(self) -> dict[str, list[forms.BoundField]]:
        groups: dict[str, list[forms.BoundField]] = {}
        for name in sorted(
            self.decisions, key=lambda name: self.decisions[name]["id"].startswith("missing")
        ):
            if self.decisions[name]["answer"] is not None:
                groups.setdefault(self.decisions[name]["column"], []).append(self[name])
        return groups

    def _build_field(self, decision: dict[str, Any]) -> forms.Field:
        kind, _, subject = decision["id"].partition(":")
        target, _, cell_text = subject.partition(":")
        is_open, text = decision["answer"] is None, decision["text"]
        if not is_open and decision["column"]:
            text = f"“{cell_text}” means" if kind == "code" else SHORT_LABELS.get(kind, text)
        suggestion, labels = decision.get("suggestion"), decision.get("labels", {})
        initial = suggestion if is_open else decision["answer"]
        field_options = {"label": text, "initial": initial, "required": False}
        if not decision["options"]:
            hint = "" if decision["column"] else "Separate several with semicolons: 999; n/r"
            return forms.CharField(max_length=1000, help_text=hint, **field_options)
        choices = [
            (
                option,
                (labels.get(option) or self._get_option_label(kind, target, option))
                + (" (suggested)" if option == suggestion else ""),
            )
            for option in decision["options"]
        ]
        return forms.ChoiceField(
            choices=[("", "Choose…"), *choices] if is_open else choices,
            help_text=_format_evidence(decision),
            **field_options,
        )

    def _get_option_label(self, kind: str, target: str, option: str) -> str:
        if kind == "column":
            return get_target_label(self.disease, option)
        if kind in ("unit", "sheet", "field"):
            return option
        field = get_field(self.disease, target)
        if isinstance(field, Choice) and option in field.words:
            return field.options[field.words.index(option)].label
        return OPTION_LABELS.get(option, option.replace("_", " ").capitalize())


def _format_evidence(decision: dict[str, Any]) -> str:
    """Return the HTML of the number of rows that `decision` affects, and its sample cells."""
    row_count = f"(in {format_count(decision['rows'], 'row')})" if decision["rows"] else ""
    if not decision.get("samples"):
        return row_count
    samples = format_html_join(" ", "<samp>{}</samp>", ((cell,) for cell in decision["samples"]))
    return format_html("For example: {} {}", samples, row_count)
