"""Remove mutually contradictory values, so that the remaining values can be assessed."""

from dataclasses import replace

from assessments.integrations.extraction.values import ExtractedAnswers, ExtractedValue, ValueOrigin
from assessments.scoring import find_red_flags
from diseases.definition import Disease
from diseases.messages import mark_text as _
from diseases.parsing import parse_answers


def resolve_contradictions(
    extracted: ExtractedAnswers, disease: Disease
) -> dict[ExtractedValue, str]:
    """Remove contradicted values from `extracted.used`, and return each with the reason.

    The older value is removed, such as a BMI that a newer weight contradicts. If their dates are
    equal, both are removed. A value that a red flag depends on is retained, so that the validation
    error carries the red flag.
    """
    answers, used = extracted.get_answers(), extracted.used
    parsed, problems = parse_answers(disease, [answers])
    if not any(problem.code == "contradiction" for problem in problems):
        return {}
    has_red_flag = bool(find_red_flags(disease, parsed))
    values = list(used.values())
    variants = [answers | {value.field.name: None} for value in values]
    variant_problems = parse_answers(disease, variants)[1]
    remaining = {(p.row, p.detail) for p in variant_problems if p.code == "contradiction"}
    removed: dict[ExtractedValue, str] = {}
    for problem in (problem for problem in problems if problem.code == "contradiction"):
        involved = [v for row, v in enumerate(values) if (row, problem.detail) not in remaining]
        recorded = [
            v for v in involved if v.origin in (ValueOrigin.OBSERVATION, ValueOrigin.CONDITION)
        ]
        min_age_days = min((value.age_days or 0 for value in involved), default=0)
        older = [value for value in recorded if (value.age_days or 0) > min_age_days]
        targets = [v for v in older if v.field.name == problem.field] or older or recorded
        reduced = extracted.get_answers() | {value.field.name: None for value in targets}
        if has_red_flag and not find_red_flags(disease, parse_answers(disease, [reduced])[0]):
            continue
        for value in targets:
            if not used.pop(value.field.name, None):
                continue
            if older:
                removed[value] = _("It does not fit a newer value.")
            else:
                reason = _("It contradicts another entry.")
                removed[replace(value, answer=None, error=reason)] = reason
    return removed
