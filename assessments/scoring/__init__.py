"""The scoring entry point. Every page, API endpoint and command calls `score_answers`."""

from dataclasses import dataclass

from assessments.scoring.bands import compute_estimate_bands
from assessments.scoring.estimates import Estimates, compute_estimates
from assessments.scoring.recommendations import (
    Recommendations,
    compute_recommendations,
    find_red_flags,
)
from diseases.answers import Answers
from diseases.definition import Disease
from models_registry.serving import Policy, ServedModel

__all__ = ["Scores", "find_red_flags", "score_answers"]


@dataclass(frozen=True)
class Scores:
    """Scoring results as columns with a row per patient. `build_results` serializes them."""

    disease: Disease
    model: ServedModel | None
    policy: Policy
    answers: Answers
    estimates: Estimates
    advice: Recommendations


def score_answers(
    disease: Disease, model: ServedModel | None, policy: Policy, answers: Answers
) -> Scores:
    """Return the probability, band and advice for each row of `answers`."""
    estimates = compute_estimates(disease, model, policy, answers)
    bands = compute_estimate_bands(disease, policy, estimates)
    advice = compute_recommendations(disease, policy, answers, estimates.probability, bands)
    return Scores(disease, model, policy, answers, estimates, advice)
