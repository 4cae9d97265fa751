"""Probability estimates per patient, and the reasons for withholding them."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from diseases.answers import Answers, Floats, Mask, replace_nan_with_zero
from diseases.definition import Disease
from diseases.estimation import LogOdds, estimate_log_odds, to_probability
from diseases.fields import YesNo
from diseases.formatting import join_labels
from diseases.messages import mark_text as _
from models_registry.serving import Policy, Prevalence, ServedModel, resolve_prevalence

NO_MODEL = _("No usable model is live for this disease. Tell an admin.")
NO_PREVALENCE = _(
    "The live model comes from a case-control sample, and this site's prevalence is not set. "
    "Tell an admin."
)


@dataclass(frozen=True)
class CombinedEstimator:
    """A disease's evidence terms combined with one model, at the site's prevalence."""

    disease: Disease
    model: ServedModel
    prevalence: Prevalence

    def estimate(self, answers: Answers, *, include_reference: bool = True) -> LogOdds:
        return estimate_log_odds(
            self.disease, answers, self.model.inputs, self._predict_log_odds, include_reference
        )

    def _predict_log_odds(self, inputs: Floats) -> Floats:
        return self.model.predictor.predict_log_odds(inputs) + self.prevalence.offset


@dataclass(frozen=True)
class Estimates:
    """A row per patient. Probabilities are NaN where there is none, and `reason` then says why.

    `log_odds` is computed from `assumed_answers`, in which each missing required yes/no answer is
    no. Where nothing else prevents an estimate (`has_lower_bound`), it bounds the estimate from
    below, and equals it if no such answer is missing.
    """

    probability: Floats
    pretest_probability: Floats
    reason: NDArray[np.object_]
    reason_code: NDArray[np.object_]
    has_lower_bound: Mask
    assumed_answers: Answers
    estimator: CombinedEstimator | None
    log_odds: LogOdds | None


def compute_estimates(
    disease: Disease, model: ServedModel | None, policy: Policy, answers: Answers
) -> Estimates:
    reasons = _WithholdingReasons(len(answers))
    for code, predicate, text in disease.withholding_rules:
        reasons.add(predicate(answers), code, text)
    prevalence = resolve_prevalence(model, policy) if model else None
    if model is None or prevalence is None:
        code, text = ("no_prevalence", NO_PREVALENCE) if model else ("no_model", NO_MODEL)
        reasons.add(~reasons.is_set, code, text)
        unknown = np.full(len(answers), np.nan)
        return Estimates(
            unknown, unknown, reasons.text, reasons.code, ~reasons.is_set, answers, None, None
        )

    required = model.card.required
    is_missing = np.isnan(answers.get_matrix(required))
    assumed_answers, has_lower_bound = answers, ~reasons.is_set
    if is_missing.any():
        assumed_answers = _impute_negative_answers(disease, answers, required)
        has_lower_bound &= ~np.isnan(assumed_answers.get_matrix(required)).any(axis=1)
        for exclusion in disease.exclusions:
            has_lower_bound &= ~exclusion.when(assumed_answers)
        reasons.add_missing_fields(disease, required, is_missing)
    estimator = CombinedEstimator(disease, model, prevalence)
    log_odds = estimator.estimate(assumed_answers)
    return Estimates(
        probability=np.where(reasons.is_set, np.nan, to_probability(log_odds.total)),
        pretest_probability=np.where(reasons.is_set, np.nan, to_probability(log_odds.pretest)),
        reason=reasons.text,
        reason_code=reasons.code,
        has_lower_bound=has_lower_bound,
        assumed_answers=assumed_answers,
        estimator=estimator,
        log_odds=log_odds,
    )


def compute_monitored_probability(answers: Answers, estimates: Estimates) -> Floats:
    """Return the estimate without the tests that can define the outcome, or NaN for none."""
    if not (estimator := estimates.estimator):
        return estimates.probability
    disease, probability = estimator.disease, estimates.probability.copy()
    has_outcome_test = ~np.isnan(answers.get_matrix(disease.outcome_test_fields)).all(axis=1)
    if not np.count_nonzero(has_outcome_test):
        return probability
    has_required = ~np.isnan(answers.get_matrix(estimator.model.card.required)).any(axis=1)
    if len(rows := (has_outcome_test & has_required).nonzero()[0]):
        patients = answers.take(rows)
        log_odds = estimator.estimate(patients, include_reference=False).total
        is_estimable = disease.find_estimable_rows(patients)
        probability[rows] = np.where(is_estimable, to_probability(log_odds), np.nan)
    return probability


@lru_cache(maxsize=256)
def format_missing_answers(disease: Disease, names: tuple[str, ...]) -> str:
    return _(
        "A probability needs an answer for {labels}.", labels=join_labels(disease.fields, names)
    )


def _impute_negative_answers(
    disease: Disease, answers: Answers, required_names: list[str]
) -> Answers:
    fields = (disease.fields[name] for name in required_names)
    names = [f.name for f in fields if isinstance(f, YesNo) and f.direction > 0]
    return answers.with_values({name: replace_nan_with_zero(answers[name]) for name in names})


class _WithholdingReasons:
    """Records the first reason to withhold each patient's probability."""

    def __init__(self, row_count: int) -> None:
        self.text: NDArray[np.object_] = np.empty(row_count, dtype=object)
        self.code: NDArray[np.object_] = np.empty(row_count, dtype=object)
        self.is_set = np.zeros(row_count, dtype=bool)

    def add(self, rows: Mask, code: str, text: str) -> None:
        if np.count_nonzero(rows):
            new_rows = rows & ~self.is_set
            self.code[new_rows], self.text[new_rows] = code, text
            self.is_set |= rows

    def add_missing_fields(self, disease: Disease, names: list[str], is_missing: Mask) -> None:
        patterns = is_missing @ (1 << np.arange(len(names)))
        for pattern in np.unique(patterns[patterns > 0]).tolist():
            missing = tuple(name for bit, name in enumerate(names) if pattern >> bit & 1)
            text = format_missing_answers(disease, missing)
            self.add(patterns == pattern, "missing_answers", text)
