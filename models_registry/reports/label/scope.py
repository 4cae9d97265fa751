"""A label's Purpose and Limits sections."""

from collections.abc import Collection

from diagnosis_site.clinics.access import has_multiple_clinics
from diagnosis_site.templatetags.pages import format_percent
from diseases.fields import capitalize_text, lowercase_label
from diseases.formatting import end_sentence, join_phrases
from diseases.messages import format_message, join_sentences, mark_in_context, mark_text
from diseases.messages import mark_text as _
from models_registry.clinic_selection import get_reference_clinic
from models_registry.reports.label.context import LabelContext, LabelItems
from models_registry.serving import resolve_card_prevalence

PREVALENCE_TEMPLATES = {
    "model": _("{percent}, as in its records."),
    "assumed": _("{percent}, assumed until this site enters its own."),
    "site": _("{percent}, set by this site."),
}
REFERRAL_LIMIT = _(
    "Everyone in the public cohort was referred for angiography. Having no chest pain counts "
    "towards disease only because such patients were referred for other reasons. The model "
    "suits only a site whose patients have all been referred."
)


def describe_purpose(context: LabelContext) -> LabelItems:
    card, policy = context.card, context.policy
    return {
        mark_in_context("model label", "Outcome"): _(
            "The probability of {outcome}, at the time of assessment.",
            outcome=mark_text(card.outcome),
        ),
        mark_in_context("model label", "Population"): _(
            "Among {population}.", population=mark_text(card.population)
        ),
        _("Intended use"): _(
            "By clinicians, to decide whom to test or refer. It does not diagnose."
        ),
        mark_in_context("model label", "Inputs"): _format_field_labels(
            context, context.version.input_names
        ),
        _("Required answers"): _format_field_labels(context, card.required)
        or mark_in_context("model label", "None."),
        mark_in_context("model label", "Clinic"): _(
            "The prevalence and bands are those of {clinic}.",
            clinic=get_reference_clinic().name,
        )
        if has_multiple_clinics()
        else "",
        mark_in_context("model label", "Prevalence"): _describe_prevalence(context),
        _("Bands at this site"): _(
            "Intermediate from {intermediate} and high from {high}. A guideline can raise the "
            "band.",
            intermediate=format_percent(policy.intermediate_from, 1),
            high=format_percent(policy.high_from, 1),
        ),
    }


def describe_limits(context: LabelContext) -> LabelItems:
    is_referral_cohort = context.disease.key == "heart" and "public" in context.card.sources
    return {
        mark_in_context("model label", "Scope"): join_sentences(
            *(exclusion.reason for exclusion in context.disease.exclusions)
        ),
        mark_in_context("model label", "Selection"): _(
            "It learnt only from people who were tested, and may mislead for others."
        ),
        mark_in_context("model label", "Referral"): REFERRAL_LIMIT if is_referral_cohort else "",
        _("A low estimate"): _("It does not rule the disease out, or outweigh a red flag."),
        _("When to stop using it"): _(
            "When monitoring shows that the patients have changed, or that estimates no longer "
            "match outcomes."
        ),
    }


def _format_field_labels(context: LabelContext, names: Collection[str]) -> str:
    labels = [
        lowercase_label(field.label) for field in context.disease.fields if field.name in names
    ]
    return end_sentence(capitalize_text(join_phrases(labels))) if labels else ""


def _describe_prevalence(context: LabelContext) -> str:
    prevalence = resolve_card_prevalence(context.card, context.version.id, context.policy)
    if prevalence is None:
        return _("Not set, so it gives no probability.")
    if prevalence.value is None:
        return _("As published. The equation states none.")
    percent = format_percent(prevalence.value, 1)
    return format_message(PREVALENCE_TEMPLATES[prevalence.origin], percent=percent)
