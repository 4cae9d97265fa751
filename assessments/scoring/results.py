"""Scores in the API's form, which is also how an assessment is stored."""

import math
from collections.abc import Iterator
from itertools import compress

import numpy as np

from assessments.scoring import Scores
from assessments.scoring.estimates import compute_monitored_probability
from assessments.scoring.explanations import ExplanationBuilder
from assessments.scoring.notes import NoteBuilder
from assessments.scoring.projections import ProjectionBuilder
from assessments.scoring.published_scores import compute_published_scores
from assessments.scoring.recommendations import BAND_WORDS
from assessments.scoring.types import Result
from diseases.definition import Disease
from diseases.formatting import format_frequency

__all__ = ["BAND_WORDS", "Result", "build_results", "iter_results"]


def build_results(scores: Scores) -> list[Result]:
    return list(iter_results(scores))


def iter_results(scores: Scores) -> Iterator[Result]:
    """Yield each patient's result. Results share their advice and rules, so treat as read-only."""
    disease, estimates, answers = scores.disease, scores.estimates, scores.answers
    notes, projections, explanations = NoteBuilder(scores), ProjectionBuilder(scores), None
    if estimates.estimator and estimates.log_odds and not np.isnan(estimates.probability).all():
        projections.project_results(estimates.estimator)
        explanations = ExplanationBuilder(scores, estimates.estimator, estimates.log_odds)
    published_scores = compute_published_scores(disease, answers)
    inputs = scores.model.inputs if scores.model else disease.required
    monitored = compute_monitored_probability(answers, estimates)
    probabilities = np.array([estimates.probability, estimates.pretest_probability, monitored]).T
    columns = zip(
        np.where(np.isnan(probabilities), np.array(None), probabilities).tolist(),
        scores.advice.rows,
        scores.advice.estimate_band.tolist(),
        answers.values.tolist(),
        (~np.isnan(answers.entered)).tolist(),
        strict=True,
    )
    for row, (estimate, recommendation, estimate_band, values, is_entered) in enumerate(columns):
        probability, pretest_probability, monitored_probability = estimate
        cells = zip(disease.fields.names, values, strict=True)
        known = {name: value for name, value in cells if not math.isnan(value)}
        result: Result = {
            "disease": disease.key,
            "band": BAND_WORDS[recommendation.band],
            "next_step": recommendation.advice[0]["text"],
            "advice": recommendation.advice,
            "probability": probability,
            "pretest_probability": pretest_probability,
            "monitored_probability": monitored_probability,
            "frequency": None if probability is None else format_frequency(probability),
            "interval": None,
            "reason": estimates.reason[row],
            "reason_code": estimates.reason_code[row],
            "estimated_by": None,
            "outcome": disease.outcome,
            "population": None,
            "prevalence": None,
            "rules": [],
            "baseline": None,
            "contributions": [],
            "evidence": [],
            "path": projections.paths[row],
            "next_tests": projections.next_tests[row],
            "guidelines": recommendation.guidelines,
            "raised_by": recommendation.leader if recommendation.band > estimate_band else None,
            "published_score": published_scores[row],
            "missing": [name for name in inputs if name not in known],
            "ask_next": None,
            "unused": [],
            "not_counted": [],
            "model": None,
            "notes": [],
        }
        entered = list(compress(disease.fields.names, is_entered))
        if explanations and probability is not None:
            _set_uncounted_fields(
                disease, result, entered, known, explanations.explain(row, result, known)
            )
        else:
            result["unused"] = [name for name in entered if name not in disease.rule_fields]
        result["notes"] = list(notes.build_notes(row, result, known))
        yield result


def _set_uncounted_fields(
    disease: Disease,
    result: Result,
    entered_names: list[str],
    known_values: dict[str, float],
    counted_names: set[str],
) -> None:
    """Set `unused` and `not_counted` from the `entered_names` fields that the estimate excludes."""
    for name in entered_names:
        field = disease.fields[name]
        if name in counted_names or field.derives in counted_names:
            continue
        if name in disease.predictors or name not in disease.rule_fields:
            result["unused"].append(name)
        if field.is_abnormal(known_values[name]):
            result["not_counted"].append(name)
