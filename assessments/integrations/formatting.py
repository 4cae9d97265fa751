"""Text shared by FHIR resources and CDS Hooks cards, in the active language."""

from assessments.scoring.types import NextTest
from diagnosis_site.localization import translate_text
from diseases.definition import Disease
from diseases.formatting import (
    format_probability,
)
from diseases.messages import (
    join_sentences,
    mark_in_context,
)
from diseases.messages import mark_text as _


def describe_next_test(test: NextTest) -> str:
    """Return the post-test probability of each result of `test`, as a sentence."""
    positive = (
        mark_in_context("if positive", "diagnostic")
        if test["positive_is_diagnostic"]
        else format_probability(test["if_positive"])
    )
    negative = (
        mark_in_context("if negative", "excluded")
        if test["negative_is_diagnostic"]
        else format_probability(test["if_negative"])
    )
    # Translators: {positive} and {negative} are each a percentage, "diagnostic" or "excluded".
    text = _(
        "{test}: {positive} if positive, {negative} if negative.",
        test=test["label"],
        positive=positive,
        negative=negative,
    )
    return translate_text(text)


def describe_estimate_scope(disease: Disease) -> str:
    text = _(
        "The probability of {outcome}, for {population}.",
        outcome=disease.outcome,
        population=disease.population,
    )
    return translate_text(text)


def format_assessment_title(disease: Disease) -> str:
    return translate_text(_("{disease} assessment", disease=disease.name))


def format_urgent_text(*sentences: str) -> str:
    return translate_text(join_sentences(_("Urgent."), *sentences))
