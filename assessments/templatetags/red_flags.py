"""The tag that gives static/js/red_flags.js a disease's urgent guidelines."""

import json
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import compress, product
from typing import Any

from django import template

from assessments.forms import BOOLEAN_VALUES
from assessments.scoring.recommendations import RedFlag
from diagnosis_site.languages.numbers import NUMBER_PATTERN, THOUSANDS_PATTERN
from diagnosis_site.localization import translate_text
from diseases.advice import ClinicalAction
from diseases.answers import Answers, Mask, trace_fields
from diseases.definition import Disease
from diseases.expressions import trace_expression
from diseases.fields import Choice, Field, Number
from diseases.guidelines import Band, Guideline

register = template.Library()
UNIT_ATTRIBUTES = ("name", "low", "high", "factor", "offset")


@register.inclusion_tag("assessments/red_flag_rules.html", name="red_flag_rules")
def render_red_flag_rules(disease: Disease) -> dict[str, Any]:
    """Render the red flags of `disease` as templates, each with its condition. Makes no query."""
    rules, field_names = _build_rules(disease)
    definition = {
        "number_pattern": NUMBER_PATTERN.pattern,
        "thousands_pattern": THOUSANDS_PATTERN.pattern,
        "fields": {name: _describe_field(disease.fields[name]) for name in field_names},
    }
    return {"definition": json.dumps(definition), "rules": rules}


@lru_cache
def _build_rules(disease: Disease) -> tuple[list[tuple[str, RedFlag]], list[str]]:
    """Return each red flag of `disease` after its JSON expression, and the fields that they read.

    An action names only the tests that are pending, so it gives a rule for each set of them.
    """
    rules, field_names = [], set()
    for guideline in disease.guidelines:
        if guideline.band != Band.URGENT or not guideline.action:
            continue
        test_keys = list(dict.fromkeys(_iter_test_keys(guideline.action)))
        for states in product((True, False), repeat=len(test_keys)):
            pending_keys = frozenset(compress(test_keys, states))
            if resolved := guideline.action.resolve_tests(pending_keys, frozenset(), frozenset()):
                action, parameters = resolved
                flag = RedFlag(guideline.finding, action.format_text(disease.tests, parameters))
                predicate = partial(_find_rows, disease, guideline, test_keys, pending_keys)
                expression = trace_expression(disease.fields, predicate)
                rules.append((json.dumps(expression, separators=(",", ":")), flag))
                field_names |= trace_fields(disease.fields, predicate)
    return rules, [name for name in disease.fields.names if name in field_names]


def _iter_test_keys(action: ClinicalAction | None) -> Iterator[str]:
    while action:
        yield from action.tests
        action = action.fallback


def _find_rows(
    disease: Disease,
    guideline: Guideline,
    test_keys: list[str],
    pending_keys: frozenset[str],
    answers: Answers,
) -> Mask:
    """Return the rows that meet `guideline` with exactly `pending_keys` of `test_keys` pending."""
    mask = guideline.when(answers)
    for key in test_keys:
        test = disease.tests[key]
        is_pending = test.find_pending_rows(answers, test.find_entered_rows(answers))
        mask = mask & (is_pending if key in pending_keys else ~is_pending)
    return mask


def _describe_field(field: Field) -> dict[str, Any]:
    """Return how to read the input of `field`. A word's index in `words` is its value."""
    description: dict[str, Any] = {"label": translate_text(field.label)}
    if isinstance(field, Number):
        units = [{name: getattr(unit, name) for name in UNIT_ATTRIBUTES} for unit in field.units]
        return description | {"units": units, "is_integer": field.is_integer}
    if isinstance(field, Choice):
        return description | {"words": field.words}
    return description | {"words": sorted(BOOLEAN_VALUES, key=BOOLEAN_VALUES.__getitem__)}
