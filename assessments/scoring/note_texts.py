"""The text of each result note, from its code and parameters."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from diseases.definition import Disease
from diseases.fields import Number
from diseases.formatting import format_percent, format_quantity, join_labels, join_phrases
from diseases.messages import deserialize_message, format_message
from diseases.messages import mark_text as _

NOTE_TEMPLATES = {
    "synthetic": _(
        "The live model was trained on synthetic data. Do not use its numbers for a patient."
    ),
    "not_counted": _("The probability is not counting {labels}."),
    "correlated_test": _("{label} adds nothing to the stronger result of a correlated test."),
    "band_kept_after_test": _(
        "The band is that of the estimate before the last test, which cannot rule the disease out."
    ),
    "band_from_partial_answers": _(
        "The estimate reaches this band whatever the missing answers are."
    ),
    "beyond_training_range": _(
        "{label} of {value} is beyond the training range, {low} to {high}. The estimate is less "
        "certain."
    ),
    "derived_lower_bound": _(
        "{label} is at least {value}, from the other answers. Enter it if it is known."
    ),
    # Translators: {assumptions} is a list of clauses such as "the patient is not pregnant".
    "assumption": _("This assumes that {assumptions}."),
    "prevalence": _("This assumes that {percent} of the people tested here are positive."),
    "site_prevalence": _(
        "This is set to the site's figure: {percent} of the people tested here are positive."
    ),
    "other_clinics_prevalence": _(
        "This level of risk comes from other clinics, where {percent} of the people tested were "
        "positive. It may be too high or too low here."
    ),
    "approximate": _("This method has no terms of its own, so its explanation is approximate."),
}


def format_note(disease: Disease, code: str, parameters: Mapping[str, Any]) -> str:
    """Return the text of the note `code`. Raises `LookupError` for an unknown code or field."""
    if "message" in parameters:
        message: str = deserialize_message(parameters["message"])
        return message
    template = NOTE_TEMPLATES[code]
    if not parameters:
        return template
    if "fields" in parameters:
        return _format_list_note(disease, code, tuple(parameters["fields"]))
    if "prevalence" in parameters:
        return _format_prevalence_note(code, parameters["prevalence"])
    return _format_field_note(disease, code, **parameters)


@lru_cache(maxsize=4096)
def _format_list_note(disease: Disease, code: str, names: tuple[str, ...]) -> str:
    if code == "assumption":
        assumptions = join_phrases([disease.assumed_no[name] for name in names])
        return format_message(NOTE_TEMPLATES[code], assumptions=assumptions)
    return format_message(NOTE_TEMPLATES[code], labels=join_labels(disease.fields, names))


@lru_cache
def _format_prevalence_note(code: str, prevalence: float) -> str:
    return format_message(NOTE_TEMPLATES[code], percent=format_percent(prevalence * 100, ".3g"))


@lru_cache(maxsize=4096)
def _format_field_note(disease: Disease, code: str, field: str, **numbers: float) -> str:
    if code == "correlated_test":
        labels = [term.label for term in disease.evidence_terms if field in term.fields]
        return format_message(NOTE_TEMPLATES[code], label=labels[0])
    definition = disease.fields[field]
    unit = definition.unit.name if isinstance(definition, Number) else ""
    quantities = {
        name: format_quantity(number, "" if name == "low" else unit)
        for name, number in numbers.items()
    }
    return format_message(NOTE_TEMPLATES[code], label=definition.label, **quantities)
