"""Apply `diseases.estimation` to the registry's predictors and training records."""

from collections.abc import Sequence

import numpy as np

from diseases.answers import Answers, Floats, Mask
from diseases.definition import Disease
from diseases.estimation import LogOdds, estimate_log_odds
from models_registry.learning.features import EvidencePrior
from models_registry.learning.predictor import Predictor

CHUNK_ROWS = 16_384  # an estimate holds several copies of its answers


def estimate_with_predictor(
    disease: Disease, answers: Answers, predictor: Predictor, offset: float = 0.0
) -> LogOdds:
    """Return the estimate without reference tests, with `offset` added to the model's log-odds."""
    inputs = [feature.name for feature in predictor.features]
    return estimate_log_odds(
        disease, answers, inputs, lambda X: predictor.predict_log_odds(X) + offset
    )


def estimate_with_row_offsets(
    disease: Disease, answers: Answers, predictor: Predictor, offsets: float | Floats
) -> Floats:
    """Return the total of `estimate_with_predictor`, where each row may have its own offset."""
    row_offsets, totals = np.broadcast_to(offsets, len(answers)), np.empty(len(answers))
    for offset in np.unique(row_offsets).tolist():
        offset_rows = np.flatnonzero(row_offsets == offset)
        for rows in np.split(offset_rows, range(CHUNK_ROWS, len(offset_rows), CHUNK_ROWS)):
            estimate = estimate_with_predictor(disease, answers.take(rows), predictor, offset)
            totals[rows] = estimate.total
    return totals


def find_answered_rows(disease: Disease, answers: Answers, required_names: Sequence[str]) -> Mask:
    """Return the rows that get a monitored probability, given the model's `required_names`."""
    return disease.find_estimable_rows(answers) & ~np.isnan(answers.get_matrix(required_names)).any(
        axis=1
    )


def list_evidence(
    disease: Disease, answers: Answers, inputs: Sequence[str], prevalence: float
) -> list[EvidencePrior]:
    """Return the terms that a model of `inputs` replaces, as the centre of its prior.

    A term that depends on the pre-test probability is evaluated at `prevalence`.
    """
    pretest = np.full(len(answers), np.log(prevalence / (1 - prevalence)))
    return [
        EvidencePrior(columns, np.nan_to_num(term.compute(answers, pretest)[0]))
        for term in disease.evidence_terms
        if (columns := tuple(index for index, name in enumerate(inputs) if name in term.fields))
    ]
