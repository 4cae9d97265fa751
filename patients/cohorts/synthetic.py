"""Synthetic cohorts for offline demonstrations and tests.

Rows are sampled from the disease definition: measurements are centred on the clinical thresholds,
and the outcome depends on the evidence terms and on each other field's direction.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from diseases.answers import Floats, Mask
from diseases.definition import Disease
from diseases.estimation import estimate_log_odds
from diseases.fields import Choice, Field, FieldUse, Number, YesNo
from diseases.messages import mark_text as _
from diseases.validation import validate_answers
from patients.cohorts import Cohort

SITES = ("North clinic", "South clinic", "Teaching hospital")
SEVERITY_LOADING = 0.35  # loading of each answer on a shared latent severity
LOG_ODDS_SD = 1.7  # the standard deviation of the true log-odds before evidence terms
TESTED_PROPORTION = 0.7
MAX_MEAN_TEST_COUNT = 3  # per patient, which lowers that proportion for a disease with many tests
UNMODELLED_TEST_PROPORTION = 0.1
REFERENCE_SENSITIVITY = 0.8
RARE_FINDING_RATE = 0.05
OPERATORS: dict[str, Callable[[Floats, Any], Mask]] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "not <": lambda values, limit: ~(values < limit),
    ">=": np.greater_equal,
}
MISSING_PROPORTION = 0.05


def generate_synthetic_cohort(disease: Disease, rows: int, seed: int) -> Cohort:
    """Return `rows` valid synthetic patients eligible for `disease`, deterministic in `seed`."""
    rng = np.random.default_rng(seed)
    entered, outcomes = np.empty((0, len(disease.fields))), np.empty(0, dtype=bool)
    while len(entered) < rows:
        sampled, is_positive = _sample_rows(disease, int(1.3 * (rows - len(entered))) + 200, rng)
        if not len(sampled):
            raise ValueError(f"No sampled row is eligible for disease {disease.key!r}.")
        entered, outcomes = (
            np.concatenate([entered, sampled]),
            np.concatenate([outcomes, is_positive]),
        )
    return Cohort(
        disease=disease,
        answers=validate_answers(disease, entered[:rows])[0],
        outcome=outcomes[:rows].astype(np.intp),
        site=np.array(SITES)[rng.integers(len(SITES), size=rows)],
        sampling="cohort",
        population=_("invented patients"),
        credit=f"Synthetic patients made by Pretest with seed {seed}.",
    )


def _sample_rows(disease: Disease, row_count: int, rng: Generator) -> tuple[Floats, Mask]:
    entered = np.full((row_count, len(disease.fields)), np.nan)
    severity, risk = rng.standard_normal(row_count), np.zeros(row_count)
    test_draws: dict[str, Floats] = {}
    test_count = len({disease.fields[name].test for name in disease.predictors} - {""})
    tested_proportion = min(TESTED_PROPORTION, MAX_MEAN_TEST_COUNT / max(test_count, 1))
    for column, field in enumerate(disease.fields):
        if field.use is FieldUse.GUIDELINE:
            entered[:, column] = 0 if isinstance(field, YesNo) and not field.test else np.nan
            continue
        direction = bool(field.order) if isinstance(field, Choice) else field.direction
        latent = direction * SEVERITY_LOADING * severity + rng.standard_normal(row_count)
        values, scores = _sample_answers(field, latent)
        weight = 1.0 if field.use is FieldUse.STARTER else 0.4
        if any(field.name in term.fields for term in disease.evidence_terms):
            weight = 0
        is_shown = _find_shown_rows(disease, field, entered)
        risk += is_shown * direction * weight * (scores - scores.mean()) / (scores.std() or 1)
        if field.name not in disease.required:
            values[rng.random(row_count) < MISSING_PROPORTION] = np.nan
            if field.test:
                values[
                    test_draws.setdefault(field.test, rng.random(row_count)) > tested_proportion
                ] = np.nan
        entered[:, column] = values
    _fill_height(disease, entered)
    prevalence = min(2 * disease.thresholds[1], 0.5)
    liability = LOG_ODDS_SD * risk / (risk.std() or 1) + rng.logistic(size=row_count)
    liability += _sum_evidence_terms(disease, entered, prevalence)
    is_positive = liability > np.quantile(liability, 1 - prevalence)
    _fill_unmodelled_tests(disease, entered, is_positive, rng)
    for column, field in enumerate(disease.fields):
        entered[~_find_shown_rows(disease, field, entered), column] = np.nan
    is_eligible = _find_eligible_rows(disease, entered)
    return entered[is_eligible], is_positive[is_eligible]


def _sum_evidence_terms(disease: Disease, entered_values: Floats, prevalence: float) -> Floats:
    """Return each row's summed evidence terms, at a pre-test probability of `prevalence`."""
    answers, log_odds = (
        validate_answers(disease, entered_values)[0],
        np.log(prevalence / (1 - prevalence)),
    )
    estimate = estimate_log_odds(disease, answers, (), lambda X: np.full(len(X), log_odds))
    return estimate.total - estimate.model


def _find_shown_rows(disease: Disease, field: Field, entered_values: Floats) -> Mask:
    """Return the rows whose form shows `field`, given the answers drawn so far."""
    is_shown = np.ones(len(entered_values), dtype=bool)
    for name, op, value in field.shown_when:
        other = disease.fields[name]
        expected = other.words.index(str(value)) if isinstance(other, Choice) else value
        is_shown &= OPERATORS[op](entered_values[:, disease.fields.column[name]], expected)
    return is_shown


def _fill_unmodelled_tests(
    disease: Disease, entered_values: Floats, y: Mask, rng: Generator
) -> None:
    """Sample each unmodelled test for a subset of rows. A reference test depends on `y`."""
    for key, test in disease.tests.items():
        fields = [disease.fields[name] for name in disease.test_fields[key]]
        if any(field.use is not FieldUse.GUIDELINE for field in fields):
            continue
        rows = np.flatnonzero(rng.random(len(y)) < UNMODELLED_TEST_PROPORTION)
        for field in fields:
            column = disease.fields.column[field.name]
            if isinstance(field, Choice):
                entered_values[rows, column] = rng.integers(len(field.options), size=len(rows))
            elif isinstance(field, YesNo):
                is_result = test.is_reference and field.name in test.result_fields
                positive_rate = REFERENCE_SENSITIVITY * y[rows] if is_result else RARE_FINDING_RATE
                entered_values[rows, column] = rng.random(len(rows)) < positive_rate


def _fill_height(disease: Disease, entered_values: Floats) -> None:
    """Set the height, in cm, that agrees with the weight and BMI where both were drawn."""
    if "height" in disease.fields:
        height, weight, bmi = (disease.fields.column[name] for name in ("height", "weight", "bmi"))
        entered_values[:, height] = (
            100 * np.sqrt(entered_values[:, weight] / entered_values[:, bmi])
        ).round()


def _sample_answers(field: Field, latent: Floats) -> tuple[Floats, Floats]:
    """Return answers to `field` that increase with `latent`, and their risk scores."""
    if isinstance(field, Number):
        values = _sample_measurements(field, latent.clip(-2.8, 2.8))
        return values, np.sqrt(np.abs(values))
    if isinstance(field, Choice):
        ordered = dict.fromkeys(word for chain in field.order for word in chain)
        words = [word for word in field.words if word not in ordered] + list(ordered)
        level = np.digitize(latent, np.quantile(latent, np.arange(1, len(words)) / len(words)))
        return np.array([field.words.index(word) for word in words], float)[level], level.astype(
            float
        )
    values = (latent > (0.6 if field.use is FieldUse.STARTER else 0.9)).astype(float)
    return values, values.copy()


def _sample_measurements(field: Number, latent: Floats) -> Floats:
    low, high = field.unit.low, field.unit.high
    cuts = field.cuts or (low + 0.3 * (high - low), low + 0.5 * (high - low))
    first, last = min(cuts), max(cuts)
    if first > 0:
        log_sd = max(np.log(last / first), 0.3) / 3
        values = first ** (2 / 3) * last ** (1 / 3) * np.exp(log_sd * latent)
    else:
        values = (first + last) / 2 + latent * ((last - first) or (high - low) / 10) / 2
    if field.is_integer:
        return np.floor(values).clip(low, high)
    return values.round(0 if last >= 50 else 1).clip(low, high)


def _find_eligible_rows(disease: Disease, entered_values: Floats) -> Mask:
    """Clear contradictory answers in `entered_values`, and return a mask of the scorable rows."""
    problems = validate_answers(disease, entered_values)[1]
    for problem in problems:
        entered_values[problem.row, disease.fields.column[problem.field]] = np.nan
    answers, problems = validate_answers(disease, entered_values)
    is_eligible = np.asarray(~np.isnan(answers.get_matrix(disease.required)).any(axis=1))
    is_eligible[[problem.row for problem in problems]] = False
    for exclusion in disease.exclusions:
        is_eligible &= ~exclusion.when(answers)
    return is_eligible
