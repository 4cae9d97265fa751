"""A label's Method and Evidence terms sections."""

from diagnosis_site.templatetags.pages import format_percent
from diseases.fields import capitalize_text
from diseases.formatting import end_sentence
from diseases.messages import join_sentences, mark_in_context, mark_text
from diseases.messages import mark_text as _
from models_registry.learning import rf_cl
from models_registry.learning.methods.registry import AUTO_METHOD, METHODS, UPDATE_METHOD
from models_registry.model_card import PUBLISHED_SOURCE
from models_registry.models import Report
from models_registry.reports.label.context import LabelContext, LabelItems

EVIDENCE_GRADES = {
    "A": _("A (read in the original)"),
    "B": _("B (read only in a reproduction)"),
    "cohort": _("cohort (not published)"),
}
RF_CL_METHOD: LabelItems = {
    mark_in_context("model label", "Model"): join_sentences(
        end_sentence(rf_cl.TITLE), mark_text(rf_cl.SUMMARY)
    ),
    mark_in_context("model label", "Explanations"): _(
        "Exact. No standard errors are published, so there is no interval."
    ),
    _("Unknown answers"): _(
        "The estimate is averaged over unknown risk factors, each taken to be as likely present as "
        "absent. Unknown dyspnoea is scored as absent."
    ),
    _("Pretest’s own choices"): _(
        "Cholesterol from 240 mg/dL counts as dyslipidaemia, and systolic pressure from 160 mmHg "
        "as hypertension. More risk factors never lower the estimate, and ages over 80 are scored "
        "as 80."
    ),
}
UPDATE_SUMMARY = _(
    "Updated model. The additive model, with its prior centred on an earlier model, so that few "
    "records move it little and many move it fully."
)


def describe_method(context: LabelContext) -> LabelItems:
    if context.version.method == rf_cl.METHOD:
        return RF_CL_METHOD
    method, is_exact = METHODS.get(context.version.method), context.version.format == "json"
    original_report = Report.objects.defer("charts").filter(version=context.original)
    fit = context.metrics["rule_fit"] if context.metrics else {}
    rules: str = _("Counted on patients who were not used to find them.")
    if fit.get("agreement") is not None:
        agreement = _(
            "{coverage} of patients get one, and the first points the same way as the estimate "
            "for {agreement} of them.",
            coverage=format_percent(fit["coverage"]),
            agreement=format_percent(fit["agreement"]),
        )
        rules = join_sentences(rules, agreement)
    items: LabelItems = {
        mark_in_context("model label", "Model"): join_sentences(
            end_sentence(mark_text(method.title)), mark_text(method.summary)
        )
        if method
        else context.version.method,
        _("Its choice"): METHODS[original_report.get().figures["fitted_method"]].title
        if context.version.method == AUTO_METHOD
        else "",
        mark_in_context("model label", "Explanations"): mark_in_context("model label", "Exact.")
        if is_exact
        else _("Approximate, as are the intervals."),
        _("Unknown answers"): _("They count neither for nor against.")
        if is_exact
        else _("The estimate is averaged over the usual answers."),
        mark_in_context("model label", "Rules"): rules,
    }
    if context.version.method != UPDATE_METHOD:
        return items
    if PUBLISHED_SOURCE in context.card.sources:
        items |= RF_CL_METHOD
    return items | {mark_in_context("model label", "Model"): UPDATE_SUMMARY}


def list_evidence_terms(context: LabelContext) -> LabelItems:
    """Return a description of every term of the disease, by its label."""
    items: LabelItems = {}
    for term in context.disease.evidence_terms:
        sentences = [
            capitalize_text(term.summary),
            _("Source: {source}", source=term.source),
            _("Grade: {grade}", grade=EVIDENCE_GRADES[term.grade]),
            _("Population: {population}", population=term.population),
        ]
        if set(term.fields) & set(context.version.input_names):
            sentences.append(_("This model learnt the finding itself, so the term is not added"))
        items[term.label] = join_sentences(*map(end_sentence, sentences))
    return items
