"""A disease's form as a Questionnaire."""

from typing import Any

from django.utils.translation import get_language, gettext

from assessments.integrations.extraction.elements import UCUM
from assessments.integrations.extraction.responses import RECORD_NUMBER
from assessments.integrations.formatting import (
    describe_estimate_scope,
    format_assessment_title,
)
from diagnosis_site.languages.formats import is_english_active
from diagnosis_site.localization import translate_text
from diseases.definition import Disease
from diseases.fields import (
    Choice,
    DisplayCondition,
    Field,
    Number,
    Unit,
    lowercase_label,
)
from diseases.formatting import (
    format_answer,
    format_unit,
)
from diseases.messages import (
    join_sentences,
)
from diseases.messages import mark_text as _
from diseases.value_sets.definitions import ConceptRole
from diseases.value_sets.loader import get_system_uri, list_concepts

Json = dict[str, Any]
EXTENSION_BASE_URL = "http://hl7.org/fhir/StructureDefinition"


def build_questionnaire(disease: Disease, base_url: str) -> Json:
    """Return the form of `disease` as a Questionnaire.

    No item is required, so that a red flag can be submitted on its own.
    """
    groups = [
        {
            "linkId": f"section-{number}",
            "text": translate_text(section.title),
            "type": "group",
            "item": items,
        }
        for number, section in enumerate(disease.sections, 1)
        if (
            items := [_build_item(disease, f, base_url) for f in section.fields if not f.is_retired]
        )
    ]
    requirements = gettext("It needs {fields}. A question left unanswered is unknown.").format(
        fields=", ".join(disease.required)
    )
    return {
        "resourceType": "Questionnaire",
        "id": disease.key,
        **get_language_element(),
        "url": f"{base_url}/Questionnaire/{disease.key}",
        "name": f"Pretest{disease.key.title()}",
        "title": format_assessment_title(disease),
        "status": "active",
        "subjectType": ["Patient"],
        "description": f"{describe_estimate_scope(disease)} {requirements}",
        "item": [
            {"linkId": RECORD_NUMBER, "text": gettext("Record number"), "type": "string"},
            *groups,
        ],
    }


def get_language_element() -> Json:
    """Return a resource's `language` element, which an English resource omits."""
    return {} if is_english_active() else {"language": get_language()}


def build_choice_coding(disease: Disease, field: Choice, option_value: str, base_url: str) -> Json:
    system = f"{base_url}/CodeSystem/{disease.key}-{field.name.replace('_', '-')}"
    return {
        "system": system,
        "code": option_value,
        "display": translate_text(format_answer(field, option_value)),
    }


def _build_item(disease: Disease, field: Field, base_url: str) -> Json:
    hints = [field.hint] if field.hint else []
    for condition, hint in field.conditional_hints:
        hints.append(
            _(
                "if {condition}: {hint}",
                condition=_describe_condition(disease, condition),
                hint=hint,
            )
        )
    text = " ".join([translate_text(field.label), *(f"({translate_text(hint)})" for hint in hints)])
    item: Json = {"linkId": field.name, "text": text, "type": "boolean"}
    # FHIR's `>=` would disable the item while the other answer is unknown.
    if conditions := [condition for condition in field.shown_when if condition.op != "not <"]:
        item["enableWhen"] = [_build_enable_when(disease, c, base_url) for c in conditions]
        item["enableBehavior"] = "all"
    if isinstance(field, Choice):
        options = [
            {"valueCoding": build_choice_coding(disease, field, w, base_url)} for w in field.words
        ]
        return item | {"type": "choice", "answerOption": options}
    if not isinstance(field, Number):
        return item
    if codings := _list_loinc_codings(field.name):
        item["code"] = codings
    if len(field.units) > 1:
        options = [_build_unit_extension("questionnaire-unitOption", unit) for unit in field.units]
        return item | {"type": "quantity", "extension": options}
    item_type, unit = "integer" if field.is_integer else "decimal", field.unit
    extensions = [
        {"url": f"{EXTENSION_BASE_URL}/{name}", f"value{item_type.title()}": limit}
        for name, limit in (("minValue", unit.low), ("maxValue", unit.high))
    ]
    if field.is_custom and unit.name:  # it has no UCUM code for the unit extension
        item["text"] += f" ({unit.name})"
    extensions += [_build_unit_extension("questionnaire-unit", unit)] if unit.ucum else []
    return item | {"type": item_type, "extension": extensions}


def _build_enable_when(disease: Disease, condition: DisplayCondition, base_url: str) -> Json:
    """Return `condition` as an `enableWhen`. In R4 too, `!=` holds for an unanswered question."""
    field, value = disease.fields[condition.field], condition.value
    answer: Json
    if isinstance(field, Choice):
        answer = {"answerCoding": build_choice_coding(disease, field, str(value), base_url)}
    elif not isinstance(field, Number):
        answer = {"answerBoolean": value}
    elif len(field.units) > 1:
        answer = {"answerQuantity": {"value": value, "system": UCUM, "code": field.unit.ucum}}
    else:
        answer = {"answerInteger" if field.is_integer else "answerDecimal": value}
    return {"question": field.name, "operator": condition.op.replace("==", "="), **answer}


def _describe_condition(disease: Disease, condition: DisplayCondition) -> str:
    field = disease.fields[condition.field]
    return join_sentences(
        lowercase_label(field.label), condition.op, format_answer(field, condition.value)
    )


def _list_loinc_codings(field_name: str) -> list[Json]:
    return [
        {"system": get_system_uri("loinc"), "code": concept.code.code}
        for concept in list_concepts(field_name, ConceptRole.OBSERVATION)
        if concept.code.system == "loinc"
    ]


def _build_unit_extension(extension: str, unit: Unit) -> Json:
    coding = {"system": UCUM, "code": unit.ucum, "display": translate_text(format_unit(unit.name))}
    return {"url": f"{EXTENSION_BASE_URL}/{extension}", "valueCoding": coding}
