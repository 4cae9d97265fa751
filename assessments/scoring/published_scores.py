"""The published score that a result shows for comparison."""

import math

from assessments.scoring.types import PublishedScoreResult
from diseases.answers import Answers
from diseases.definition import Disease
from diseases.estimation import to_probability
from diseases.scores import PublishedScore, RegressionScore


def compute_published_scores(
    disease: Disease, answers: Answers
) -> list[PublishedScoreResult | None]:
    """Return the first of the disease's scores that applies to each patient, or None."""
    results: list[PublishedScoreResult | None] = [None] * len(answers)
    for score in (disease.published_score, *disease.other_scores):
        if None in results:
            _fill_scores(results, score, answers)
    return results


def _fill_scores(
    results: list[PublishedScoreResult | None], score: PublishedScore, answers: Answers
) -> None:
    scored, fields = score(answers), score.fields
    columns = (scored.low, scored.high, scored.variant, scored.terms, to_probability(scored.low))
    rows = zip(*(column.tolist() for column in columns), strict=True)
    for row, (low, high, variant, terms, probability) in enumerate(rows):
        if results[row] or math.isnan(low):
            continue
        result: PublishedScoreResult = {
            "name": score.names[variant],
            "citation": score.citation,
            "points": None,
            "probability": None,
            "items": [],
        }
        if isinstance(score, RegressionScore):
            result["probability"] = probability
        else:
            result["points"] = int(low) if low == high else [int(low), int(high)]
            result["items"] = [
                {"field": name, "points": int(points)}
                for name, points in zip(fields, terms, strict=True)
                if points and not math.isnan(points)
            ]
        results[row] = result
