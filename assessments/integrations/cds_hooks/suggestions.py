"""The draft orders that a card suggests. A client reports one's acceptance as `accepted`."""

from typing import Any, NamedTuple

from assessments.integrations.cds_hooks.types import CdsSuggestion
from assessments.scoring.types import Advice
from diagnosis_site.ids import new_id
from diagnosis_site.localization import translate_text
from diseases.definition import Disease
from diseases.messages import (
    format_message,
)
from diseases.messages import mark_text as _
from diseases.value_sets.definitions import ConceptRole
from diseases.value_sets.loader import get_system_uri, list_concepts

PRIORITIES = {"info": "routine", "warning": "urgent", "critical": "stat"}


class Order(NamedTuple):
    """A draft order. `field_name` is the form field that its result would fill, if any."""

    text: str
    field_name: str = ""


type Suggestion = list[Order]  # orders that are accepted together


def suggest_orders(disease: Disease, advice: Advice) -> list[Suggestion]:
    """Return the alternative ways to follow `advice`: its tests, or else its own text."""
    parameters = advice["parameters"]
    orders = []
    for key in parameters.get("tests", ()):
        test = disease.tests[key]
        noun = test.format_noun(is_repeat=key in parameters["repeats"])
        template = _("Refer for {test}") if key in parameters["referrals"] else _("Order {test}")
        text = translate_text(format_message(template, test=noun))
        orders.append(Order(text, next(iter(test.result_fields), "")))
    if not orders:
        return [[Order(advice["text"])]]
    return [orders] if disease.actions[advice["code"]].requires_all else [[o] for o in orders]


def serialize_suggestion(orders: Suggestion, indicator: str, subject: str) -> CdsSuggestion:
    """Return a suggestion to create a ServiceRequest for each of `orders`, for `subject`."""
    request = {
        "resourceType": "ServiceRequest",
        "status": "draft",
        "intent": "proposal",
        "priority": PRIORITIES[indicator],
        "subject": {"reference": subject},
    }
    actions = [
        {"type": "create", "description": o.text, "resource": request | {"code": _build_code(o)}}
        for o in orders
    ]
    return {"label": "; ".join(o.text for o in orders), "uuid": new_id(), "actions": actions}


def _build_code(order: Order) -> dict[str, Any]:
    codings = [
        {"system": get_system_uri(concept.code.system), "code": concept.code.code}
        for concept in list_concepts(order.field_name, ConceptRole.ORDER)
    ]
    return {"text": order.text} | ({"coding": codings} if codings else {})
